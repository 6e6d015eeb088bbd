"""Arithmetic coding among the 2^L strings of L bits, in exact integers.

Before each symbol, the range's first string means "the end", and the rest are shared out by the symbols'
frequencies. The packet's length tells rx what L is, so the end costs next to nothing.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from semlink.core.arrays import Array, Bits, pack, unpack

LUCKY_BITS = 3
"""A range may hold a string though its share is less than one. So few bits below the information are tried."""


class Interval(NamedTuple):
    """A symbol's part of the `total` of all frequencies."""

    start: int
    end: int
    total: int

    @classmethod
    def of(cls, symbol: int, frequencies: Array) -> "Interval":
        start = int(frequencies[:symbol].sum())
        return cls(start, start + int(frequencies[symbol]), int(frequencies.sum()))

    @property
    def information(self) -> float:
        """In bits."""
        return math.log2(self.total / (self.end - self.start))

    def narrow(self, strings: int) -> tuple[int, int]:
        """Of a range of so many strings: how many lie before this symbol's, and how many are its own."""
        before, through = ((strings - 1) * edge // self.total for edge in (self.start, self.end))
        return 1 + before, through - before


def encode(intervals: Sequence[Interval]) -> Bits:
    """Seldom longer than the symbols' information, rounded up."""
    length = max(int(sum(interval.information for interval in intervals)) - LUCKY_BITS, 1)
    while (string := _first_string(intervals, length)) is None:
        length += 1
    return unpack(string.to_bytes(-(-length // 8)))[-length:]


def _first_string(intervals: Sequence[Interval], length: int) -> int | None:
    first, strings = 0, 1 << length
    for interval in intervals:
        before, strings = interval.narrow(strings)
        if not strings:
            return None
        first += before
    return first


class Decoder:
    """Any string of bits decodes to some symbols."""

    def __init__(self, bits: Bits) -> None:
        self._offset = int.from_bytes(pack(bits)) >> -len(bits) % 8
        self._strings = 1 << len(bits)

    @property
    def has_ended(self) -> bool:
        return not self._offset

    def read(self, frequencies: Array) -> int:
        """The next symbol, of a string that has not ended."""
        ends = frequencies.cumsum()
        target = (self._offset * int(ends[-1]) - 1) // (self._strings - 1)
        symbol = int(np.searchsorted(ends, target, "right"))
        before, self._strings = Interval.of(symbol, frequencies).narrow(self._strings)
        self._offset -= before
        return symbol
