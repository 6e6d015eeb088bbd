"""What every picture codec offers."""

import io
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from PIL import Image

Size = tuple[int, int]
"""Width and height, as Pillow has them."""


class Codec(ABC):
    """A codec whose quality falls as its level rises. Past the last level, a smaller picture is better."""

    name: ClassVar[str]
    contrasts: ClassVar[tuple[int, ...]]
    """For each level, in how many steps of 1/64 of the picture's contrast its size falls to the next level's."""
    typical_level: ClassVar[int]
    """At which a photograph takes about one bit a pixel. The search for a size starts from it."""
    qualities: ClassVar[range]
    """The values of the field `quality`, on the scale of the codec's own tools."""

    @abstractmethod
    def level_of(self, quality: int) -> int: ...

    @abstractmethod
    def encode(self, picture: Image.Image, level: int) -> bytes:
        """The part of the file that does not follow from the picture's size."""

    @abstractmethod
    def decode(self, data: bytes, size: Size) -> Image.Image:
        """The inverse of `encode`. Damaged data raises one of `DAMAGED`."""

    def chroma_offset(self) -> float:
        """What must be added to Cb and Cr for the encoder's conversion from RGB to give them exactly."""
        return 0

    def check_installed(self) -> None:  # noqa: B027
        """Raise an InvalidInputError if the codec needs an extra that is missing."""


DAMAGED = (OSError, ValueError, SyntaxError, RuntimeError, IndexError, EOFError)
"""What the decoders raise for data that no encoder wrote."""


def save(picture: Image.Image, file_format: str, **options: Any) -> bytes:
    """The whole file. Pillow keeps a save's options on the image, so threads must not share one."""
    buffer = io.BytesIO()
    picture.copy().save(buffer, file_format, **options)
    return buffer.getvalue()


def load(file: bytes, file_format: str) -> Image.Image:
    return Image.open(io.BytesIO(file), formats=[file_format]).convert("RGB")
