"""A decoded image as its EXIF orientation turns it. Only the parts that are read are turned, to save a whole copy."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image

Box = tuple[int, int, int, int]
"""Left, top, right and bottom."""


class _Turn(NamedTuple):
    method: Image.Transpose | None = None
    mirrors_x: bool = False
    """The upright picture's left is the far end of the stored axis. `mirrors_y` says the same of its top."""
    mirrors_y: bool = False
    swaps_axes: bool = False


TURNS = {
    2: _Turn(Image.Transpose.FLIP_LEFT_RIGHT, mirrors_x=True),
    3: _Turn(Image.Transpose.ROTATE_180, mirrors_x=True, mirrors_y=True),
    4: _Turn(Image.Transpose.FLIP_TOP_BOTTOM, mirrors_y=True),
    5: _Turn(Image.Transpose.TRANSPOSE, swaps_axes=True),
    6: _Turn(Image.Transpose.ROTATE_270, mirrors_x=True, swaps_axes=True),
    7: _Turn(Image.Transpose.TRANSVERSE, mirrors_x=True, mirrors_y=True, swaps_axes=True),
    8: _Turn(Image.Transpose.ROTATE_90, mirrors_y=True, swaps_axes=True),
}
"""By EXIF orientation."""


class Upright:
    def __init__(self, image: Image.Image) -> None:
        image.load()
        exif = Image.Exif()
        with suppress(SyntaxError):  # viewers pass over damaged EXIF
            exif = image.getexif()
        self._image, self._turn = image, TURNS.get(exif.get(ExifTags.Base.Orientation, 1), _Turn())
        # Pillow heeds a TIFF whose zero is white only up to 8 bits.
        self._inverted = (
            image.mode.startswith("I;16") and exif.get(ExifTags.Base.PhotometricInterpretation) == 0
        )
        self.size = (image.height, image.width) if self._turn.swaps_axes else image.size

    def crop(self, box: Box) -> Image.Image:
        (left, top, right, bottom), (width, height), turn = box, self.size, self._turn
        if turn.mirrors_x:
            left, right = width - right, width - left
        if turn.mirrors_y:
            top, bottom = height - bottom, height - top
        part = self._image.crop((top, left, bottom, right) if turn.swaps_axes else (left, top, right, bottom))
        part = part if turn.method is None else part.transpose(turn.method)
        return Image.fromarray(~np.asarray(part)) if self._inverted else part
