"""A payload: from a file's bytes, from text as UTF-8, or from a string of 0 and 1."""

import re
from typing import Any, ClassVar

import numpy as np

from semlink.core.arrays import Bits, pack, read_only, unpack
from semlink.core.decoded import Decoded
from semlink.core.reply import Payload
from semlink.errors import InvalidInputError, TooLargeError
from semlink.link.segments import SegmentError, describe
from semlink.plugins.registry import register
from semlink.sources.kind import Input, SourceKind, as_utf8
from semlink.sources.source import Source

MAX_PAYLOAD_BYTES = 1 << 20
TOO_LARGE = f"the payload is larger than {MAX_PAYLOAD_BYTES >> 20} MiB"
WHITE_SPACE = dict.fromkeys(map(ord, " \t\r\n\xa0\ufeff"))
EXAMPLE_BITS = 100
NO_BITS = np.empty(0, np.uint8)


@register
class PayloadKind(SourceKind):
    """rx is not told its length, and a scheme may carry it beside a source of another kind."""

    name = "payload"
    inputs: ClassVar[dict[str, Input]] = {
        "payload": Input("Any file, up to 1 MiB."),
        "text": Input(
            "A text, for a scheme of text such as scheme=text. For any other, or with none, a payload of its UTF-8.",
            is_text=True,
        ),
        "bits": Input("A payload, as 0 and 1.", is_text=True),
    }
    max_bytes = MAX_PAYLOAD_BYTES
    rank = 10
    has_size = False

    def read(self, data: bytes) -> Bits:
        if len(data) > MAX_PAYLOAD_BYTES:
            raise TooLargeError(TOO_LARGE)
        return unpack(data)

    @classmethod
    def as_file(cls, given: Any) -> bytes:
        """A string is refused, since it may be meant as text."""
        if isinstance(given, str):
            raise InvalidInputError("payload must be bytes or a Path; give a string as text")
        return bytes(given) if isinstance(given, bytearray | memoryview) else super().as_file(given)

    def load(self, name: str, given: Any) -> Bits:
        if name == "bits":
            payload = _read_digits(as_utf8(given, name).decode())
        else:
            payload = self.read(as_utf8(given, name) if name == "text" else self.as_file(given))
        if not len(payload):
            raise InvalidInputError("the payload is empty")
        return payload

    @classmethod
    def examples(cls) -> tuple[Bits, Bits]:
        first, second = (
            np.random.default_rng(seed).integers(0, 2, EXAMPLE_BITS, np.uint8) for seed in (0, 1)
        )
        return first, second

    def checked_parts(self, decoded: Decoded) -> dict[str, Any]:
        """Bytes, or bits of any type and shape, which are read row by row."""
        given: Any = decoded.payload
        if given is None:
            if decoded.payload_ok:
                raise SegmentError("returned payload_ok with no payload")
            return {}
        bits = unpack(bytes(given)) if isinstance(given, bytes | bytearray) else np.asarray(given)
        ones = bits == 1
        if not bits.ndim or np.count_nonzero(bits) != np.count_nonzero(ones) or bits.dtype.kind in "OUS":
            raise SegmentError(
                f"returned a payload of {describe(given)}, which must be bytes, or an array of 0 and 1"
            )
        return {"payload": read_only(ones.ravel().view(np.uint8)), "payload_ok": bool(decoded.payload_ok)}

    def guess(self, size: Any) -> Bits:
        return NO_BITS

    def report(self, sent: Bits | None, received: Bits, brief: bool, ok: bool = False) -> Payload:
        """Bits of which rx has no guess count as half wrong."""
        content = pack(received) if ok else None
        if sent is None:
            return Payload(ok=ok, num_bits=len(received), base64=content, bit_errors=None)
        common = min(len(sent), len(received))
        errors = int(np.count_nonzero(sent[:common] != received[:common])) + (len(sent) - common + 1) // 2
        return Payload(ok=ok, num_bits=len(sent), base64=content, bit_errors=errors)

    def reply_parts(self, source: Source, sent: Any, decoded: Decoded, brief: bool) -> dict[str, Any]:
        if not self._is_there(decoded, source.payload is not None):
            return {}
        received = NO_BITS if decoded.payload is None else decoded.payload
        return {"payload": self.report(source.payload, received, brief, decoded.payload_ok)}

    def lost(self, decoded: Decoded, was_sent: bool) -> list[str]:
        return ["payload"] if not decoded.payload_ok and self._is_there(decoded, was_sent) else []

    def _is_there(self, decoded: Decoded, was_sent: bool) -> bool:
        return was_sent or self.returned or decoded.payload is not None


def _read_digits(text: str) -> Bits:
    digits = text.translate(WHITE_SPACE)
    if len(digits) > 8 * MAX_PAYLOAD_BYTES:
        raise TooLargeError(TOO_LARGE)
    if stray := re.search("[^01]", digits):
        raise InvalidInputError(f"bits may hold only 0, 1 and white space, not {stray.group()!r}")
    return np.frombuffer(digits.encode(), np.uint8) - np.uint8(ord("0"))
