"""The header of a burst that packets share. It lists them, in polar codewords on the plain constellations.

    packet 0 alone, sent for the first time:   0 | format
    any other burst:                           1 | the list's length in bits (14) | the list
    the list, a run of like packets at a time: indices skipped* | packets − 1* | start* | format
    format:                                    shaped (1) | length − 1 (15) | step (12)

Starred numbers are in exponential-Golomb code. The first codeword holds 29 of these bits, and each later one up
to 256. Each adds 8 check bits.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from semlink.core.arrays import Bits
from semlink.link.framing.packets import CHECK_BITS, MAX_PACKETS
from semlink.phy.codes.crc import crc
from semlink.phy.codes.polar_layout import crc_width

FORMAT_BITS = 28
FIRST_BITS = 1 + FORMAT_BITS
LATER_BITS = 256
LENGTH_BITS = 14
HEADER_CHECK_BITS = 8
MAX_ENTRIES = 128
"""So many packets always fit the list."""
NUM_STEPS = 1 << 12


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
        text = "0" + _format(entries[0])
    else:
        runs: list[tuple[Entry, int]] = []
        for entry in entries:
            if runs and replace(runs[-1][0], index=runs[-1][0].index + runs[-1][1]) == entry:
                runs[-1] = runs[-1][0], runs[-1][1] + 1
            else:
                runs.append((entry, 1))
        text, following = "", 0
        for entry, count in runs:
            text += "".join(map(_golomb, (entry.index - following, count - 1, entry.start))) + _format(entry)
            following = entry.index + count
        text = f"1{len(text):0{LENGTH_BITS}b}{text}"
    bits = np.frombuffer(text.encode(), np.uint8) & 1
    return [
        np.append(part, _check(part)) for part in np.split(bits, range(FIRST_BITS, len(bits), LATER_BITS))
    ]


def read(next_codeword: Callable[[int], Bits | None]) -> list[Entry] | None:
    """The entries, or None if the header is lost. `next_codeword` decodes one that holds so many bits."""
    text, total = "", FIRST_BITS
    while len(text) < total:
        word = next_codeword(min(total - len(text), LATER_BITS) + HEADER_CHECK_BITS)
        if word is None or (_check(word[:-HEADER_CHECK_BITS]) != word[-HEADER_CHECK_BITS:]).any():
            return None
        text += (word[:-HEADER_CHECK_BITS] + ord("0")).tobytes().decode()
        if text[0] == "0":
            return [_entry(0, 0, text[1:])]
        total = 1 + LENGTH_BITS + int(text[1 : 1 + LENGTH_BITS], 2)
    try:
        return list(_entries(text[1 + LENGTH_BITS : total])) or None
    except ValueError:
        return None


def codeword_length(size: int, header_bits: int, first: bool) -> int:
    """The coded bits of a codeword of `size` bits, when the first has `header_bits`.

    Later ones come with long bursts, where they cost little and their loss costs much, so they get half as much again.
    """
    scale = 2 * (FIRST_BITS + HEADER_CHECK_BITS + crc_width(FIRST_BITS))
    return header_bits if first else -(-3 * header_bits * (size + crc_width(size)) // scale)


def _check(bits: Bits) -> Bits:
    return crc(bits, "crc16")[:HEADER_CHECK_BITS]


def _golomb(value: int) -> str:
    return f"{value + 1:0{2 * (value + 1).bit_length() - 1}b}"


def _format(entry: Entry) -> str:
    return f"{entry.shaped:b}{entry.length - 1:015b}{entry.step:012b}"


def _entry(index: int, start: int, text: str) -> Entry:
    return Entry(index, int(text[1:16], 2) + 1, int(text[16:FORMAT_BITS], 2), text[0] == "1", start)


def _entries(text: str) -> Iterator[Entry]:
    """Raises ValueError for a list that `write` cannot have made."""
    index = total = 0
    while text:
        numbers = []
        for _ in range(3):
            width = 2 * text.index("1") + 1
            numbers.append(int(text[:width], 2) - 1)
            text = text[width:]
        skipped, count, start = numbers[0], numbers[1] + 1, numbers[2]
        index, total = index + skipped + count, total + count
        if len(text) < FORMAT_BITS or index > MAX_PACKETS or total > MAX_ENTRIES:
            raise ValueError("not a list of packets")
        yield from (_entry(number, start, text) for number in range(index - count, index))
        text = text[FORMAT_BITS:]
