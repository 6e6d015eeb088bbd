"""The channel over a burst, from a measurement of the whole band at its start and from every symbol's pilots.

The pilots are measurements [batch, rx, tx, blocks, pilots]. Whatever they show beyond noise is followed, and the
rest is averaged away, so a still channel pays nothing for the tracking.
"""

from dataclasses import dataclass
from functools import lru_cache

import numba
import numpy as np
import scipy.fft

from semlink.core.arrays import Array
from semlink.phy.batches import TINY, chance_level, item_mean, item_sum, phasors, power
from semlink.phy.estimation import Estimate
from semlink.phy.kernel_inputs import kernel_input
from semlink.phy.ofdm import Ofdm
from semlink.phy.paths import MAX_SNR, Statistics, band_correlation, fit_taps

MIN_BLOCKS_FOR_NOISE = 8
"""From this length on, the fastest quarter of the pilots' changes is taken for noise."""
MIN_SPARE_VALUES = 4
"""The noise is measured afresh if the fit to the pilots leaves at least this many degrees of freedom."""
PHASE_ALONE = 0.2
"""On a moving channel, the common phase is taken out only if it leaves less than this share of the change."""
FLATTENING = 0.75
"""A path's share of the movement is its power to this exponent, since a weak path may only be in a fade."""


@dataclass(frozen=True)
class PreambleEstimate:
    """What is known of the channel at the preamble."""

    measured: Array
    """[batch, rx, tx, size]"""
    count: Array
    """How many single measurements it is worth: [batch]."""
    statistics: Statistics
    response: Array
    """Its LMMSE fit."""
    error: Array
    """That fit's mean squared error: [batch]."""
    change: Array
    """The response's mean squared change since the sounding, but for a common phase; 0 if none shows: [batch]."""


def track(pilots: Array, start: PreambleEstimate, ofdm: Ofdm) -> Estimate:
    """The estimate for each block; or, if the channel stands still, one from the start and all pilots together."""
    blocks, reference = pilots.shape[3], start.response[..., None, ofdm.pilots]
    phase = _phase_to_follow(pilots, reference, start) if blocks > 1 else np.zeros((len(pilots), 1))
    turn = phasors(phase)[:, None, None, :, None]
    pilots = pilots * turn.conj()
    noise = _noise(pilots, start.statistics.noise)
    num_paths = np.maximum(np.count_nonzero(start.statistics.tap_powers, axis=1), 1)
    focus = np.maximum(len(ofdm.pilots) / num_paths, 1)
    change, kept = smooth(_by_pilot(pilots - reference), noise, start.error, focus, start.change > 0)
    counts = np.repeat(start.count[:, None], ofdm.size, axis=1).astype(np.float32)
    counts[:, ofdm.pilots] += (blocks * start.statistics.noise / noise)[:, None]
    pooled = start.measured.copy()
    share = 1 - start.count[:, None] / counts[:, ofdm.pilots]
    pooled[..., ofdm.pilots] += (pilots.mean(axis=3) - pooled[..., ofdm.pilots]) * share[:, None, None]
    taps, error = fit_taps(pooled, counts, start.statistics, ofdm)
    response = scipy.fft.fft(taps)[:, :, :, None]
    disturbance = residual_noise(pilots, response[..., ofdm.pilots], noise + error)[:, None, None]
    if kept.any():
        response, disturbance = response.repeat(blocks, axis=3), disturbance.repeat(blocks, axis=1)
    for item in np.flatnonzero(kept).tolist():
        smoothed = change[item].reshape(*pilots.shape[1:3], -1, blocks).swapaxes(2, 3) + reference[item]
        response[item], disturbance[item, :, 0] = _follow(
            pilots[item], smoothed, noise[item], kept[item], start, item, ofdm
        )
    return Estimate(response * turn if phase.any() else response, disturbance)


