"""What a user sends: one source of any kind, a payload, or both."""

from typing import Any

import numpy as np
from PIL import Image

from semlink.core.arrays import Array, Bits
from semlink.core.memo import Remembered
from semlink.errors import InvalidInputError
from semlink.sources.image import images

KEPT_PIXELS = 1 << 16
"""A picture up to this size keeps its array, as converting it again would cost more than scoring it."""


class Source:
    """What a scheme encodes. Only tx holds it. Each part is an attribute named after its kind, as `source.array`."""

    def __init__(self, image: Image.Image | None = None, payload: Bits | None = None, **others: Any) -> None:
        self.image = image
        """From `images.read`: the whole picture for a scheme that honours `max_side`, else its centre square."""
        self.payload = payload
        given = {"image": image, "payload": payload} | others
        self.parts: dict[str, Any] = {kind: part for kind, part in given.items() if part is not None}
        self._pixels: Array | None = None

    def __getattr__(self, kind: str) -> Any:
        try:
            return vars(self)["parts"][kind]
        except KeyError:
            raise AttributeError(f"the source has no {kind}") from None

    def content(self, kind: str) -> Any:
        """The part of this kind, as a codec takes it."""
        return self.pixels if kind == "image" else self.parts[kind]

    @property
    def picture(self) -> Image.Image:
        if self.image is None:
            raise InvalidInputError("this scheme needs an image")
        return self.image

    @property
    def pixels(self) -> Array:
        """The picture as it is: uint8 [height, width, 3], read-only."""
        if self._pixels is not None:
            return self._pixels
        pixels = np.asarray(self.picture)
        self._pixels = pixels if pixels.size <= 3 * KEPT_PIXELS else None
        return pixels

    def square(self, side: int = images.TILE) -> Array:
        """The picture's centre square, scaled bicubically: uint8 [side, side, 3], read-only."""
        return _render(self.picture, side)


_render = Remembered(images.render)
