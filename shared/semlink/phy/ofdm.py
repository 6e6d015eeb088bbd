"""OFDM with a unitary FFT: the numerology, the known symbols, and the order in which slots fill."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.fft

from semlink.core.arrays import Array
from semlink.phy.qam import MODULATIONS
from semlink.phy.scrambling import pseudo_random_bits


@dataclass(frozen=True)
class Ofdm:
    """A numerology. Subcarriers are numbered as the FFT's bins: DC first, and the negative frequencies last."""

    size: int
    prefix: int
    num_pilots: int
    guards: tuple[int, int] = (0, 0)
    """The empty subcarriers at the band's lower and upper edge."""
    dc_null: bool = False
    pilot_frequencies: tuple[int, ...] = ()
    """In subcarrier spacings from DC. Without them, pilots are spread evenly."""
    avoided: tuple[int, ...] = ()
    """Subcarriers, pilots among them, that are treated as empty: rx's view of a band that is partly unknown."""

    @property
    def symbol_samples(self) -> int:
        return self.size + self.prefix

    @cached_property
    def frequencies(self) -> Array:
        """Of every subcarrier, in spacings from DC."""
        return (np.arange(self.size) + self.size // 2) % self.size - self.size // 2

    @cached_property
    def occupied(self) -> Array:
        """Whether each subcarrier is used: bool [size]."""
        frequencies, (lower, upper) = self.frequencies, self.guards
        inside = (frequencies >= frequencies.min() + lower) & (frequencies <= frequencies.max() - upper)
        inside[list(self.avoided)] = False
        return inside & (frequencies != 0) if self.dc_null else inside

    @cached_property
    def used(self) -> Array:
        return np.flatnonzero(self.occupied)

    @property
    def is_full(self) -> bool:
        return len(self.used) == self.size

    @cached_property
    def pilots(self) -> Array:
        """A full band has its first on DC. Between guards, each lies in the middle of its share of the band."""
        if self.avoided:
            return np.setdiff1d(replace(self, avoided=()).pilots, self.avoided)
        if self.pilot_frequencies:
            return np.sort(np.array(self.pilot_frequencies) % self.size)
        if self.is_full:
            return np.arange(self.num_pilots) * self.size // self.num_pilots
        ascending = np.sort(self.frequencies[self.used])
        places = (2 * np.arange(self.num_pilots) + 1) * len(ascending) // (2 * self.num_pilots)
        return np.sort(ascending[places] % self.size)

    @cached_property
    def has_comb_pilots(self) -> bool:
        """The band is full, and its pilots are the same whole number of subcarriers apart, from DC on."""
        count = len(self.pilots)
        return self.is_full and np.array_equal(self.pilots * count, np.arange(count) * self.size)

    @cached_property
    def inner_pilots(self) -> Array:
        """Which pilots are not at half the sample rate, where a clock offset aliases a tone: bool [pilots]."""
        return 2 * np.abs(self.frequencies[self.pilots]) < self.size

    @cached_property
    def data(self) -> Array:
        return np.setdiff1d(self.used, self.pilots)

    @cached_property
    def preamble(self) -> Array:
        """The QPSK symbol that starts each burst: [size]."""
        return self._known_symbol("preamble")

    @cached_property
    def pilot_symbol(self) -> Array:
        """The sounding's second symbol. A data symbol carries these values on its pilot subcarriers."""
        return self._known_symbol("pilots")

    def _known_symbol(self, name: str) -> Array:
        return MODULATIONS["qpsk"].modulate(pseudo_random_bits(2 * self.size, name).copy()) * self.occupied

    def to_samples(self, grid: Array) -> Array:
        """[..., symbols, size] subcarrier values to [..., samples], with cyclic prefixes."""
        body = scipy.fft.ifft(grid, norm="ortho")
        prefixes = body[..., self.size - self.prefix :]
        return np.concatenate([prefixes, body], axis=-1).reshape(*grid.shape[:-2], -1)

    def windows(self, samples: Array) -> Array:
        """[..., samples] to the [..., symbols, size] that the FFT takes. A part of a symbol at the end is left."""
        whole = samples[..., : samples.shape[-1] // self.symbol_samples * self.symbol_samples]
        return whole.reshape(*samples.shape[:-1], -1, self.symbol_samples)[..., self.prefix :]

    def to_grid(self, samples: Array) -> Array:
        """The inverse of `to_samples`."""
        return scipy.fft.fft(self.windows(samples), norm="ortho")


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


def at_depth(slots: Array, width: int, depth: int, new_depth: int, num_streams: int = 1) -> Array:
    """One burst's [n] slots, in the order that puts each on the same subcarrier and symbol at another depth."""
    rows = slots_to_rows(slots.reshape(-1, num_streams).T, width, depth)
    return rows_to_slots(np.pad(rows, [(0, 0), (0, -rows.shape[1] % new_depth), (0, 0)]), new_depth).T.ravel()
