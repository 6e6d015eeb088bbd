"""Range asymmetric numeral systems (Duda, 2013), with a 64-bit state, 32-bit words and 24-bit probabilities.

A symbol owns an interval of the integers below 2²⁴, as wide as it is likely. A stream is the coder's last state
and then the words that it shed, last first, without leading zeros. Any string of bits can be read.
"""

from collections.abc import Sequence

import numpy as np
from numba import njit, uint64

from semlink.core.arrays import Array, Bits

PRECISION = 24
TOTAL = 1 << PRECISION
WORD_BITS = 32


def interval_edges(counts: Array) -> Array:
    """Where each symbol's interval starts, and the last ends: int64 [tables, symbols + 1]. None is empty.

    The rounding to float32 is part of the format. IEEE 754 makes it the same on every CPU.
    """
    num_symbols = counts.shape[1]
    sums = np.cumsum(counts, axis=1, dtype=np.float32)
    scaled = sums * (np.float32(TOTAL - num_symbols) / sums[:, -1:])
    edges = np.zeros((len(counts), num_symbols + 1), np.int64)
    edges[:, 1:] = scaled.astype(np.int64) + np.arange(1, num_symbols + 1)
    edges[:, -1] = TOTAL
    return edges


def write(starts: Array, widths: Array) -> Bits:
    """The stream of the symbols that own these intervals, in the order in which they will be read."""
    words = _push(starts.astype(np.uint64), widths.astype(np.uint64))
    bits = np.unpackbits(words.astype(">u4").view(np.uint8))
    return bits[bits.argmax() :] if bits.any() else np.zeros(1, np.uint8)


class Reader:
    """Reads several streams side by side. Row i of every request comes from the stream `owners[i]`."""

    def __init__(self, streams: Sequence[Bits], owners: Array) -> None:
        words = [_words(stream) for stream in streams]
        lengths = np.array([len(part) for part in words], np.int64)
        self._words, self._owners, ends = np.concatenate(words), owners, np.cumsum(lengths)
        starts = ends - lengths
        self._states = self._words[starts] << np.uint64(WORD_BITS) | self._words[starts + 1]
        self._unread = np.stack([starts + 2, ends], axis=1)

    def read(self, edges: Array, tables: Array) -> Array:
        """One symbol for each of `tables`, int64 [rows, n], which are rows of `interval_edges`."""
        return _pull(self._words, self._unread, self._states, self._owners, edges, tables)

    def read_uniform(self, choices: Array) -> Array:
        """One of `choices` equally likely values for each of them, int64 [rows, n]. Each is a power of two."""
        return _pull_uniform(self._words, self._unread, self._states, self._owners, choices)


def _words(stream: Bits) -> Array:
    """At least the two words of the state: uint64 [n]."""
    bits = stream[stream.argmax() :] if stream.any() else stream[:0]
    padding = max(-len(bits) % WORD_BITS, 2 * WORD_BITS - len(bits))
    return np.packbits(np.concatenate([np.zeros(padding, np.uint8), bits])).view(">u4").astype(np.uint64)


@njit(cache=True, nogil=True)
def _push(starts: Array, widths: Array) -> Array:
    words, top, state = np.empty(len(starts) + 2, np.uint32), len(starts) + 2, uint64(0)
    for k in range(len(starts) - 1, -1, -1):
        if state >> uint64(64 - PRECISION) >= widths[k]:
            top -= 1
            words[top] = state
            state >>= uint64(WORD_BITS)
        state = (state // widths[k] << uint64(PRECISION)) + state % widths[k] + starts[k]
    words[top - 2], words[top - 1] = state >> uint64(WORD_BITS), state
    return words[top - 2 :]


@njit(cache=True, nogil=True)
def _pull(words: Array, unread: Array, states: Array, owners: Array, edges: Array, tables: Array) -> Array:
    symbols = np.empty(tables.shape, np.int64)
    for row, stream in enumerate(owners):
        for k in range(tables.shape[1]):
            table, point, symbol = tables[row, k], np.int64(states[stream] & uint64(TOTAL - 1)), 0
            while edges[table, symbol + 1] <= point:
                symbol += 1
            start = edges[table, symbol]
            _advance(words, unread, states, stream, point - start, edges[table, symbol + 1] - start)
            symbols[row, k] = symbol
    return symbols


@njit(cache=True, nogil=True)
def _pull_uniform(words: Array, unread: Array, states: Array, owners: Array, choices: Array) -> Array:
    values = np.zeros(choices.shape, np.int64)
    for row, stream in enumerate(owners):
        for k in range(choices.shape[1]):
            if choices[row, k] > 1:
                point, width = np.int64(states[stream] & uint64(TOTAL - 1)), TOTAL // choices[row, k]
                values[row, k] = point // width
                _advance(words, unread, states, stream, point % width, width)
    return values


@njit(cache=True, nogil=True, inline="always")
def _advance(words: Array, unread: Array, states: Array, stream: int, offset: int, width: int) -> None:
    """Take a symbol off the stream, whose state lies `offset` into that symbol's interval."""
    state = (states[stream] >> uint64(PRECISION)) * uint64(width) + uint64(offset)
    if not state >> uint64(WORD_BITS) and unread[stream, 0] < unread[stream, 1]:
        state = state << uint64(WORD_BITS) | words[unread[stream, 0]]
        unread[stream, 0] += 1
    states[stream] = state
