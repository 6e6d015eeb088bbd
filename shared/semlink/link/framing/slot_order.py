"""The frequency interleaver of a burst of packets: which subcarrier each slot takes, and at what power."""

from bisect import bisect_left

import numpy as np
from numba import njit

from semlink.core.arrays import Array
from semlink.link.csi.state import ChannelState
from semlink.link.framing.plan import BitLoading
from semlink.phy.constellations import WIDTH
from semlink.phy.scrambling import interleaver


class SlotOrder:
    """The order in which a burst of packets takes its slots: any run of them is a fair sample of the band.

    So a packet's rate does not depend on where it lies, and a part-filled last symbol still has mean energy 1.
    An empty subcarrier keeps its turn, and counts as a channel use: its power went to the others. A use's
    streams follow one another, so that n slots take n ÷ streams uses.
    """

    def __init__(self, loading: BitLoading, depth: int, state: ChannelState | None = None) -> None:
        # Copies, since arrays from JSON are read-only, for which the kernel would be compiled again.
        gains, plain, shaped = loading.gains.copy(), loading.plain.copy(), loading.shaped.copy()
        self.block = len(gains) * depth
        """The slots of `depth` symbols, after which the order repeats."""
        self.num_streams = state.num_streams if state else 1
        self._places, self._amplitudes, self._numbers, totals = (
            _stream_tables(gains, plain, shaped, self.num_streams, depth)
            if state and state.multiplexes
            else _tables(gains, plain, shaped, interleaver(len(gains)), depth, WIDTH)
        )
        self._total_rows, self._totals = totals, (totals[0].data, totals[1].data)

    def end(self, start: int, coded_bits: int, shaped: bool) -> int:
        """The slot after the fewest from `start` on that hold this many coded bits."""
        if not coded_bits:
            return start
        totals = self._totals[shaped]
        blocks, rest = divmod(totals[start % self.block] + coded_bits - 1, totals[-1])
        return (start // self.block + blocks) * self.block + bisect_left(totals, rest + 1)

    def ends(self, start: int, law: Array, shaped_code: int) -> Array:
        """`end` for each size from 1 up, but never before the last size's.

        `law` is int64[knots, 3]: a size, its coded bits, and the code of the sizes up to it, of which one is shaped.
        """
        return _ends(self._total_rows, start, law, shaped_code)

    def constellations(self, start: int, end: int, shaped: bool) -> Array:
        return _cycle(self._numbers[int(shaped)], start, end)

    def amplitudes(self, count: int) -> Array:
        """Of the first slots."""
        return self._amplitudes[:count]

    def uses(self, turns: Array) -> Array:
        """Where in the medium's order lie the channel uses that come at these turns."""
        blocks, slots = np.divmod(turns * self.num_streams, self.block)
        return (blocks * self.block + self._places[slots]) // self.num_streams

    def place(self, symbols: Array) -> Array:
        """Unit-energy symbols in this order → whole blocks in the medium's order, each slot at its power."""
        return _place(symbols, self._places, self._amplitudes)

    def collect(self, symbols: Array, snr: Array) -> tuple[Array, Array]:
        """The inverse of `place`, with each slot's SNR."""
        if len(symbols) % self.block or len(snr) != len(symbols):
            raise ValueError(
                f"symbols and snr must fill blocks of {self.block}, not {len(symbols)} and {len(snr)}"
            )
        return _collect(symbols, snr, self._places, self._amplitudes)


@njit(cache=True)
def unit_amplitudes(gains: Array) -> Array:
    """The gains at a mean energy of 1."""
    energy = 0.0
    for gain in gains:
        energy += float(gain) * gain
    return gains / np.sqrt(energy / len(gains))


@njit(cache=True)
def _tables(
    gains: Array, plain: Array, shaped: Array, shuffle: Array, depth: int, widths: Array
) -> tuple[Array, Array, Array, Array]:
    """For each slot of a block: its place in the medium's order and its amplitude; and, plain then shaped, its
    constellation and the coded bits before it, which end with those of the whole block."""
    ranked = _stable_order(gains, _stable_order(shaped, np.arange(len(gains))))[::-1]
    block, scaled = len(gains) * depth, unit_amplitudes(gains)
    places, levels = np.empty(block, np.int64), np.empty(block, np.float32)
    numbers, totals = np.empty((2, block), np.uint8), np.zeros((2, block + 1), np.int64)
    for turn in range(len(gains)):
        subcarrier = ranked[shuffle[turn]]
        for symbol in range(depth):
            slot = turn * depth + symbol
            places[slot], levels[slot] = subcarrier * depth + symbol, scaled[subcarrier]
            numbers[0, slot], numbers[1, slot] = plain[subcarrier], shaped[subcarrier]
            for row in range(2):
                totals[row, slot + 1] = totals[row, slot] + widths[numbers[row, slot]]
    return places, levels, numbers, totals


def _stream_tables(
    gains: Array, plain: Array, shaped: Array, num_streams: int, depth: int
) -> tuple[Array, Array, Array, Array]:
    """The same, one symbol after another: unlike Alamouti's pairs, they have nothing to do with each other."""
    keys = [values.reshape(-1, num_streams).sum(axis=1) for values in (gains, WIDTH[shaped])]
    subcarriers, streams = np.lexsort(keys)[::-1][interleaver(len(keys[0]))][:, None], np.arange(num_streams)
    places = (subcarriers * depth + np.arange(depth)[:, None, None]) * num_streams + streams
    entries = np.tile((subcarriers * num_streams + streams).ravel(), depth)
    numbers, totals = np.array([plain[entries], shaped[entries]]), np.zeros((2, len(entries) + 1), np.int64)
    np.cumsum(WIDTH[numbers], axis=1, out=totals[:, 1:])
    return places.ravel(), unit_amplitudes(gains)[entries].astype(np.float32), numbers, totals


@njit(cache=True)
def _ends(totals: Array, start: int, law: Array, shaped_code: int) -> Array:
    block, ends, end = totals.shape[1] - 1, np.empty(law[-1, 0], np.int64), start
    for knot in range(len(law)):
        low, low_bits = (law[knot - 1, 0], law[knot - 1, 1]) if knot else (0, 0)
        row = totals[int(law[knot, 2] == shaped_code)]
        blocks, slot = divmod(end, block)
        first, span = start // block * row[-1] + row[start % block], law[knot, 0] - low
        for size in range(low + 1, law[knot, 0] + 1):
            needed = (first + low_bits) * span + (law[knot, 1] - low_bits) * (size - low)
            if needed > (blocks + 1) * row[-1] * span:
                blocks, slot = (needed - 1) // (row[-1] * span), 0
            while (blocks * row[-1] + row[slot]) * span < needed:
                blocks, slot = (blocks, slot + 1) if slot + 1 < block else (blocks + 1, 0)
            ends[size - 1] = end = blocks * block + slot
    return ends


@njit(cache=True)
def _stable_order(keys: Array, order: Array) -> Array:
    """`order`, counting-sorted by the uint8 `keys[order]`."""
    starts, result = np.zeros(257, np.int64), np.empty_like(order)
    for key in keys:
        starts[key + 1] += 1
    starts = starts.cumsum()
    for index in order:
        result[starts[keys[index]]] = index
        starts[keys[index]] += 1
    return result


@njit(cache=True)
def _cycle(values: Array, start: int, end: int) -> Array:
    result, at = np.empty(end - start, values.dtype), start % len(values)
    for slot in range(end - start):
        result[slot] = values[at]
        at = at + 1 if at + 1 < len(values) else 0
    return result


@njit(cache=True)
def _place(symbols: Array, places: Array, levels: Array) -> Array:
    placed = np.zeros(-(-len(symbols) // len(places)) * len(places), np.complex64)
    for first in range(0, len(symbols), len(places)):
        for slot in range(min(len(places), len(symbols) - first)):
            placed[first + places[slot]] = symbols[first + slot] * levels[slot]
    return placed


@njit(cache=True, error_model="numpy")
def _collect(symbols: Array, snr: Array, places: Array, levels: Array) -> tuple[Array, Array]:
    collected, loaded = np.empty_like(symbols), np.empty_like(snr)
    for first in range(0, len(symbols), len(places)):
        for slot, level in enumerate(levels):
            inverse = np.float32(1) / level if level > 0 else np.float32(1)
            collected[first + slot] = symbols[first + places[slot]] * inverse
            loaded[first + slot] = snr[first + places[slot]] * (level * level)
    return collected, loaded
