"""The channel's paths: at which delays they lie, and their LMMSE fit to measurements of the subcarriers.

A measurement is least squares, [batch, rx, tx, size], and zero on empty subcarriers. A tap is the amplitude at a
whole delay, so a response is the plain FFT of its taps.
"""

from dataclasses import dataclass
from functools import lru_cache

import numba
import numpy as np
import scipy.fft
from scipy.special import gammainccinv

from semlink.core.arrays import Array, groups
from semlink.phy.batches import TINY, antenna_mean, chance_level, item_mean, per_item, power
from semlink.phy.kernel_inputs import kernel_input
from semlink.phy.ofdm import Ofdm

MAX_SNR = 1e7
EARLY_DELAYS = 8
"""Paths are expected from this many samples before the first to as many past the prefix."""
EXPECTED_FALSE_PATHS = 0.04
"""How many of the expected delays noise alone makes a path of. Among the others it is a tenth as many."""
CLUSTER_DELAYS = 13
CLUSTER_CAP, CLUSTER_LEVEL = 4.0, 2.1
"""Where neighbouring taps average this many times their noise, each counted up to the cap, all are paths.

Noise alone averages 1 ± 0.26, and three strong paths among it 1.7.
"""
WEAKEST_PATH = 0.5
"""The least power of a path in a cluster, in units of a tap's noise."""
MIN_NOVELTY = 1e-6
"""Between guards, a delay is not taken if those before it leave less than this share of its response."""


@dataclass(frozen=True)
class Statistics:
    noise: Array
    """The variance of one measurement, with any interference: [batch]."""
    tap_powers: Array
    """The power at each delay, and zero where there is no path: [batch, size]."""

    def of(self, items: Array) -> "Statistics":
        return Statistics(self.noise[items], self.tap_powers[items])


