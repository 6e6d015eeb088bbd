"""Interference: noise that is not white across the subcarriers, or not steady from symbol to symbol.

Nothing here assumes a kind of interferer. Each estimate starts from "white and steady", and leaves that only where
the measurements reject it at a stated false-alarm rate, so a clean channel pays nothing.
"""

from functools import lru_cache

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import betainccinv, gammainccinv

from semlink.core.arrays import Array
from semlink.phy.batches import TINY
from semlink.phy.ofdm import Ofdm

FALSE_ALARM_RATE = 1e-4
"""The share of measurements of white, steady noise in which a test finds interference."""
WINDOWS = (1, 3, 9, 27)
"""Interference too weak to show on one subcarrier is sought over so many neighbours."""
FLOOR_QUANTILE = 0.25
"""The noise floor is read here, so that interference may cover most of the band or of the time."""
LEAST_EXCESS = 0.03
"""Interference that adds less than this share to the noise is ignored."""
AVOIDED_EXCESS, MAX_AVOIDED_SHARE = 2.0, 0.6
"""Estimation leaves out subcarriers whose interference is this many times the floor, up to this share of them."""
MIN_BLOCKS = 4
"""A shorter burst has no typical symbol to compare the others with."""


@lru_cache(maxsize=256)
def _outlier_level(count: int, num_values: int) -> float:
    """What the largest of `num_values` means of `count` exponential values passes by chance, over the mean of all."""
    return num_values * float(betainccinv(count, count * (num_values - 1), FALSE_ALARM_RATE / num_values))


def has_outlier(powers: Array, count: int) -> Array:
    """bool [batch]: whether one of an item's [batch, n] noise powers, each a mean of `count`, stands out."""
    return powers.max(axis=1) > _outlier_level(count, powers.shape[1]) * powers.mean(axis=1) + TINY


def noise_floor(powers: Array, count: int) -> float:
    """The level of the white part of [n] noise powers, each a mean of `count` exponential values."""
    floor = np.quantile(powers, FLOOR_QUANTILE) * count / gammainccinv(count, 1 - FLOOR_QUANTILE)
    quiet = powers[powers <= floor * gammainccinv(count, 0.01) / count]
    return float(quiet.mean() + TINY)


def excess_by_subcarrier(powers: Array, count: int, ofdm: Ofdm) -> Array:
    """The interference on each subcarrier, from its noise power [size], a mean of `count`. All zeros if none shows."""
    ascending = ofdm.used[np.argsort(ofdm.frequencies[ofdm.used])]
    left, found = powers[ascending].astype(float), np.zeros(len(ascending))
    floor = noise_floor(left, count)
    unsure = 1 + 2 / np.sqrt(count * len(left))  # the floor's own error
    for width in (width for width in WINDOWS if width == 1 or 4 * width < len(left)):
        limit = floor * unsure * gammainccinv(count * width, FALSE_ALARM_RATE / len(left)) / (count * width)
        level = uniform_filter1d(left, width, mode="wrap" if ofdm.is_full else "reflect")
        found = np.where((found == 0) & (level > limit), level - floor, found)
        left = np.minimum(left, limit) if width == 1 else left  # or a tone would smear over the wider windows
    excess = np.zeros(ofdm.size, np.float32)
    excess[ascending] = found * (found.mean() > LEAST_EXCESS * floor)
    return excess


def spoiled_subcarriers(excess: Array, floor: float, ofdm: Ofdm) -> tuple[int, ...]:
    """Those that estimation does better without. The cleanest pilot always stays, and a quarter of the pilots."""
    limit = max(AVOIDED_EXCESS * floor, np.quantile(excess[ofdm.used], 1 - MAX_AVOIDED_SHARE))
    spoiled = excess > limit
    spoiled[ofdm.pilots[np.argsort(excess[ofdm.pilots], kind="stable")[: -(-len(ofdm.pilots) // 4)]]] = False
    return tuple(np.flatnonzero(spoiled).tolist())


def spoiled_blocks(errors: Array, count: int) -> Array:
    """bool [batch, blocks]: where the pilots' squared error, a mean of `count`, is far larger than is typical."""
    blocks = errors.shape[1]
    if blocks <= MIN_BLOCKS:
        return np.zeros(errors.shape, bool)
    typical = np.partition(errors, blocks // 3, axis=1)[:, blocks // 3, None]
    return errors > _spoiled_level(count, blocks) * typical + TINY


@lru_cache(maxsize=256)
def _spoiled_level(count: int, blocks: int) -> float:
    """Over the lower third of the errors, with room for that quantile's own error."""
    level = gammainccinv(count, FALSE_ALARM_RATE / blocks) / gammainccinv(count, 2 / 3)
    return float(level * (1 + 4 / np.sqrt(count * blocks)))


def bridged(pilots: Array, spoiled: Array) -> Array:
    """[..., blocks, pilots], with straight lines in time in place of the `spoiled` blocks."""
    clean, times = np.flatnonzero(~spoiled), np.arange(len(spoiled))
    position = np.interp(times, clean, np.arange(len(clean)))
    before = position.astype(int)
    share = (position - before).astype(np.float32)[:, None]
    after = np.minimum(before + 1, len(clean) - 1)
    return pilots[..., clean[before], :] * (1 - share) + pilots[..., clean[after], :] * share


def excess_by_block(errors: Array, spoiled: Array, count: int) -> Array:
    """The interference in each block, from its pilots' mean squared error [blocks], a mean of `count`.

    A pulse covers part of the block on either side of it too, so less evidence suffices there.
    """
    floor = float(errors[~spoiled].mean())
    near = np.convolve(spoiled, [1, 1, 1], "same") > 0
    shows = spoiled | (errors > floor * gammainccinv(count, np.where(near, 0.1, 0.002)) / count)
    # Too little noise costs a decoder more than too much, so the estimate leans up by about its own error.
    return (shows * np.maximum(errors * (1 + 1 / count) - floor, 0)).astype(np.float32)
