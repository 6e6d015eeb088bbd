"""Channel sounding: rx estimates the CFO, the paths and the noise from known symbols."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import scipy.fft

from semlink.core.arrays import Array, pack
from semlink.phy import antennas, paths, sync
from semlink.phy.blanking import Pulses
from semlink.phy.faint_paths import with_soft_tap_powers
from semlink.phy.ofdm import Ofdm
from semlink.phy.paths import Statistics
from semlink.phy.scrambling import pseudo_random_bits
from semlink.radio.config import RadioConfig

AGEING_SYMBOLS = 16
"""A report from one sounding allows for a moving channel's change over this many OFDM symbols."""
MAX_CFO_STEPS = 8
SETTLED_CFO = 0.3
"""The CFO's estimate is final once a Gauss-Newton step is less than this many of its standard deviations."""
SOUNDING_BLOCKS = 2
DB_PER_NEPER = 10 / np.log(10)
"""A small relative error in a power, in dB."""


@dataclass(frozen=True)
class Interference:
    """What rx knows of one transmission's interference. Powers are on the scale of one measurement's variance."""

    excess: Array
    """What persists on each subcarrier, once the CFO is removed: [size]."""
    floor: float
    """The white noise beneath it."""
    pulses: Pulses | None = None

    @classmethod
    def absent(cls, heard: "Sounding") -> "Interference":
        """For a batch of one."""
        return cls(np.zeros(heard.measured.shape[-1], np.float32), float(heard.statistics.noise[0]))


@dataclass(frozen=True)
class Sounding:
    """The measurements of a batch's known symbols."""

    measured: Array
    """The LS estimate, with the CFO removed: [batch, rx, tx, blocks, size]."""
    statistics: Statistics
    offset: sync.Offset
    """The CFO."""
    count: Array
    """How many single measurements of each subcarrier the blocks' mean is worth: [batch]."""

    @cached_property
    def mean(self) -> Array:
        """Of the blocks: [batch, rx, tx, size]."""
        return self.measured.mean(axis=3)

    def of(self, items: Array) -> "Sounding":
        offset = sync.Offset(self.offset.spacings[items], self.offset.variance[items])
        return Sounding(self.measured[items], self.statistics.of(items), offset, self.count[items])

    def each(self) -> list["Sounding"]:
        """Its items, as batches of one."""
        return [self.of(np.array([item])) for item in range(len(self.count))]


@lru_cache(maxsize=8)
def known_symbols(ofdm: Ofdm) -> Array:
    """The sounding's two blocks: [2, size]."""
    known = np.stack([ofdm.preamble, ofdm.pilot_symbol])
    known.flags.writeable = False
    return known


def thinned(link: RadioConfig, num_sounded: int | None) -> RadioConfig:
    """The link as a sounding of only so many subcarriers sees it."""
    ofdm = link.ofdm
    return (
        link.avoiding(_unsounded(ofdm, num_sounded)) if num_sounded and num_sounded < len(ofdm.used) else link
    )


@lru_cache(maxsize=64)
def _unsounded(ofdm: Ofdm, num_sounded: int) -> tuple[int, ...]:
    """Each equal part of the band has one that is sounded. It lies anywhere in it, so that no two delays alias."""
    ascending = ofdm.used[np.argsort(ofdm.frequencies[ofdm.used])]
    edges = np.arange(num_sounded + 1) * len(ascending) // num_sounded
    draws = np.frombuffer(pack(pseudo_random_bits(16 * num_sounded, "thin sounding")), ">u2")
    return tuple(np.delete(ascending, edges[:-1] + draws % np.diff(edges)).tolist())


def sounding_samples(link: RadioConfig) -> Array:
    """The preamble and one all-pilot symbol, from each antenna: [tx, n]."""
    return _sounding_samples(link.ofdm, link.num_tx)


@lru_cache(maxsize=8)
def _sounding_samples(ofdm: Ofdm, num_tx: int) -> Array:
    samples = ofdm.to_samples(spread(known_symbols(ofdm), num_tx))
    samples.flags.writeable = False
    return samples


def spread(known: Array, num_tx: int) -> Array:
    """[blocks, size] known values as the antennas send them: [tx, symbols, size]."""
    return np.concatenate([antennas.spread_known(values, num_tx) for values in known], axis=1)


def expected_grid(response: Array, known: Array, num_tx: int) -> Array:
    """[batch, rx, symbols, size]: what a response [batch, rx, tx, size] makes of the `known` [blocks, size]."""
    return (response[:, :, :, None] * (spread(known, num_tx) * np.float32(num_tx**0.5))).sum(axis=2)


def on_used(values: Array, ofdm: Ofdm) -> Array:
    """[..., size] values on the used subcarriers alone. On a full band that is no copy."""
    return values if ofdm.is_full else values.take(ofdm.used, axis=-1)


def measure(samples: Array, known: Array, link: RadioConfig, notched: bool = False) -> Sounding:
    """Measure [batch, rx, n] samples of the `known` [blocks, size] symbols, and estimate their CFO.

    With `notched`, the subcarriers that the link avoids hold interference, and not even the CFO is read from them.
    """
    ofdm, num_tx, batch = link.ofdm, link.num_tx, len(samples)
    values = known.repeat(link.block_symbols, axis=0)
    spacings = sync.search_offset(samples, values, num_tx, ofdm) if link.synchronises else np.zeros(batch)
    measured = np.empty((batch, link.num_rx, num_tx, *known.shape), np.complex64)
    noise, tap_powers = np.empty(batch, np.float32), np.empty((batch, ofdm.size), np.float32)
    variance, unsettled, count = np.zeros(batch), np.arange(batch), np.full(batch, len(known), np.float32)
    for steps_left in reversed(range(MAX_CFO_STEPS)):
        grid = sync.to_grid(samples[unsettled], spacings[unsettled], ofdm)
        measured[unsettled] = latest = antennas.despread_known(grid, values, num_tx)
        mean = latest.mean(axis=3)
        found = paths.find_paths(mean, count[unsettled], ofdm)
        if ofdm.avoided and not notched:  # a thin sounding
            found = with_soft_tap_powers(mean, count[unsettled], found, ofdm)
        noise[unsettled], tap_powers[unsettled] = found.noise, found.tap_powers
        if not link.synchronises:
            break
        response = scipy.fft.fft(paths.fit_taps(mean, count[unsettled], found, ofdm)[0])
        model = expected_grid(response, known, num_tx)
        grid = grid * ofdm.occupied if notched else grid
        step = sync.offset_within(grid, model, found.noise * num_tx, link.block_symbols, ofdm)
        variance[unsettled] = step.variance
        moves = step.spacings**2 > SETTLED_CFO**2 * step.variance
        unsettled = unsettled[moves]
        if not (len(unsettled) and steps_left):
            break
        spacings[unsettled] += step.spacings[moves]
    return Sounding(measured, Statistics(noise, tap_powers), sync.Offset(spacings, variance), count)
