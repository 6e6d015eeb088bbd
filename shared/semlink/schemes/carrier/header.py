"""Header fields, and the check that decides whether a payload is right."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from semlink.core.arrays import Bits, from_bits, to_bits
from semlink.errors import InvalidInputError
from semlink.phy.codes.crc import crc
from semlink.sources.source import Source

CHECK_BITS = 32


def payload_of(source: Source) -> Bits:
    if source.payload is None or not len(source.payload):
        raise InvalidInputError("scheme=carrier needs one of payload, text and bits")
    return source.payload


def write_fields(values: Sequence[int], widths: Sequence[int]) -> Bits:
    return np.concatenate([to_bits(value, width) for value, width in zip(values, widths, strict=True)])


def read_fields(bits: Bits, widths: Sequence[int]) -> list[int]:
    ends = accumulate(widths)
    return [
        int(from_bits(bits[end - width : end], width)[0]) for end, width in zip(ends, widths, strict=True)
    ]


def check_of(payload: Bits) -> Bits:
    """A CRC-32 over the payload's length and all of its bits."""
    return crc(np.concatenate([to_bits(len(payload), 16), payload]), "crc32")
