"""What a user sends: an image, a payload, or both."""

import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from semlink.arrays import Array, Bits, unpack
from semlink.errors import InvalidInputError, TooLargeError
from semlink.media import images
from semlink.models import backbone

MAX_PAYLOAD_BYTES = 1 << 20
T = TypeVar("T")


@dataclass(frozen=True)
class Source:
    """Remembers what was computed from it, so that a sweep encodes each image once."""

    image: Image.Image | None = None
    """The centre square, from `images.read_square`."""
    payload: Bits | None = None
    _memo: dict[Hashable, Any] = field(default_factory=dict, repr=False, compare=False)

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]

    @property
    def square(self) -> Image.Image:
        if self.image is None:
            raise InvalidInputError("this scheme needs an image")
        return self.image

    def pixels(self, side: int = images.TILE) -> Array:
        """uint8 [side, side, 3]."""
        return self.remember(("pixels", side), lambda: images.render(self.square, side))

    def features(self, precision: backbone.Precision) -> tuple[Array, Array]:
        """The backbone's pooled features and their ISR."""
        return self.remember(("features", precision), lambda: backbone.encode(self.pixels(), precision))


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
