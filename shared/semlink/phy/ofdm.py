"""OFDM with a unitary FFT: the numerology, the known symbols, and the order in which slots fill."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.fft

from semlink.arrays import Array
from semlink.phy.qam import MODULATIONS
from semlink.phy.scrambling import pseudo_random_bits

NUM_SUBCARRIERS = 272
CYCLIC_PREFIX = 72
SYMBOL_SAMPLES = NUM_SUBCARRIERS + CYCLIC_PREFIX


def _known_symbol(name: str) -> Array:
    return MODULATIONS["qpsk"].modulate(pseudo_random_bits(2 * NUM_SUBCARRIERS, name).copy())


PREAMBLE = _known_symbol("preamble")
PILOTS = _known_symbol("pilots")
"""The sounding symbol. A data symbol carries these values on its pilot subcarriers."""


@dataclass(frozen=True)
class Comb:
    """Pilots spread evenly over the band, and data on every other subcarrier."""

    num_pilots: int

    @cached_property
    def pilots(self) -> Array:
        return np.arange(self.num_pilots) * NUM_SUBCARRIERS // self.num_pilots

    @cached_property
    def data(self) -> Array:
        return np.setdiff1d(np.arange(NUM_SUBCARRIERS), self.pilots)


def to_samples(grid: Array) -> Array:
    """[..., symbols, 272] subcarrier values to [..., symbols · 344] samples, with cyclic prefixes."""
    body = scipy.fft.ifft(grid, norm="ortho")
    return np.concatenate([body[..., -CYCLIC_PREFIX:], body], axis=-1).reshape(*grid.shape[:-2], -1)


def to_grid(samples: Array) -> Array:
    """The inverse of `to_samples`."""
    symbols = samples.reshape(*samples.shape[:-1], -1, SYMBOL_SAMPLES)
    return scipy.fft.fft(symbols[..., CYCLIC_PREFIX:], norm="ortho")


def slots_to_rows(slots: Array, width: int, depth: int) -> Array:
    """[batch, n] slots to [batch, symbols, width] rows, padded with empty slots.

    Slots fill the first column of `depth` rows, then the second, and so on; then the next `depth` rows.
    """
    batch, count = slots.shape
    blocks = -(-count // (width * depth))
    padded = np.zeros((batch, blocks * width * depth), slots.dtype)
    padded[:, :count] = slots
    return padded.reshape(batch, blocks, width, depth).swapaxes(2, 3).reshape(batch, -1, width)


def rows_to_slots(rows: Array, depth: int) -> Array:
    """The inverse of `slots_to_rows`, empty slots included."""
    batch, _, width = rows.shape
    return rows.reshape(batch, -1, depth, width).swapaxes(2, 3).reshape(batch, -1)
