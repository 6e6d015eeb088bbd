"""Synchronisation: the carrier frequency offset, in subcarrier spacings, and the sample clock's offset.

Known symbols give the frequency offset coarsely. How the pilots turn from block to block then gives both finely.
"""

from dataclasses import dataclass
from functools import lru_cache

import numba
import numpy as np
import scipy.fft
from scipy.special import stdtrit

from semlink.core.arrays import Array
from semlink.phy import antennas
from semlink.phy.batches import TINY, chance_level, item_mean, item_sum, phasors, power
from semlink.phy.kernel_inputs import kernel_input
from semlink.phy.ofdm import Ofdm
from semlink.phy.paths import Statistics, expected_delays

MAX_SPACINGS = 8
MAX_CLOCK_PPM = 200
SEARCH_STEP = 0.25
MAX_STEP_CYCLES = 1 / 3
"""The search is made finer until one step turns the sounding's second block by no more than this."""
NEAR_SPACINGS = 1.0
"""Offsets up to this are tried first. The rest are left untried if the best is convincing and within one step of 0,
as an offset further out could not have made it so."""
SEARCHED_ANTENNAS = 2
"""Of rx's. Further ones would only add time."""
SEARCH_SAMPLES = 1 << 13
"""So many are searched at a time, so that their copies for all the offsets stay in the CPU's cache."""
CONVINCING_SCORE, CONVINCING_SHARE = 15.0, 0.2
"""A score is a log-likelihood ratio. A wrong offset explains less than this share of one block's energy."""
TAP_COSTS = (4.0, 7.0)
"""How much of its power over the mean a tap forfeits in the score: at an expected delay, and at any other."""
TYPICAL_OFFSET = 0.25
"""The prior's standard deviation, in spacings."""
MAX_SURPRISE = 8.0
"""No prior counts for more than this log-likelihood, so that the signal can always overrule it."""
CENTRING_DEVIATIONS = 4.0
"""Noise alone passes so many standard deviations once in 16,000 bursts."""
FALSE_CLOCKS = 1e-4
"""The share of bursts without a clock offset in which noise may pass for one."""
LEAST_CLOCK_SNR = 100.0
"""Below this ratio of its turn's energy to the noise, not even the largest offset could pass the test."""
MIN_FREEDOM = 2
"""The least degrees of freedom of the scatter, in the t-test that judges the clock's offset."""
RESAMPLING_TERMS = 11
"""Of the Taylor series in a delay of up to half a sample. The next is 110 dB down at the band's edge."""


@dataclass(frozen=True)
class Offset:
    """An estimate of the frequency offset: each [batch]."""

    spacings: Array
    variance: Array


def max_offset(ofdm: Ofdm) -> float:
    """The largest frequency offset that rx pulls in, in spacings."""
    return min(MAX_SPACINGS, ofdm.size / 8)


def shift_frequency(samples: Array, cycles_per_sample: float, start: int = 0) -> Array:
    """Multiply by exp(j2π · cycles_per_sample · n), where n counts from `start` along the last axis."""
    return samples * phasors(2 * np.pi * cycles_per_sample * (start + np.arange(samples.shape[-1])))


def to_grid(samples: Array, spacings: Array, ofdm: Ofdm) -> Array:
    """[batch, rx, n] samples to [batch, rx, symbols, size], with each item's offset removed from sample 0 on."""
    if len(spacings) != len(samples):
        raise ValueError(f"{len(samples)} bursts need as many offsets, not {len(spacings)}")
    turned = _derotate(
        kernel_input(samples, np.complex64), kernel_input(spacings, float), ofdm.size, ofdm.prefix
    )
    return scipy.fft.fft(turned, norm="ortho", overwrite_x=True)


