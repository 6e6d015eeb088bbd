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
from itertools import groupby, pairwise

import numpy as np

from semlink.core.arrays import Bits, pack, unpack
from semlink.link.framing.packets import CHECK_BITS
from semlink.link.framing.readout import MAX_PACKETS
from semlink.phy.codes.crc import crc
from semlink.phy.codes.polar_layout import crc_width

PACKET_LENGTH_BITS, STEP_BITS = 15, 12
FORMAT_BITS = 1 + PACKET_LENGTH_BITS + STEP_BITS
FIRST_BITS = 1 + FORMAT_BITS
LATER_BITS = 256
LENGTH_BITS = 14
HEADER_CHECK_BITS = 8
MAX_ENTRIES = 128
"""So many packets always fit the list."""
NUM_STEPS = 1 << STEP_BITS


@dataclass(frozen=True)
class Entry:
    """One transmission of one packet."""

    index: int
    length: int
    """The packet's own bits, without its CRC."""
    step: int
    shaped: bool = False
    start: int = 0
    """How many bits of each codeword's circular buffer went before: 0 unless this is further parity."""

    @property
    def coded_bits(self) -> int:
        return coded_bits(self.length + CHECK_BITS, self.step)


def coded_bits(num_bits: int, step: int) -> int:
    """The least coded bits of a transmission. The ratio to `num_bits` starts at 1/64, and doubles in 256 steps."""
    return -(-(num_bits * (256 + step % 256) << step // 256) >> 14)


def write(entries: list[Entry]) -> list[Bits]:
    """What each of the header's codewords holds, for entries in rising order of index."""
    if len(entries) == 1 and entries[0].index == entries[0].start == 0:
        value, total = _format(entries[0]), FIRST_BITS
    else:
        value, width = _write_list(entries)
        value, total = (1 << LENGTH_BITS | width) << width | value, 1 + LENGTH_BITS + width
    bits = unpack((value << -total % 8).to_bytes(-(-total // 8)), total)
    edges = [0, *range(FIRST_BITS, total, LATER_BITS), total]
    return [np.concatenate([bits[a:b], _check(bits[a:b])]) for a, b in pairwise(edges)]


def read(next_codeword: Callable[[int], Bits | None]) -> list[Entry] | None:
    """The entries, or None if the header is lost. `next_codeword` decodes one that holds so many bits."""
    value, width, total = 0, 0, FIRST_BITS
    while width < total:
        size = min(total - width, LATER_BITS)
        word = next_codeword(size + HEADER_CHECK_BITS)
        if word is None or pack(_check(word[:size])) != pack(word[size:]):
            return None
        value, width = value << size | int.from_bytes(pack(word[:size])) >> -size % 8, width + size
        if not value >> width - 1:
            return [_entry(0, 0, value)]
        total = 1 + LENGTH_BITS + _last_bits(value >> width - 1 - LENGTH_BITS, LENGTH_BITS)
    return _read_list(value >> width - total, total - 1 - LENGTH_BITS)


def codeword_length(size: int, header_bits: int, first: bool) -> int:
    """The coded bits of a codeword of `size` bits, when the first has `header_bits`.

    Later ones come with long bursts, where they cost little and their loss costs much, so they get half as much again.
    """
    scale = 2 * (FIRST_BITS + HEADER_CHECK_BITS + crc_width(FIRST_BITS))
    return header_bits if first else -(-3 * header_bits * (size + crc_width(size)) // scale)


def _check(bits: Bits) -> Bits:
    return crc(bits, "crc16")[:HEADER_CHECK_BITS]


def _last_bits(value: int, width: int) -> int:
    return value & (1 << width) - 1


def _format(entry: Entry) -> int:
    return (int(entry.shaped) << PACKET_LENGTH_BITS | int(entry.length) - 1) << STEP_BITS | int(entry.step)


def _entry(index: int, start: int, packed: int) -> Entry:
    """The inverse of `_format`, from the last `FORMAT_BITS` of `packed`."""
    length = _last_bits(packed >> STEP_BITS, PACKET_LENGTH_BITS) + 1
    return Entry(index, length, _last_bits(packed, STEP_BITS), bool(packed >> FORMAT_BITS - 1 & 1), start)


def _write_list(entries: list[Entry]) -> tuple[int, int]:
    """The list's bits as one integer, and how many they are."""
    value = width = passed = 0
    runs = groupby((int(e.index) - place, int(e.start), _format(e)) for place, e in enumerate(entries))
    for (absent, start, packed), run in runs:
        for number in (absent - passed, len(list(run)) - 1, start):
            size = 2 * (number + 1).bit_length() - 1
            value, width = value << size | number + 1, width + size
        value, width, passed = value << FORMAT_BITS | packed, width + FORMAT_BITS, absent
    return value, width


def _read_list(value: int, width: int) -> list[Entry] | None:
    """The entries in the last `width` bits of `value`, or None if `write` cannot have made them."""
    entries: list[Entry] = []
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
        if index > MAX_PACKETS or len(entries) + count > MAX_ENTRIES:
            return None
        entries += [_entry(number, start, value >> width) for number in range(index - count, index)]
    return entries or None
