"""Paths too faint to detect one by one. Each delay then counts by the chance that it holds a path.

A tap is a path with the prior chance p(d), and is then complex Gaussian with s times the power of its noise. If it
measures z times that power, its odds are p/(1 − p) · exp(z·s/(1 + s))/(1 + s), and its mean is the measurement
times its chance times s/(1 + s).
"""

from functools import lru_cache

import numpy as np
import scipy.fft
from scipy.special import expit, logit

from semlink.core.arrays import Array
from semlink.phy.batches import TINY, antenna_mean, power
from semlink.phy.ofdm import Ofdm
from semlink.phy.paths import Statistics, expected_delays

FAINT = 40.0
"""A channel is faint if its strongest tap has less than this many times the power of its noise."""
FIRST_CHANCE, HALVING_DELAY = 0.4, 6.0
"""p(d) = the first / (1 + d / the second)²: echoes come soon after the first path more often than late."""
STRENGTH, LEAST_STRENGTH = 0.4, 2.0
"""s, as a share of the strongest tap's, and its least value."""
LEAST_GAIN = 0.03
"""A tap that would be scaled by less is left out."""


def with_soft_tap_powers(measured: Array, count: Array, found: Statistics, ofdm: Ofdm) -> Statistics:
    """`found`, but for each faint channel with the tap powers under which an LMMSE fit gives those means."""
    used, pairs = len(ofdm.used), measured.shape[1] * measured.shape[2]
    floor = (found.noise / (count * used))[:, None] + TINY
    levels = antenna_mean(power(scipy.fft.ifft(measured))) * np.float32(ofdm.size / used) ** 2 / floor
    strongest = (levels * expected_delays(ofdm)).max(axis=1, keepdims=True)
    strength = np.maximum(STRENGTH * np.minimum(strongest, FAINT), LEAST_STRENGTH)
    evidence = pairs * (levels * strength / (1 + strength) - np.log1p(strength))
    gains = expit(_prior_log_odds(ofdm) + evidence) * np.maximum(
        strength / (1 + strength), 1 - 1 / (levels + TINY)
    )
    gains *= gains >= np.minimum(LEAST_GAIN, gains.max(axis=1, keepdims=True))
    soft = floor * gains / np.maximum(1 - gains, 1 / FAINT)
    return Statistics(found.noise, np.where(strongest < FAINT, soft, found.tap_powers).astype(np.float32))


@lru_cache(maxsize=16)
def _prior_log_odds(ofdm: Ofdm) -> Array:
    """An early delay, which wraps round to the end, is as unlikely as the latest."""
    delays = np.minimum(np.arange(ofdm.size), ofdm.prefix + HALVING_DELAY)
    return np.where(expected_delays(ofdm), logit(FIRST_CHANCE / (1 + delays / HALVING_DELAY) ** 2), -np.inf)