@lru_cache(maxsize=16)
def expected_delays(ofdm: Ofdm) -> Array:
    """bool [size]. Early delays wrap round to the end."""
    early, delays = min(EARLY_DELAYS, ofdm.size // 16), np.arange(ofdm.size)
    return (delays <= min(ofdm.prefix, ofdm.size // 2) + early) | (delays >= ofdm.size - early)


@lru_cache(maxsize=16)
def band_correlation(ofdm: Ofdm) -> Array:
    """How alike two delays look on the used subcarriers, by their difference: [size]."""
    return scipy.fft.ifft(ofdm.occupied / len(ofdm.used), norm="forward")


@lru_cache(maxsize=16)
def _thresholds(ofdm: Ofdm, pairs: int) -> Array:
    """The power, over its noise, above which the tap at each delay is a path, for this many antenna pairs."""
    chances = EXPECTED_FALSE_PATHS / np.where(
        expected_delays(ofdm), expected_delays(ofdm).sum(), 10 * ofdm.size
    )
    return (gammainccinv(pairs, chances) / pairs).astype(np.float32)


def find_paths(measured: Array, count: Array, ofdm: Ofdm) -> Statistics:
    """The noise and the paths, where each item's measurement is the mean of `count` [batch] single ones."""
    pairs = measured.shape[1] * measured.shape[2]
    least = np.maximum(item_mean(power(measured)) / (MAX_SNR * count), TINY).astype(np.float32)
    if ofdm.is_full:
        noise, tap_powers = _threshold(measured, least, _thresholds(ofdm, pairs))
    else:
        found = [
            _pursue(item.reshape(pairs, -1), floor, ofdm) for item, floor in zip(measured, least, strict=True)
        ]
        noise, tap_powers = (np.array(values, np.float32) for values in zip(*found, strict=True))
    return Statistics((noise * count).astype(np.float32), tap_powers)


def _threshold(measured: Array, least: Array, thresholds: Array) -> tuple[Array, Array]:
    """On a full band the taps' noise is independent, so each is judged by itself and by its neighbours."""
    size = measured.shape[-1]
    powers = kernel_input(antenna_mean(power(scipy.fft.ifft(measured))), np.float32)
    # Noise of one antenna pair has its 0.4 quantile at half its mean; paths and more pairs only raise that.
    floors = 2 * np.partition(powers, 2 * size // 5, axis=1)[:, 2 * size // 5]
    tap_powers = np.empty_like(powers)
    _detect(powers, least / size, thresholds, floors, tap_powers)
    return floors * size, tap_powers


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _detect(powers: Array, least: Array, thresholds: Array, floors: Array, tap_powers: Array) -> None:
    """Refine each item's noise floor [batch] on the taps that are no paths, twice, and fill in `tap_powers`."""
    size, reach = powers.shape[1], CLUSTER_DELAYS // 2
    capped, paths = np.empty(size, np.float32), np.empty(size, np.bool_)
    for item in range(len(powers)):
        taps, floor, strongest = powers[item], max(floors[item], least[item]), np.float32(0)
        for delay in range(size):
            strongest = max(strongest, taps[delay])
        for _ in range(2):
            for delay in range(size):
                level = taps[delay] / floor
                capped[delay] = min(level, np.float32(CLUSTER_CAP))
                paths[delay] = (level > thresholds[delay]) | (taps[delay] == strongest)
            # The cluster's window slides round the circle of delays, as negative indices wrap.
            nearby, noise, quiet = 0.0, 0.0, 0
            for delay in range(-reach - 1, reach):
                nearby += capped[delay]
            for delay in range(size):
                nearby += (
                    np.float64(capped[delay + reach - size * (delay + reach >= size)])
                    - capped[delay - reach - 1]
                )
                if paths[delay] or nearby > CLUSTER_LEVEL * CLUSTER_DELAYS:
                    paths[delay] = True
                else:
                    noise, quiet = noise + taps[delay], quiet + 1
            floor = max(np.float32(noise / max(quiet, 1)), least[item])
        floors[item] = floor
        for delay in range(size):
            tap_powers[item, delay] = (
                max(taps[delay] - floor, np.float32(WEAKEST_PATH) * floor) if paths[delay] else 0
            )


def _pursue(measured: Array, least: float, ofdm: Ofdm) -> tuple[float, Array]:
    """Between guards, neighbouring delays look alike. Take the one that explains most, until only noise is left.

    This is orthogonal least squares (Chen, Billings and Luo, 1989) for one item's [pairs, size] measurements.
    """
    pairs, used = len(measured), len(ofdm.used)
    thresholds, expected = _thresholds(ofdm, pairs), expected_delays(ofdm)
    likeness = np.tile(scipy.fft.ifft(ofdm.occupied.astype(float)) * (ofdm.size / used), 2)
    matches = scipy.fft.ifft(measured.astype(complex), norm="forward") / np.sqrt(used)
    left, novelty = float(power(measured.astype(complex)).sum()) / pairs, np.ones(ofdm.size)
    factor = np.empty((min(used // 2, expected.sum() + ofdm.size // 8), ofdm.size), complex)
    delays, coefficients = list[int](), list[Array]()
    while len(delays) < len(factor):
        taken = len(delays)
        explained = power(matches).mean(axis=0) * (novelty > MIN_NOVELTY) / np.maximum(novelty, MIN_NOVELTY)
        delay = int(np.argmax(explained / thresholds))
        # Paths that are yet to be found swell the mean of what is left, but not the unexpected delays' share.
        noise = min((left - explained[delay]) / (used - taken - 1), 1.5 * explained[~expected].mean())
        if delays and explained[delay] <= thresholds[delay] * max(noise, least):
            break
        row = likeness[ofdm.size - delay :][: ofdm.size] - factor[:taken, delay].conj() @ factor[:taken]
        factor[taken] = row / np.sqrt(novelty[delay])
        coefficients.append(matches[:, delay] / np.sqrt(novelty[delay]))
        matches -= coefficients[-1][:, None] * factor[taken]
        novelty -= power(factor[taken])
        left -= explained[delay]
        delays.append(delay)
    taps = np.linalg.solve(factor[: len(delays), delays].conj(), np.array(coefficients))
    tap_powers = np.zeros(ofdm.size)
    tap_powers[delays] = power(taps).mean(axis=1) / used
    return max(left / (used - len(delays)), least), tap_powers


def fit_taps(measured: Array, count: Array, statistics: Statistics, ofdm: Ofdm) -> tuple[Array, Array]:
    """The LMMSE taps [batch, rx, tx, size], and their response's mean squared error on a used subcarrier [batch].

    `count` says of how many single measurements each is the mean: [batch], or [batch, size] for each subcarrier.
    """
    if count.ndim == 1 and ofdm.is_full:
        floor = (statistics.noise / (ofdm.size * count)).astype(np.float32)[:, None]
        gain = statistics.tap_powers / (statistics.tap_powers + floor + TINY)
        return scipy.fft.ifft(measured) * gain[:, None, None], (gain * floor).sum(axis=1)
    weights = count.reshape(len(count), -1) * ofdm.occupied / statistics.noise[:, None].astype(float)
    matches = scipy.fft.ifft(measured * weights[:, None, None], norm="forward")
    likeness = scipy.fft.ifft(weights, norm="forward")
    band = band_correlation(ofdm)
    taps, error = np.zeros_like(measured), np.zeros(len(measured), np.float32)
    for num_paths, items in groups(np.count_nonzero(statistics.tap_powers, axis=1).tolist()).items():
        if num_paths:
            rows = np.array(items)[:, None]
            delays = statistics.tap_powers[items].nonzero()[1].reshape(len(items), num_paths)
            lags, spread = delays[:, :, None] - delays[:, None], np.sqrt(statistics.tap_powers[rows, delays])
            prior = spread[:, :, None].astype(float) * spread[:, None]
            covariance = prior * np.linalg.inv(prior * likeness[rows[..., None], lags] + np.eye(num_paths))
            chosen = matches[rows, :, :, delays]
            fitted = covariance @ chosen.reshape(len(items), num_paths, -1)
            taps[rows, :, :, delays] = fitted.reshape(chosen.shape)
            error[items] = (covariance * band[-lags]).real.reshape(len(items), -1).sum(axis=1)
    return taps, error


def path_power(measured: Array, tap_powers: Array, ofdm: Ofdm) -> tuple[Array, Array]:
    """The mean power of `measured` at the paths' delays, on the scale of its variance; and over how many values.

    White noise gives its variance. A change in the paths stands out by the ratio of subcarriers to paths.
    """
    paths = tap_powers > 0
    num_paths = np.maximum(paths.sum(axis=1), 1)
    matched = antenna_mean(power(scipy.fft.ifft(measured, norm="forward"))) * paths
    return matched.sum(axis=1) / (num_paths * len(ofdm.used)), num_paths * measured[0, ..., 0].size


def change(difference: Array, count: Array, noise: Array, size: int) -> Array:
    """A response's mean squared change, from the `path_power` of a difference of `size` values with this noise.

    It is 0 if the noise can explain it.
    """
    return (difference > noise * chance_level(count)) * (difference - noise) * count / size


def align(measured: Array, reference: Array, tap_powers: Array) -> Array:
    """`measured`, turned by the common phase that brings its paths closest to those of `reference`."""
    products = scipy.fft.ifft(reference) * scipy.fft.ifft(measured).conj() * (tap_powers > 0)[:, None, None]
    return measured * per_item(np.exp(1j * np.angle(item_mean(products))), measured)
