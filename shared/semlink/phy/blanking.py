"""Pulse blanking: samples that a pulse of interference hits are weighed down before the FFT would spread it.

A sample is either clean or hit, and the two states form a Markov chain. rx learns the chain while it listens to
silence. In a burst, the forward-backward algorithm gives each sample's chance of being hit, and so its Wiener weight.
"""

from typing import NamedTuple

import numba
import numpy as np
from scipy.ndimage import median_filter
from scipy.special import gammainccinv

from semlink.core.arrays import Array
from semlink.phy.batches import TINY, power
from semlink.phy.interference import FLOOR_QUANTILE
from semlink.phy.ofdm import Ofdm

LEAST_KURTOSIS, KURTOSIS_DEVIATIONS = 0.1, 6.0
"""Gaussian noise has E|n|⁴ / (E|n|²)² = 2, ± 2/√samples. Pulses raise it, and must do so by both of these."""
FITTING_ROUNDS = 6
LEAST_PULSE_POWER = 1.5
"""Over that of the signal and the noise. A weaker pulse cannot be told from the signal's own peaks."""
LEVEL_SYMBOLS = 5
"""The signal's level is followed over so many symbols."""


class Pulses(NamedTuple):
    share: float
    """Of the samples."""
    power: float
    """What a pulse adds to a sample."""
    length: float
    """The mean, in samples."""


def is_impulsive(silence: Array) -> Array:
    """bool [batch], for [batch, rx, n] samples without a signal."""
    powers = power(silence).reshape(len(silence), -1).astype(float)
    kurtosis = (powers**2).mean(axis=1) / (powers.mean(axis=1) ** 2 + TINY) - 2
    return kurtosis > LEAST_KURTOSIS + KURTOSIS_DEVIATIONS * 2 / np.sqrt(powers.shape[1])


def find_pulses(silence: Array) -> Pulses:
    """Fit the chain to [rx, n] samples without a signal, by expectation-maximisation."""
    powers = power(silence).mean(axis=0, dtype=float)
    floor = max(float(np.median(powers)), 1e-6 * powers.mean()) + TINY
    pulses = Pulses(0.1, float((powers**2).sum() / (powers.sum() + TINY)), 10.0)
    for _ in range(FITTING_ROUNDS):
        hit, count = _hit_chances(powers, np.full(len(powers), floor), len(silence), *pulses)
        total = hit.sum() + TINY
        floor = max(float(powers @ (1 - hit) / (len(hit) - total + 1)), 1e-6 * powers.mean()) + TINY
        share = min(max(total / len(hit), 1 / len(hit)), 0.9)
        added = max(powers @ hit / total - floor, floor)
        pulses = Pulses(float(share), float(added), float(max(total / max(count, 1), 1)))
    return pulses


def blanked(samples: Array, pulses: Pulses, ofdm: Ofdm) -> Array:
    """[rx, n] samples with their weights, which have a mean of 1 over each symbol's FFT window."""
    count = samples.shape[1] // ofdm.symbol_samples * ofdm.symbol_samples
    powers = power(samples[:, :count]).mean(axis=0, dtype=float)
    quantile = gammainccinv(len(samples), 1 - FLOOR_QUANTILE) / len(samples)  # of a clean power of mean 1
    levels = np.quantile(powers.reshape(-1, ofdm.symbol_samples), FLOOR_QUANTILE, axis=1) / quantile + TINY
    levels = np.minimum(median_filter(levels, LEVEL_SYMBOLS, mode="nearest"), 2 * np.median(levels))
    if pulses.power < LEAST_PULSE_POWER * np.median(levels):
        return samples
    level = levels.repeat(ofdm.symbol_samples)
    hit = _hit_chances(powers, level, len(samples), *pulses)[0]
    weights = (1 - hit * pulses.power / (level + pulses.power)).reshape(-1, ofdm.symbol_samples)
    weights /= weights[:, ofdm.prefix :].mean(axis=1, keepdims=True) + TINY
    result = samples.copy()
    result[:, :count] *= weights.ravel().astype(np.float32)
    return result


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _hit_chances(
    powers: Array, level: Array, antennas: int, share: float, pulse: float, length: float
) -> tuple[Array, float]:
    """Each sample's chance of being hit, and the expected number of pulses, where clean ones have this `level`."""
    ends = min(1 / length, 1 - share)
    begins = ends * share / (1 - share)
    odds, forward, chance = np.empty(len(powers)), np.empty(len(powers)), share
    for n in range(len(powers)):
        raised = level[n] + pulse
        exponent = antennas * (powers[n] * (1 / level[n] - 1 / raised) + np.log(level[n] / raised))
        odds[n] = np.exp(min(max(exponent, -30.0), 30.0))
        forward[n] = chance * odds[n] / (chance * odds[n] + 1 - chance)
        chance = forward[n] * (1 - ends) + (1 - forward[n]) * begins
    hit, count = forward.copy(), 0.0
    for n in range(len(powers) - 2, -1, -1):
        predicted = forward[n] * (1 - ends) + (1 - forward[n]) * begins
        if_hit, if_clean = hit[n + 1] / predicted, (1 - hit[n + 1]) / (1 - predicted)
        hit[n] = min(forward[n] * ((1 - ends) * if_hit + ends * if_clean), 1.0)
        count += (1 - forward[n]) * begins * if_hit
    return hit, count + hit[0]
