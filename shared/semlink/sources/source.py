"""What a user sends: an image, a payload, or both."""

import re
from dataclasses import dataclass

import numpy as np
from PIL import Image

from semlink.core.arrays import Array, Bits, unpack
from semlink.core.memo import Remembered
from semlink.errors import InvalidInputError, TooLargeError
from semlink.sources.image import images

MAX_PAYLOAD_BYTES = 1 << 20


@dataclass(frozen=True, eq=False)
class Source:
    """What a scheme encodes. Only tx holds it."""

    image: Image.Image | None = None
    """From `images.read`: the whole picture for a scheme that honours `max_side`, else its centre square."""
    payload: Bits | None = None

    @property
    def picture(self) -> Image.Image:
        if self.image is None:
            raise InvalidInputError("this scheme needs an image")
        return self.image

    @property
    def pixels(self) -> Array:
        """The picture as it is: uint8 [height, width, 3], read-only."""
        return np.asarray(self.picture)

    def square(self, side: int = images.TILE) -> Array:
        """The picture's centre square, scaled bicubically: uint8 [side, side, 3], read-only."""
        return _render(self.picture, side)


_render = Remembered(images.render)


def read_payload(data: bytes | None = None, text: str | None = None, bits: str | None = None) -> Bits | None:
    """The payload from at most one of a file's bytes, text (as UTF-8), and a string of 0 and 1."""
    if sum(value is not None for value in (data, text, bits)) > 1:
        raise InvalidInputError("give at most one of payload, text and bits")
    too_large = TooLargeError(f"the payload is larger than {MAX_PAYLOAD_BYTES >> 20} MiB")
    if bits is not None:
        digits = bits.translate(dict.fromkeys(map(ord, " \t\r\n\xa0\ufeff")))
        if len(digits) > 8 * MAX_PAYLOAD_BYTES:
            raise too_large
        if stray := re.search("[^01]", digits):
            raise InvalidInputError(f"bits may hold only 0, 1 and white space, not {stray.group()!r}")
        payload = np.frombuffer(digits.encode(), np.uint8) - np.uint8(ord("0"))
    else:
        content = data if text is None else text.encode()
        if content is None:
            return None
        if len(content) > MAX_PAYLOAD_BYTES:
            raise too_large
        payload = unpack(content)
    if not len(payload):
        raise InvalidInputError("the payload is empty")
    return payload
