"""The LDPC codes of 5G NR (3GPP TS 38.212): one codeword, its circular buffer, and a code of any rate."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from semlink.core.arrays import Array, Bits
from semlink.errors import InvalidInputError
from semlink.phy.codes import nr_kernels
from semlink.phy.codes.base import Code, split
from semlink.phy.codes.nr_kernels import CORE_LAYERS
from semlink.phy.kernel_inputs import kernel_input

MAX_LIFTING = 384
LIFTING_SETS = {
    base << power: index
    for index, base in enumerate((2, 3, 5, 7, 9, 11, 13, 15))
    for power in range(8)
    if base << power <= MAX_LIFTING
}
"""The 51 lifting sizes Z, each with the set whose shifts it uses."""
LIFTINGS = sorted(LIFTING_SETS)
DIVERGED_SHARE = 0.005
SOFTENINGS, SOFT_LIMIT = (1 / 2, 1 / 6), nr_kernels.MAX_LLR / 2
"""Overconfident LLRs, as when the noise is underestimated, make the 8-bit beliefs saturate and diverge. So a word that
fails with more than `DIVERGED_SHARE` of them at the limit is decoded again, from its LLRs scaled and clipped."""
MAX_ITERATIONS = 100
"""Long blocks need the last 40 to make up for the rounding of 8-bit messages, about 0.01 dB."""


class BaseGraph(NamedTuple):
    layers: int
    information_columns: int
    version_columns: tuple[int, ...]
    """The column of the circular buffer at which each redundancy version starts."""

    @property
    def capacity(self) -> int:
        return self.information_columns * MAX_LIFTING


GRAPHS = {1: BaseGraph(46, 22, (0, 17, 33, 56)), 2: BaseGraph(42, 10, (0, 13, 25, 43))}
INFORMATION_COLUMNS = tuple(graph.information_columns for graph in GRAPHS.values())
"""Of graphs 1 and 2, as kernels can read them."""


@register_jitable
def standard_graph(num_bits: int, rate: float) -> int:
    """The base graph that TS 38.212 gives a transport block."""
    return 2 if num_bits <= 292 or (num_bits <= 3824 and rate <= 0.67) or rate <= 0.25 else 1


@cache
def _edges(graph: int, lifting: int) -> tuple[Array, Array, Array]:
    """Where each layer's edges start, and each edge's column and shift."""
    section = Path(__file__).with_name("nr_graphs.txt").read_text().split("\n\n")[graph]
    table = np.array(section.split()[1:], np.int64).reshape(-1, 10)
    starts = np.searchsorted(table[:, 0], np.arange(GRAPHS[graph].layers + 1))
    return starts, table[:, 1].copy(), table[:, 2 + LIFTING_SETS[lifting]] % lifting


@dataclass(frozen=True)
class NrCodeword:
    """The mother code for `size` information bits. A word is those bits, then parity, with no filler bits."""

    graph: int
    size: int

    def __post_init__(self) -> None:
        if self.graph not in GRAPHS:
            raise InvalidInputError(f"graph must be 1 or 2, not {self.graph}")
        if not 1 <= self.size <= (capacity := GRAPHS[self.graph].capacity):
            raise InvalidInputError(f"size must be 1 to {capacity} on graph {self.graph}, not {self.size}")

    @cached_property
    def lifting(self) -> int:
        # Graph 2 leaves some of its 10 information columns to filler bits when the block is small.
        columns = 22 if self.graph == 1 else (6, 8, 9, 10)[bisect_left((192, 560, 640), self.size)]
        return LIFTINGS[bisect_left(LIFTINGS, self.size / columns)]

    @property
    def length(self) -> int:
        return self.size + GRAPHS[self.graph].layers * self.lifting

    @property
    def punctured(self) -> int:
        """How many of a word's first bits the circular buffer leaves out."""
        return min(2 * self.lifting, self.size)

    def version_start(self, version: int) -> int:
        """How far into the circular buffer redundancy version 0 to 3 starts, not counting filler bits."""
        if version not in range(4):
            raise InvalidInputError(f"version must be 0 to 3, not {version}")
        graph = GRAPHS[self.graph]
        position = (2 + graph.version_columns[version]) * self.lifting
        parity = max(position - graph.information_columns * self.lifting, 0)
        return min(position, self.size) + parity - self.punctured

    def positions(self, count: int, start: int = 0) -> Array:
        """The place in the word of each of `count` bits read from the circular buffer, from `start` on."""
        return self.punctured + np.arange(start, start + count) % (self.length - self.punctured)

    def encode(self, bits: Bits, length: int | None = None) -> Bits:
        """uint8[B, size] → uint8[B, length]: the first `length` bits of each word, or all of it."""
        bits = kernel_input(bits, np.uint8)
        if bits.ndim != 2 or bits.shape[1] != self.size:
            raise InvalidInputError(f"bits must have the shape [words, {self.size}], not {bits.shape}")
        length = min(length or self.length, self.length)
        layers = max(-(-(length - self.size) // self.lifting), CORE_LAYERS)
        words = np.empty((len(bits), self.size + layers * self.lifting), np.uint8)
        nr_kernels.encode(bits, self.lifting, *_edges(self.graph, self.lifting), words)
        return words[:, :length]

    def decode(self, llr: Array, iterations: int = MAX_ITERATIONS, early_stop: bool = True) -> Bits:
        """float32[B, n] → uint8[B, size], from the LLRs of each word's first n bits; 0 marks an unsent bit."""
        llr = kernel_input(llr, np.float32)
        if llr.ndim != 2 or not self.size <= llr.shape[1] <= self.length:
            raise InvalidInputError(f"llr must be [words, {self.size} to {self.length}], not {llr.shape}")
        bits, saturated = self._decode(llr, iterations, early_stop)
        for factor in SOFTENINGS if early_stop else ():
            if not len(rows := np.flatnonzero(saturated > DIVERGED_SHARE)):
                break
            softer = (llr[rows] * np.float32(factor)).clip(-SOFT_LIMIT, SOFT_LIMIT)
            again, saturated[rows] = self._decode(softer, iterations, early_stop)
            converged = saturated[rows] < 0
            bits[rows[converged]] = again[converged]
        return bits

    def _decode(self, llr: Array, iterations: int, early_stop: bool) -> tuple[Bits, Array]:
        bits, saturated = np.empty((len(llr), self.size), np.uint8), np.empty(len(llr), np.float32)
        graph = _edges(self.graph, self.lifting)
        nr_kernels.decode(llr, self.lifting, *graph, iterations, early_stop, bits, saturated)
        return bits, saturated

    def rate_match(self, bits: Bits, count: int, start: int = 0) -> Bits:
        """uint8[B, size] → uint8[B, count]: encode, and read the circular buffer from `start` on."""
        return self.encode(bits, self.punctured + start + count).take(self.positions(count, start), axis=1)

    def recover(self, llr: Array, start: int = 0) -> Array:
        """The inverse of `rate_match`'s reading: float32[B, count] → what `decode` takes. Repeats add up."""
        return unwind(llr, start, self.length - self.punctured, self.punctured, self.size)


def unwind(llr: Array, start: int, period: int, lead: int, least: int) -> Array:
    """Add up float32[B, n] read from `start` on in a circular buffer, after `lead` zeros; at least `least` wide."""
    start %= period
    soft = np.zeros((len(llr), max(lead + min(start + llr.shape[1], period), least)), np.float32)
    done = 0
    while done < llr.shape[1]:
        part = llr[:, done : done + period - start]
        target = soft[:, lead + start : lead + start + part.shape[1]]
        if done:
            target += part
        else:
            target[:] = part
        done, start = done + part.shape[1], 0
    return soft


class NrLdpcCode(Code):
    """Redundancy version 0 at any rate, with no CRC. A block's codewords are all alike, as for `PolarCode`."""

    def __init__(
        self,
        rate: Fraction,
        max_iterations: int = MAX_ITERATIONS,
        early_stop: bool = True,
        graph: int | None = None,
    ) -> None:
        """Without `graph`, a block gets the standard's base graph."""
        if not 0 < rate < 1:
            raise InvalidInputError(f"rate must lie between 0 and 1, not {rate}")
        self.name = f"nr-ldpc-{rate}"
        self.rate = float(rate)
        self.capacity = GRAPHS[graph or standard_graph(GRAPHS[1].capacity, self.rate)].capacity
        self.max_iterations = max_iterations
        self.early_stop = early_stop
        self._ratio = rate
        self._graph = graph

    def coded_length(self, num_bits: int) -> int:
        count = self.num_codewords(num_bits)
        return count * math.ceil(-(-int(num_bits) // count) / self._ratio)

    def _codeword(self, num_bits: int, count: int) -> NrCodeword:
        return NrCodeword(self._graph or standard_graph(num_bits, self.rate), -(-num_bits // count))

    def _encode(self, bits: Bits, count: int) -> Bits:
        codeword, length = self._codeword(bits.shape[1], count), self.coded_length(bits.shape[1])
        coded = codeword.rate_match(split(bits, count, codeword.size), length // count)
        return coded.reshape(len(bits), length)

    def _decode(self, llr: Array, num_bits: int, count: int) -> Bits:
        codeword = self._codeword(num_bits, count)
        soft = codeword.recover(llr.reshape(-1, llr.shape[1] // count))
        bits = codeword.decode(soft, self.max_iterations, self.early_stop)
        return np.ascontiguousarray(bits.reshape(len(llr), count * codeword.size)[:, :num_bits])
