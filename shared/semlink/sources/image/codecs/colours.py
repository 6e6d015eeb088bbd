"""The colours that a codec is handed, for one that turns RGB into BT.601's full-range YCbCr itself.

Lowering the contrast by a step is the same as a slightly coarser quantiser. Orthogonal colour axes make an error
count the same in the codec's planes as in RGB, which is where PSNR is measured.
"""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from semlink.core.arrays import Array
from semlink.sources.image.images import MID_GREY

YCBCR = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]])
ORTHOGONAL = np.array([[1, 1, 1], [-1, 0, 1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])
"""The three-point DCT, which is close to the principal axes of the colours in photographs."""
CONTRAST_STEP = 1 / 64


@dataclass(frozen=True)
class Colours:
    contrast_steps: int = 0
    orthogonal: bool = False

    @property
    def _planes(self) -> Array:
        """From RGB to what the codec's three planes should hold."""
        axes = ORTHOGONAL / np.sqrt(3) if self.orthogonal else YCBCR
        return axes * (1 - self.contrast_steps * CONTRAST_STEP)

    def apply(self, picture: Image.Image, chroma_offset: float = 0) -> Image.Image:
        """The planes are rounded first, so that the codec's own conversion adds no error to that."""
        if self == AS_THEY_ARE and not chroma_offset:
            return picture
        return _mix(_mix(picture, self._planes), np.linalg.inv(YCBCR), (0, chroma_offset, chroma_offset))

    def undo(self, picture: Image.Image) -> Image.Image:
        return picture if self == AS_THEY_ARE else _mix(_mix(picture, YCBCR), np.linalg.inv(self._planes))


AS_THEY_ARE = Colours()


def _mix(picture: Image.Image, matrix: Array, added: tuple[float, float, float] = (0, 0, 0)) -> Image.Image:
    """The matrix applied around mid-grey, to the pixels with `added`."""
    offset = MID_GREY * (1 - matrix.sum(axis=1)) + matrix @ added
    return picture.convert("RGB", tuple(np.column_stack([matrix, offset]).ravel()))
