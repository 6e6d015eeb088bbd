"""The header of a burst that packets share. It lists them, in polar codewords on the plain constellations.

    packet 0 alone, sent for the first time:   0 | format
    any other burst:                           1 | the list's length in bits (14) | the list
    the list, a run of like packets at a time: indices skipped* | packets − 1* | start* | format
    format:                                    shaped (1) | length − 1 (15) | step (12)

Starred numbers are in exponential-Golomb code. The first codeword holds 29 of these bits, and each later one up
to 256. Each adds 8 check bits.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, pairwise

import numpy as np
from numba.extending import register_jitable

from semlink.core.arrays import Bits, pack, unpack
from semlink.link.framing.packets import CHECK_BITS, PACKET_LENGTH_BITS
from semlink.link.framing.readout import MAX_PACKETS
from semlink.phy.codes.crc import crc
from semlink.phy.codes.polar_layout import crc_width

STEP_BITS = 12
FORMAT_BITS = 1 + PACKET_LENGTH_BITS + STEP_BITS
FIRST_BITS = 1 + FORMAT_BITS
LATER_BITS = 256
LENGTH_BITS = 14
HEADER_CHECK_BITS = 8
MAX_GRANTS = 128
"""So many packets always fit the list."""
NUM_STEPS, STEPS_PER_OCTAVE = 1 << STEP_BITS, 256


@dataclass(frozen=True)
class Grant:
    """What the header says of one transmission of one packet, like 5G's scheduling grant."""

    index: int
    length: int
    """The packet's own bits, without its CRC."""
    step: int
    shaped: bool = False
    start: int = 0
    """How many bits of each codeword's circular buffer went before: 0 unless this is incremental redundancy."""

    @property
    def coded_bits(self) -> int:
        return coded_bits(self.length + CHECK_BITS, self.step)


@register_jitable
def coded_bits(num_bits: int, step: int) -> int:
    """The least coded bits of a transmission. The ratio to `num_bits` starts at 1/64, and doubles in 256 steps."""
    return -(-(num_bits * (STEPS_PER_OCTAVE + step % STEPS_PER_OCTAVE) << step // STEPS_PER_OCTAVE) >> 14)


def write(grants: list[Grant]) -> list[Bits]:
    """What each of the header's codewords holds, for grants in rising order of index."""
    if len(grants) == 1 and grants[0].index == grants[0].start == 0:
        value, total = _format(grants[0]), FIRST_BITS
    else:
        value, width = _write_list(grants)
        value, total = (1 << LENGTH_BITS | width) << width | value, 1 + LENGTH_BITS + width
    edges = [0, *range(FIRST_BITS, total, LATER_BITS), total]
    return [
        _checked(_last_bits(value >> total - end, end - begin), end - begin) for begin, end in pairwise(edges)
    ]


def read(next_codeword: Callable[[int], Bits | None]) -> list[Grant] | None:
    """The grants, or None if the header is lost. `next_codeword` decodes one that holds so many bits."""
    value, width, total = 0, 0, FIRST_BITS
    while width < total:
        size = min(total - width, LATER_BITS)
        word = next_codeword(size + HEADER_CHECK_BITS)
        if word is None:
            return None
        content = int.from_bytes(pack(word[:size])) >> -size % 8
        if word.tobytes() != _checked(content, size).tobytes():
            return None
        value, width = value << size | content, width + size
        if not value >> width - 1:
            return [_grant(0, 0, value)]
        total = 1 + LENGTH_BITS + _last_bits(value >> width - 1 - LENGTH_BITS, LENGTH_BITS)
    return _read_list(value >> width - total, total - 1 - LENGTH_BITS)


def codeword_length(size: int, header_bits: int, first: bool) -> int:
    """The coded bits of a codeword of `size` bits, when the first has `header_bits`.

    Later ones come with long bursts, where they cost little and their loss costs much, so they get half as much again.
    """
    scale = 2 * (FIRST_BITS + HEADER_CHECK_BITS + crc_width(FIRST_BITS))
    return header_bits if first else -(-3 * header_bits * (size + crc_width(size)) // scale)


@lru_cache(maxsize=4096)
def _checked(value: int, width: int) -> Bits:
    """`width` bits, and the first of their CRC-16."""
    bits = unpack((value << -width % 8).to_bytes(-(-width // 8)), width)
    word = np.concatenate([bits, crc(bits, "crc16")[:HEADER_CHECK_BITS]])
    word.flags.writeable = False
    return word


def _last_bits(value: int, width: int) -> int:
    return value & (1 << width) - 1


def _format(grant: Grant) -> int:
    return (int(grant.shaped) << PACKET_LENGTH_BITS | int(grant.length) - 1) << STEP_BITS | int(grant.step)


def _grant(index: int, start: int, packed: int) -> Grant:
    """The inverse of `_format`, from the last `FORMAT_BITS` of `packed`."""
    length = _last_bits(packed >> STEP_BITS, PACKET_LENGTH_BITS) + 1
    return Grant(index, length, _last_bits(packed, STEP_BITS), bool(packed >> FORMAT_BITS - 1 & 1), start)


def _write_list(grants: list[Grant]) -> tuple[int, int]:
    """The list's bits as one integer, and how many they are."""
    value = width = passed = 0
    runs = groupby((int(e.index) - place, int(e.start), _format(e)) for place, e in enumerate(grants))
    for (absent, start, packed), run in runs:
        for number in (absent - passed, len(list(run)) - 1, start):
            size = 2 * (number + 1).bit_length() - 1
            value, width = value << size | number + 1, width + size
        value, width, passed = value << FORMAT_BITS | packed, width + FORMAT_BITS, absent
    return value, width


def _read_list(value: int, width: int) -> list[Grant] | None:
    """The grants in the last `width` bits of `value`, or None if `write` cannot have made them."""
    grants: list[Grant] = []
    index = 0
    while width:
        numbers = []
        for _ in range(3):
            value = _last_bits(value, width)
            width -= 2 * (width - value.bit_length()) + 1
            if width < FORMAT_BITS:
                return None
            numbers.append((value >> width) - 1)
        skipped, count, start = numbers[0], numbers[1] + 1, numbers[2]
        index, width = index + skipped + count, width - FORMAT_BITS
        if index > MAX_PACKETS or len(grants) + count > MAX_GRANTS:
            return None
        grants += [_grant(number, start, value >> width) for number in range(index - count, index)]
    return grants or None
