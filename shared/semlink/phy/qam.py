"""Gray QAM as in IEEE 802.11, at unit mean energy. A symbol's first bits choose I, and the rest choose Q."""

from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np
from scipy.special import ndtr, ndtri

from semlink.core.arrays import Array, Bits

MAX_LLR = 60.0
SNR_GRID_DB = np.arange(-60, 60.1, 0.25)
"""Where error rates and information are tabulated."""


@dataclass(frozen=True)
class Modulation:
    name: str
    bits: int
    """Bits a symbol."""

    @property
    def axes(self) -> int:
        return min(self.bits, 2)

    @property
    def axis_bits(self) -> int:
        return self.bits // self.axes

    @property
    def unit(self) -> float:
        """Half the distance between neighbouring points."""
        return (self.axes * (4**self.axis_bits - 1) / 3) ** -0.5

    @cached_property
    def _levels(self) -> Array:
        """One axis's amplitudes, ascending."""
        count = 1 << self.axis_bits
        return (2 * np.arange(count) - count + 1) * self.unit

    @cached_property
    def _labels(self) -> Array:
        """The bits of each of `_levels`: [levels, axis_bits]."""
        rank = np.arange(1 << self.axis_bits)
        return ((rank ^ rank >> 1)[:, None] >> np.arange(self.axis_bits - 1, -1, -1)) & 1

    @cached_property
    def points(self) -> Array:
        """The constellation, indexed by a symbol's bits read as an integer."""
        rank = np.arange(1 << self.axis_bits)
        axis = self._levels[np.argsort(rank ^ rank >> 1)]
        return (axis if self.axes == 1 else (axis[:, None] + 1j * axis).ravel()).astype(np.complex64)

    def num_symbols(self, num_bits: int) -> int:
        return -(-num_bits // self.bits)

    def modulate(self, bits: Bits) -> Array:
        """[n] bits to complex64 symbols. Zeros pad the last symbol."""
        return _map(np.packbits(bits), self.num_symbols(len(bits)), self.points, self.bits)

    def demap(self, symbols: Array, snr: Array) -> Array:
        """Max-log LLRs, float32 [n · bits], of [n] unbiased symbols whose noise has variance 1/snr."""
        if len(symbols) != len(snr):
            raise ValueError(f"there are {len(symbols)} symbols and {len(snr)} SNRs")
        pairs = np.ascontiguousarray(symbols, np.complex64).view(np.float32)
        return _demap(pairs, np.ascontiguousarray(snr, np.float32), self.axes, self.axis_bits, self.unit)

    def error_rates(self, snr_db: Array) -> Array:
        """The chance that a hard decision is wrong, for each bit of a symbol: [..., bits]."""
        return self._error_table.take(_grid_index(snr_db), axis=0)

    def information(self, snr_db: Array) -> Array:
        """The mutual information between each bit of a symbol and its LLR: [..., bits]."""
        return self._information_table.take(_grid_index(snr_db), axis=0)

    def equivalent_snr(self, snr_db: Array) -> Array:
        """The linear SNR at which BPSK errs as often as each bit of a symbol: [..., bits]."""
        return self._equivalent_table.take(_grid_index(snr_db), axis=0)

    @cached_property
    def _equivalent_table(self) -> Array:
        return ndtri(np.maximum(self._error_table, 1e-12)) ** 2 / 2

    @cached_property
    def _error_table(self) -> Array:
        edges = np.concatenate([[-np.inf], self._levels[1:] - self.unit, [np.inf]])
        below = ndtr((edges - self._levels[:, None]) / _axis_deviation()[:, None, None])
        differs = self._labels[:, None] != self._labels
        rates = np.einsum("gsd,sdb->gb", np.diff(below), differs) / len(self._levels)
        return np.tile(rates, self.axes)

    @cached_property
    def _information_table(self) -> Array:
        nodes, weights = np.polynomial.hermite_e.hermegauss(24)
        agrees = (self._labels[:, None] == self._labels).astype(float).transpose(0, 2, 1)
        table = []
        for deviations in np.array_split(_axis_deviation(), self.bits**2):  # 1024-QAM at once takes 300 MB
            gaps = (self._levels[:, None] - self._levels) / deviations[:, None, None]
            squares = np.minimum((gaps[..., None] + nodes) ** 2, 1000)  # [grid, sent, candidate, node]
            posterior = np.exp(-0.5 * squares)
            posterior /= posterior.sum(axis=2, keepdims=True)
            table.append(1 + (np.log2(agrees @ posterior) @ weights).mean(axis=1) / weights.sum())
        return np.tile(np.clip(np.concatenate(table), 0, 1), self.axes)


MODULATIONS = {
    name: Modulation(name, bits)
    for name, bits in (("bpsk", 1), ("qpsk", 2), ("16qam", 4), ("64qam", 6), ("256qam", 8), ("1024qam", 10))
}
BPSK = MODULATIONS["bpsk"]


def _axis_deviation() -> Array:
    return np.sqrt(10 ** (-SNR_GRID_DB / 10) / 2)


def _grid_index(snr_db: Array) -> Array:
    index = np.rint((np.asarray(snr_db) - SNR_GRID_DB[0]) * 4).astype(np.intp)
    return np.minimum(np.maximum(index, 0), len(SNR_GRID_DB) - 1)


@numba.njit(cache=True, nogil=True)
def _map(packed: Array, count: int, points: Array, width: int) -> Array:
    """The first `count` symbols of bytes that zeros follow."""
    symbols, padded = np.empty(count, np.complex64), np.zeros(len(packed) + 4, np.uint8)
    for i in range(len(packed)):
        padded[i] = packed[i]
    for i in range(count):
        byte, bit = np.uint64(i * width >> 3), i * width & 7
        window = padded[byte] << 16 | padded[byte + np.uint64(1)] << 8 | padded[byte + np.uint64(2)]
        symbols[i] = points[np.uint64(window >> (24 - width - bit) & (1 << width) - 1)]
    return symbols


@numba.njit(cache=True, nogil=True, fastmath=True)
def _demap(pairs: Array, snr: Array, axes: int, axis_bits: int, unit: float) -> Array:
    """Each branch makes the number of bits a constant, so that the compiler can vectorise over the values.

    The vectors and their scalar tail round differently, so demap one item at a time, and never a batch in one call.
    """
    values, gains = pairs[: 2 * len(snr)], snr
    if axes == 1:
        values = values[::2].copy()
    else:
        gains = np.empty(len(values), np.float32)
        for i in range(len(snr)):
            gains[2 * i] = gains[2 * i + 1] = snr[i]
    llr = np.empty(len(values) * axis_bits, np.float32)
    if axis_bits == 1:
        _fold(values, gains, 1, unit, llr)
    elif axis_bits == 2:
        _fold(values, gains, 2, unit, llr)
    elif axis_bits == 3:
        _fold(values, gains, 3, unit, llr)
    elif axis_bits == 4:
        _fold(values, gains, 4, unit, llr)
    else:
        _fold(values, gains, 5, unit, llr)
    return llr


@numba.njit(inline="always")
def _fold(values: Array, snr: Array, axis_bits: int, unit: float, llr: Array) -> None:
    """A Gray axis folds: each bit is the sign of the axis folded about the previous bit's boundary."""
    one, two, limit = np.float32(1), np.float32(2), np.float32(MAX_LLR)
    for i in range(len(values)):
        x = values[i] * np.float32(1 / unit)
        for bit in range(axis_bits):
            half, size = np.float32(1 << (axis_bits - bit - 1)), abs(x)
            nearest = min(two * np.floor(size / two) + one, two * half - one)
            margin = min((nearest + one) * (two * size + one - nearest) * np.float32(unit**2) * snr[i], limit)
            llr[i * axis_bits + bit] = -margin if x > 0 else margin
            x = half - size