@numba.njit(cache=True, nogil=True)
def _derotate(samples: Array, spacings: Array, size: int, prefix: int) -> Array:
    """Each whole symbol's window, times exp(−j2π · spacings · n / size), where n counts from sample 0."""
    batch, num_rx, count = samples.shape
    windows = np.empty((batch, num_rx, count // (size + prefix), size), np.complex64)
    within = np.empty(size, np.complex64)
    for item in range(batch):
        radians = -2 * np.pi / size * spacings[item]
        phasor, step = 1 + 0j, complex(np.cos(radians), np.sin(radians))
        for n in range(size):
            within[n], phasor = phasor, phasor * step
        for symbol in range(windows.shape[2]):
            start = symbol * (size + prefix) + prefix
            first = np.complex64(complex(np.cos(radians * start), np.sin(radians * start)))
            for rx in range(num_rx):
                source, target = samples[item, rx, start:], windows[item, rx, symbol]
                for n in range(size):
                    target[n] = source[n] * (first * within[n])
    return windows


def search_offset(samples: Array, known: Array, num_tx: int, ofdm: Ofdm) -> Array:
    """The offset [batch], to within `SEARCH_STEP`, under which the known symbols fit the fewest paths.

    `samples` [batch, rx, n] hold the [symbols, size] values `known`. A block of more than two symbols needs so fine
    a search that it is made only around the best offset of a coarse one.
    """
    samples = samples[:, :SEARCHED_ANTENNAS]
    if num_tx <= 2:
        return _search(samples, known, num_tx, ofdm)
    best = _search(samples[..., : num_tx * ofdm.symbol_samples], known[:num_tx], num_tx, ofdm)
    for item, coarse in enumerate(best.tolist()):
        centred = shift_frequency(samples[item, None], -coarse / ofdm.size)
        best[item] += _likeliest(centred, known, num_tx, ofdm, 2 * SEARCH_STEP, apart=num_tx)[0][0]
    return best


def _search(samples: Array, known: Array, num_tx: int, ofdm: Ofdm) -> Array:
    step = max(SEARCH_SAMPLES // samples[0].size, 1)
    parts = (samples[first : first + step] for first in range(0, len(samples), step))
    best, score = np.hstack([_likeliest(part, known, num_tx, ofdm, NEAR_SPACINGS) for part in parts])
    most = len(ofdm.used) * samples.shape[1] * num_tx
    doubtful = (score < max(CONVINCING_SCORE, CONVINCING_SHARE * most)) | (abs(best) > SEARCH_STEP)
    for item in np.flatnonzero(doubtful):
        best[item] = _likeliest(samples[item, None], known, num_tx, ofdm, max_offset(ofdm))[0][0]
    return best


@lru_cache(maxsize=8)
def _hypotheses(ofdm: Ofdm, num_symbols: int, apart: int, reach: float) -> tuple[Array, Array]:
    """The offsets to try on symbols that lie `apart`, and the phasors that remove each: [offsets, 1, symbols, size]."""
    cycles = apart * ofdm.symbol_samples / ofdm.size
    step = SEARCH_STEP / max(np.ceil(SEARCH_STEP * cycles / MAX_STEP_CYCLES), 1)
    tried = step * np.arange(-round(reach / step), round(reach / step) + 1)
    times = ofdm.windows(np.arange(num_symbols * ofdm.symbol_samples))
    return tried, phasors(-2 * np.pi / ofdm.size * tried[:, None, None, None] * times)


def _likeliest(
    samples: Array, known: Array, num_tx: int, ofdm: Ofdm, reach: float, apart: int = 0
) -> tuple[Array, Array]:
    tried, turns = _hypotheses(ofdm, len(known), max(len(known) - num_tx, apart), reach)
    turned = ofdm.windows(samples)[:, None] * turns
    grid = scipy.fft.fft(turned.reshape(-1, *turned.shape[2:]), overwrite_x=True)
    measured = antennas.despread_known(grid, known, num_tx)
    taps = scipy.fft.ifft(measured.sum(axis=3), norm="forward", overwrite_x=True)
    mean = item_mean(power(ofdm.windows(samples))) * (ofdm.size * len(ofdm.used) * len(known) / num_tx**2)
    costs = np.where(expected_delays(ofdm), TAP_COSTS[0], TAP_COSTS[1]).astype(np.float32)
    taps = kernel_input(taps, np.complex64).reshape(len(samples), len(tried), -1, ofdm.size)
    scores = _excess_power(taps, kernel_input(mean + TINY, np.float32), costs) * (len(ofdm.used) / ofdm.size)
    scores = scores - np.minimum(tried**2 / (2 * TYPICAL_OFFSET**2), MAX_SURPRISE + np.abs(tried) / reach)
    return tried[scores.argmax(axis=1)], scores.max(axis=1)


@numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})
def _excess_power(taps: Array, mean: Array, costs: Array) -> Array:
    """Σ max(|tap|² / mean − cost, 0) of taps [batch, offsets, antenna pairs, delays]: [batch, offsets]."""
    batch, offsets, pairs, size = taps.shape
    sums = np.empty((batch, offsets), np.float32)
    for item in range(batch):
        for offset in range(offsets):
            total = np.float32(0)
            for pair in range(pairs):
                for delay in range(size):
                    tap = taps[item, offset, pair, delay]
                    level = (tap.real * tap.real + tap.imag * tap.imag) / mean[item] - costs[delay]
                    total += level if level > 0 else np.float32(0)
            sums[item, offset] = total
    return sums


def offset_within(grid: Array, model: Array, noise: Array, block_symbols: int, ofdm: Ofdm) -> Offset:
    """What is left of the offset in a [batch, rx, symbols, size] grid, from how it turns against its model.

    This is one Gauss-Newton step towards the maximum likelihood. `noise` is a sample's variance.
    """
    received, expected = scipy.fft.ifft(grid, norm="ortho"), scipy.fft.ifft(model, norm="ortho")
    slope = _phase_slope(ofdm, grid.shape[2], block_symbols)
    information = item_sum(power(expected) * slope**2).astype(float) + TINY
    turn = item_sum((received * expected.conj()).imag * slope)
    variance = noise / (2 * information)
    trust = TYPICAL_OFFSET**2 / (TYPICAL_OFFSET**2 + variance)
    return Offset(np.clip(trust * turn / information, -SEARCH_STEP, SEARCH_STEP), trust * variance)


@lru_cache(maxsize=8)
def _phase_slope(ofdm: Ofdm, num_symbols: int, block_symbols: int) -> Array:
    """The radians by which an offset of one spacing turns each sample, less their mean: [symbols, size]."""
    times = ofdm.windows(np.arange(num_symbols * ofdm.symbol_samples, dtype=np.float32))
    # A turn between a block's symbols passes for the antennas' mix.
    times = times.reshape(-1, block_symbols, ofdm.size)
    centred = (times - times.mean(axis=(0, 2), keepdims=True)).reshape(-1, ofdm.size)
    return centred * np.float32(2 * np.pi / ofdm.size)


def turn_per_block(gains: Array, weights: Array, prior_variance: Array) -> Array:
    """The steady turn, in radians a block [batch], of a common gain [batch, blocks] that starts at the preamble.

    `gains` are matched to the channel and divided by the noise, so that their magnitudes are about `weights`.
    The turn is the peak of their periodogram, under a Gaussian prior about zero.
    """
    gains = kernel_input(gains, complex)
    periodogram = power(scipy.fft.fft(gains, scipy.fft.next_fast_len(max(4 * gains.shape[1], 32))))
    return _refine_peak(periodogram, gains, kernel_input(weights, float), kernel_input(prior_variance, float))


def centred_turn(pilots: Array, turn: Array) -> Array:
    """`turn` [batch], or the mean turn of the pilots [batch, rx, tx, blocks, pilots] where that clearly differs.

    A moving fade's spectrum peaks at its edges. Long blocks sample it so slowly that it must be centred, or it aliases.
    """
    if pilots.shape[3] < 2:
        return turn
    products = pilots[:, :, :, 1:] * pilots[:, :, :, :-1].conj()
    mean = item_mean(products) * np.exp(-1j * turn)
    deviation = item_mean(power(pilots)) / np.sqrt(2 * products[0].size)
    return turn + np.angle(mean) * (np.abs(mean.imag) > CENTRING_DEVIATIONS * deviation)


@numba.njit(cache=True, nogil=True, error_model="numpy", boundscheck=True)
def _refine_peak(periodogram: Array, gains: Array, weights: Array, prior_variance: Array) -> Array:
    """The likeliest bin's turn, and then two Newton steps of at most a bin each."""
    (batch, blocks), size = gains.shape, periodogram.shape[1]
    turns, spacing = np.empty(batch), 2 * np.pi / size
    for item in range(batch):
        total, centre, information = float(TINY), 0.0, float(TINY)
        for block in range(blocks):
            total, centre = total + weights[item, block], centre + weights[item, block] * block
        centre /= total
        for block in range(blocks):
            information += 2 * weights[item, block] * (block - centre) ** 2
        best, turn, precision = -np.inf, 0.0, 0.0
        for index in range(size):
            tried = spacing * (index if 2 * index < size else index - size)
            surprise = max(abs(tried) - spacing / 2, 0.0) ** 2 / (2 * prior_variance[item])
            score = periodogram[item, index] / total - min(surprise, MAX_SURPRISE)
            if score > best:
                best, turn, precision = (
                    score,
                    tried,
                    1 / prior_variance[item] if surprise < MAX_SURPRISE else 0.0,
                )
        for _ in range(2):
            common, moment = 0j, 0j
            for block in range(blocks):
                radians = turn * (block - centre)
                turned = gains[item, block] * complex(np.cos(radians), -np.sin(radians))
                common, moment = common + turned, moment + turned * (block - centre)
            phase = np.arctan2(common.imag, common.real)
            pull = 2 * (moment.imag * np.cos(phase) - moment.real * np.sin(phase))
            turn += min(max((pull - precision * turn) / (information + precision), -spacing), spacing)
        turns[item] = turn
    return turns


def clock_offset(pilots: Array, statistics: Statistics, block_samples: int, ofdm: Ofdm) -> Array:
    """The clock's offset [batch], or zero where the pilots [batch, rx, tx, blocks, pilots] do not show one.

    A fast clock at rx turns each pilot in proportion to its frequency. A line is fitted to their turns between
    neighbouring runs of blocks, for ever longer runs. The pilots' scatter about it says how sure it is.
    Moving paths can draw such a line too, so if the scatter is more than noise, the paths must fit better for it.
    Pilots below the noise can send the short runs astray, so those must add up better for it over the whole burst.
    """
    pilots, bins = pilots.compress(ofdm.inner_pilots, axis=-1), ofdm.pilots[ofdm.inner_pilots]
    batch, blocks, count = len(pilots), pilots.shape[3], len(bins)
    if count < 3:
        return np.zeros(batch)
    rates = -2 * np.pi * block_samples / ofdm.size * ofdm.frequencies[bins]
    reach = MAX_CLOCK_PPM * 1e-6 * rates.std() * blocks  # the turn that the largest offset gives a pilot
    energy = item_sum(power(pilots))
    visible = reach**2 * energy > LEAST_CLOCK_SNR * statistics.noise
    if not visible.any():
        return np.zeros(batch)
    common, clock, run = np.zeros((batch, 1)), np.zeros((batch, 1)), 1
    while True:
        runs = pilots[:, :, :, : blocks // run * run]
        if run > 1:
            turn = (common + clock * rates)[:, None] * np.arange(runs.shape[3])[:, None]
            runs = (
                (runs * phasors(-turn)[:, None, None]).reshape(*runs.shape[:3], -1, run, count).mean(axis=4)
            )
        products = (runs[:, :, :, 1:] * runs[:, :, :, :-1].conj()).reshape(batch, -1, count).sum(axis=1)
        shared = np.angle(products.sum(axis=1, keepdims=True))
        angles, weights = np.angle(products * np.exp(-1j * shared)), np.abs(products).astype(float) + TINY
        levers = rates - (weights * rates).sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
        leverage = (weights * levers**2).sum(axis=1, keepdims=True)
        slope = (weights * levers * angles).sum(axis=1, keepdims=True) / leverage
        clock = np.clip(clock + slope / run, -2e-6 * MAX_CLOCK_PPM, 2e-6 * MAX_CLOCK_PPM)
        common = common + (shared - slope * (rates - levers)[:, :1]) / run
        if run >= blocks // 2:
            break
        run = min(4 * run, blocks // 2)
    scatter = (weights * (angles - slope * levers) ** 2).sum(axis=1) / (count - 2)
    deviation = np.sqrt(np.maximum(scatter, statistics.noise / run) / leverage[:, 0]) / run
    freedom = np.maximum(weights.sum(axis=1) ** 2 / (weights**2).sum(axis=1) - 2, MIN_FREEDOM)
    sure = (np.abs(clock[:, 0]) > stdtrit(freedom, 1 - FALSE_CLOCKS / 2) * deviation) & (
        deviation < 1e-6 * MAX_CLOCK_PPM
    )
    sure &= visible & (np.abs(clock[:, 0]) < 2e-6 * MAX_CLOCK_PPM)
    scattered = scatter > statistics.noise / run * chance_level(count / 2)
    weak = energy / pilots[0].size < 2 * statistics.noise
    for item in np.flatnonzero(sure & (scattered | weak)):
        corrected = pilots[item] * phasors(-clock[item] * rates * np.arange(blocks)[:, None])
        if scattered[item]:
            correlation = scipy.fft.fft(statistics.tap_powers[item].astype(float))[bins[:, None] - bins]
            inverse = np.linalg.inv(correlation + statistics.noise[item] * np.eye(count))
            before, after = (np.vdot(values, values @ inverse.T).real for values in (pilots[item], corrected))
            sure[item] = after < before
        if weak[item]:
            sure[item] &= _steadiness(corrected) > _steadiness(pilots[item])
    return clock[:, 0] * sure


def _steadiness(pilots: Array) -> float:
    """The energy of [rx, tx, blocks, pilots] that one turn, shared by all the pilots, explains at best."""
    spectra = scipy.fft.fft(pilots, scipy.fft.next_fast_len(4 * pilots.shape[2]), axis=2)
    return float(power(spectra).sum(axis=(0, 1, 3)).max())


def resample(samples: Array, step: float) -> Array:
    """The band-limited signal through [..., n] samples, and silence around them, at times 0, step, 2·step …"""
    count = samples.shape[-1]
    times = step * np.arange(count)
    size = scipy.fft.next_fast_len(int(count * max(step, 1)) + 256)
    nearest = np.rint(times).astype(np.int64)
    delay, slope = (
        (times - nearest).astype(np.float32),
        (2j * np.pi * scipy.fft.fftfreq(size)).astype(np.complex64),
    )
    spectrum, result, term = scipy.fft.fft(samples, size), np.zeros_like(samples), np.ones_like(delay)
    for order in range(1, RESAMPLING_TERMS + 1):
        result += scipy.fft.ifft(spectrum).take(nearest, axis=-1) * term
        spectrum *= slope
        term *= delay / order
    return result
