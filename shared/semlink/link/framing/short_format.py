"""The format of a burst that holds one short packet: a header of 9 bits, then one codeword with one CRC-32.

    header:  the body's bytes − 1 (8) | padded (1), in a punctured simplex code, on the plain constellations
    word:    the body | its CRC-32, inverted if padded
    body:    the packet and, unless that fills whole bytes, a 1 and zeros that do

The header's value is the packet's size code. The plan gives the code and the coded bits for every size, and so
tells nothing of the packet. Recordings depend on every rule here.
"""

from bisect import bisect_left
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Literal, get_args

import numpy as np
from pydantic import AfterValidator, Field

from semlink.core.arrays import Array, Bits
from semlink.core.config import Record
from semlink.phy.codes.crc import crc
from semlink.phy.polar_block import CRC32_BITS

SIZE_BITS = 9
NUM_SIZE_CODES = 1 << SIZE_BITS
MAX_BYTES = NUM_SIZE_CODES // 2
MAX_POLAR_BYTES = 64
MAX_CODED_BITS = 1 << 19
"""More than the longest transmission of the longest word, on 1024-QAM."""

ShortCode = Literal["polar", "ldpc", "shaped"]
"""The last is NR LDPC too, on the shaped constellations."""
SHORT_CODES: tuple[ShortCode, ...] = get_args(ShortCode)
SizeCode = Annotated[int, Field(ge=0, lt=NUM_SIZE_CODES)]
CodedBits = Annotated[int, Field(ge=1, le=MAX_CODED_BITS)]
Knot = tuple[int, CodedBits, ShortCode]
"""A body's bytes and its least coded bits, and the code of the sizes after the previous knot's, up to this one."""


def word_bits(num_bytes: int) -> int:
    return 8 * num_bytes + CRC32_BITS


def body_bytes(size_code: int) -> int:
    return size_code // 2 + 1


def _lawful(knots: list[Knot]) -> list[Knot]:
    sizes = [size for size, _, _ in knots]
    if sizes[:1] != [1] or sizes[-1] > MAX_BYTES or any(a >= b for a, b in pairwise(sizes)):
        raise ValueError(f"must have sizes that rise from 1 to at most {MAX_BYTES} bytes")
    if any(coded < word_bits(size) for size, coded, _ in knots):
        raise ValueError("gives a size fewer coded bits than it has bits")
    if any(code == "polar" and size > MAX_POLAR_BYTES for size, _, code in knots):
        raise ValueError(f"has a polar code for more than {MAX_POLAR_BYTES} bytes")
    return knots


@dataclass(frozen=True)
class Redundancy(Record):
    """What follows the header if the packet has the size that rx's NACK named. A packet of another goes afresh."""

    size_code: SizeCode
    start: Annotated[int, Field(ge=1, le=16 * MAX_CODED_BITS)]
    """The coded bits that went before."""
    coded_bits: CodedBits


@dataclass(frozen=True)
class ShortFormat(Record):
    header_bits: Annotated[int, Field(ge=SIZE_BITS, le=1 << 13)] | Literal[0]
    """The header's least coded bits; 0 where headers are free. It fills its last slot."""
    law: Annotated[list[Knot], AfterValidator(_lawful)]
    """Coded bits are linear in the size between these knots."""
    own_crc: bool = False
    """The packet ends in the CRC-32 of its other bits. Those are the body, so the CRC goes only once."""
    redundancy: Redundancy | None = None

    def code(self, num_bytes: int) -> ShortCode:
        return self.law[bisect_left(self.law, (num_bytes,))][2]


def size_code(packet: Bits, own_crc: bool) -> int | None:
    """None if the format cannot hold this packet."""
    length = len(packet) - CRC32_BITS * own_crc
    if not 0 < length <= 8 * MAX_BYTES or (own_crc and not _is_checked(packet)):
        return None
    return (length - 1) // 8 * 2 + (length % 8 > 0)


def to_word(packet: Bits, own_crc: bool) -> Bits:
    content = packet[:-CRC32_BITS] if own_crc else packet
    if not (spare := -len(content) % 8):
        return packet if own_crc else np.concatenate([content, crc(content, "crc32")])
    body = np.concatenate([content, np.eye(1, spare, dtype=np.uint8)[0]])
    return np.concatenate([body, crc(body, "crc32") ^ 1])


def from_word(word: Bits, padded: bool, own_crc: bool) -> tuple[Bits, bool]:
    """The packet, and whether it is intact. Its own CRC holds only if it is."""
    content = word[:-CRC32_BITS]
    if not padded:
        return word if own_crc else content, _is_checked(word)
    syndrome = crc(content, "crc32") ^ word[-CRC32_BITS:] ^ 1
    if len(ones := np.flatnonzero(content[-7:])):
        content = content[: ones[-1] - 7]
    else:
        syndrome[0] = 1
    packet: Array = np.concatenate([content, crc(content, "crc32") ^ syndrome]) if own_crc else content
    return packet, not syndrome.any()


def law_table(knots: list[Knot]) -> Array:
    """int64[knots, 3], as kernels take a law: the code is its place in `SHORT_CODES`."""
    sizes, lengths, codes = zip(*knots, strict=True)
    return np.array(sizes + lengths + tuple(map(SHORT_CODES.index, codes))).reshape(3, -1).T.copy()


def _is_checked(word: Bits) -> bool:
    return crc(word[:-CRC32_BITS], "crc32").tobytes() == word[-CRC32_BITS:].tobytes()