def _phase_to_follow(pilots: Array, reference: Array, start: PreambleEstimate) -> Array:
    """Paths that turn apart can pass for a common phase, but seldom for nearly all of a change."""
    phase = common_phase(pilots, reference, start.statistics.noise, start.error)
    if start.change.any():
        turned = reference * phasors(phase)[:, None, None, :, None]
        left, whole = (item_mean(power(pilots - model)) for model in (turned, reference))
        phase *= ((start.change == 0) | (left < PHASE_ALONE * whole))[:, None]
    return phase


def _by_pilot(values: Array) -> Array:
    """[batch, rx, tx, blocks, pilots] as series in time: [batch, series, blocks]."""
    return values.swapaxes(3, 4).reshape(len(values), -1, values.shape[3])


def _noise(pilots: Array, expected: Array) -> Array:
    """The noise on the pilots: as `expected` and as their fastest changes show, or the latter if they disagree."""
    blocks = pilots.shape[3]
    if blocks < MIN_BLOCKS_FOR_NOISE:
        return expected
    fastest = power(scipy.fft.dct(_by_pilot(pilots), norm="ortho")[..., blocks - blocks // 4 :])
    seen, count = item_mean(fastest), fastest[0].size
    weight = np.where(seen > chance_level(count) * expected, 1, count / (count + 512))
    return (expected + weight * (seen - expected)).astype(np.float32)


def smooth(series: Array, noise: Array, bias: Array, focus: Array, moved: Array) -> tuple[Array, Array]:
    """Wiener-filter [batch, series, time] by its own spectrum, measured in octaves of its cosine transform.

    An octave that does not stand out from the noise is dropped. Each of the rest is [batch]. `bias` is the variance
    of a constant error that the series may share. `focus` is the factor by which a fit across the series will lower
    the noise. Where the channel is known to have `moved`, the slowest two are kept in any case. Also returns the
    share of the noise's variance that is left as error.
    """
    spectrum = scipy.fft.dct(series, norm="ortho")
    noise, constant, focus = np.array([noise, series.shape[2] * bias * chance_level(1), focus], float)
    powers, octaves = kernel_input(power(spectrum), np.float32), _octaves(*series.shape[1:])
    gains = _wiener_gains(powers, *octaves, noise, constant, focus, kernel_input(moved, bool))
    kept = spectrum * gains[:, None]
    if not gains.any():
        return kept, np.zeros(len(gains), np.float32)
    return scipy.fft.idct(kept, norm="ortho"), gains.mean(axis=1)


@lru_cache(maxsize=256)
def _octaves(num_series: int, length: int) -> tuple[Array, Array]:
    """The octaves' edges, and the `chance_level` of each one's mean power."""
    edges = np.array([0, *(1 << octave for octave in range((length - 1).bit_length())), length])
    return edges, chance_level(num_series * np.diff(edges))


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _wiener_gains(
    powers: Array, edges: Array, chances: Array, noise: Array, constant: Array, focus: Array, moved: Array
) -> Array:
    """[batch, time] from spectra [batch, series, time]. A `constant` error [batch] raises the first bin's limit."""
    batch, num_series, length = powers.shape
    gains = np.empty((batch, length), np.float32)
    for item in range(batch):
        for octave in range(len(chances)):
            low, high, level = edges[octave], edges[octave + 1], 0.0
            for series in range(num_series):
                for i in range(low, high):
                    level += powers[item, series, i]
            level /= num_series * (high - low)
            limit = noise[item] * chances[octave] + (0.0 if low else constant[item])
            shows = level > limit or (moved[item] and low < 2)
            signal = focus[item] * max(level - noise[item], 0.0) if shows else 0.0
            for i in range(low, high):
                gains[item, i] = signal / (signal + noise[item])
    return gains


def common_phase(pilots: Array, reference: Array, noise: Array, error: Array) -> Array:
    """The phase that all pilots share in each block, in radians [batch, blocks]: zero if it is only noise."""
    energy = item_sum(power(reference)) + TINY
    gains = _by_pilot(pilots * reference.conj()).sum(axis=1) / energy[:, None]
    bias = error / energy.astype(float) * reference[0].size
    relative = np.minimum(noise / energy.astype(float), MAX_SNR) + TINY
    wanders = (
        smooth((gains - 1)[:, None], relative, bias, np.ones(len(gains)), np.zeros(len(gains), bool))[1] > 0
    )
    if not wanders.any():
        return np.zeros(gains.shape, np.float32)
    # For a random walk, the variance of its steps gives the whole Wiener filter. Half of the noise is in the phase.
    steps = np.maximum(item_mean(power(np.diff(gains, axis=1))) - 2 * relative, relative / gains.shape[1])
    falls = 4 * np.sin(np.pi / 2 * np.arange(gains.shape[1]) / gains.shape[1]) ** 2
    passed = (1 / (1 + falls * (relative / (2 * steps))[:, None])).astype(np.float32)
    return np.angle(scipy.fft.idct(scipy.fft.dct(gains) * passed)) * wanders[:, None]


def _follow(
    pilots: Array, smoothed: Array, noise: float, kept: float, start: PreambleEstimate, item: int, ofdm: Ofdm
) -> tuple[Array, Array]:
    """One moving channel's response [rx, tx, blocks, size], and its disturbance [blocks].

    The response is what is expected to remain of the start's, plus the LMMSE estimate of the paths' movement. What
    the pilots cannot resolve of that movement counts as error, and so does what it did to the common phase.
    """
    delays, num_pilots = np.flatnonzero(start.statistics.tap_powers[item]), len(ofdm.pilots)
    known, left = start.response[item][:, :, None], noise * kept + TINY
    reference, gain = known[..., ofdm.pilots], float(power(known[..., ofdm.used]).mean()) + TINY
    shares = start.statistics.tap_powers[item, delays].astype(float) ** FLATTENING
    spread = np.sqrt(shares / shares.sum())
    atoms = np.exp(-2j * np.pi * np.outer(ofdm.pilots, delays) / ofdm.size)
    modes, strengths, mixes = np.linalg.svd(atoms * spread, full_matrices=False)
    dimensions = (
        2 * pilots[..., 0, 0].size * num_pilots**2 / np.sum(strengths**4)
    )  # real ones, that pilots show
    seen = power(smoothed - reference).mean(axis=(0, 1, 3)).astype(float)
    amount = (seen + seen.mean() / dimensions) * dimensions / (dimensions - 1) + left / num_pilots
    remains = np.maximum(1 - seen / (2 * gain), 0)[:, None].astype(np.float32)
    signal = amount[:, None] * strengths**2
    resolved = signal / (signal + left)
    weights = ((smoothed - remains * reference) @ modes.conj()) * (
        amount[:, None] * strengths / (signal + left)
    )
    shapes = mixes.conj() * spread
    taps = weights @ shapes
    impulse = np.zeros((*taps.shape[:3], ofdm.size), np.complex64)
    impulse[..., delays] = taps
    response = scipy.fft.fft(impulse) + remains * known
    band = band_correlation(ofdm)[delays[:, None] - delays]
    reach = (
        ((shapes.conj() @ band) * shapes).sum(axis=1).real
    )  # each mode's mean power on the used subcarriers
    unresolved = np.maximum(1 - resolved @ reach, 0)
    misled = 1 + gain / (power(reference).mean() + TINY) / dimensions
    error = np.minimum(amount * misled, 2 * gain + amount) * unresolved + start.error[item]
    residual = power(pilots - response[..., ofdm.pilots])
    spare = 1 - kept * resolved.sum(axis=1).mean() / num_pilots
    if spare * residual.size >= MIN_SPARE_VALUES:
        noise = max(noise, residual.mean() / spare)
    return response, noise + error


def residual_noise(measured: Array, response: Array, expected: Array) -> Array:
    """`expected` [batch], or the mean power of `measured` − `response` where that is more than chance allows."""
    residual = power(measured - response)
    seen = item_mean(residual)
    return np.where(seen > chance_level(residual[0].size) * expected, seen, expected)
