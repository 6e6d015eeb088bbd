"""What rx learns from known symbols, what it reports of that, and what it keeps for the data."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import scipy.fft

from semlink.core.arrays import Array
from semlink.link.csi.report import Reports
from semlink.phy import antennas, estimation, paths, sync
from semlink.phy.batches import TINY, item_mean, item_sum, power
from semlink.phy.ofdm import Ofdm
from semlink.phy.paths import MAX_SNR, Statistics
from semlink.radio.config import RadioConfig

AGEING_SYMBOLS = 16
"""The report allows for a moving channel's change over this many OFDM symbols."""
MAX_OFFSET_STEPS = 8
SETTLED_OFFSET = 0.3
"""The offset's estimate is final once a step is less than this many of its standard deviations."""
ECHO_DOUBT_DB, PHASE_DOUBT_DB = 0.8, 5.0
"""The report's error where all of the noise is of that kind, fitted to simulations of 100 paths and of 10 Hz."""
PHASE_HARMONICS, PHASE_LEVEL = 3, 2.8
"""Most of a random walk lies in a symbol's first harmonics. White noise passes this level there once in 1,000."""
LEAKAGE_ALLOWANCE = 4.0
"""A few paths' speed at one instant is a poor sample of it, so this many times its interference is added."""
MAX_AGEING_ERROR_DB = 4.0
DB_PER_NEPER = 10 / np.log(10)
"""A small relative error in a power, in dB."""


@dataclass(frozen=True)
class Sounding:
    """The measurements of a batch's known symbols."""

    measured: Array
    """Least squares, with the frequency offset removed: [batch, rx, tx, blocks, size]."""
    statistics: Statistics
    offset: sync.Offset


def known_symbols(ofdm: Ofdm) -> Array:
    """The sounding's two blocks: [2, size]."""
    return np.stack([ofdm.preamble, ofdm.pilot_symbol])


def sounding_samples(link: RadioConfig) -> Array:
    """The preamble and one all-pilot symbol, from each antenna: [tx, n]."""
    return _sounding_samples(link.ofdm, link.num_tx)


@lru_cache(maxsize=8)
def _sounding_samples(ofdm: Ofdm, num_tx: int) -> Array:
    samples = ofdm.to_samples(_spread(known_symbols(ofdm), num_tx))
    samples.flags.writeable = False
    return samples


def _spread(known: Array, num_tx: int) -> Array:
    return np.concatenate([antennas.spread_known(values, num_tx) for values in known], axis=1)


def measure(samples: Array, known: Array, link: RadioConfig) -> Sounding:
    """Measure [batch, rx, n] samples of the `known` [blocks, size] symbols, and find their frequency offset."""
    ofdm, num_tx, batch = link.ofdm, link.num_tx, len(samples)
    values, signs = known.repeat(num_tx, axis=0), _spread(known, num_tx) * np.float32(num_tx**0.5)
    spacings = sync.search_offset(samples, values, num_tx, ofdm) if link.synchronises else np.zeros(batch)
    measured = np.empty((batch, link.num_rx, num_tx, *known.shape), np.complex64)
    noise, tap_powers = np.empty(batch, np.float32), np.empty((batch, ofdm.size), np.float32)
    variance, unsettled = np.zeros(batch), np.arange(batch)
    for steps_left in reversed(range(MAX_OFFSET_STEPS)):
        grid = sync.to_grid(samples[unsettled], spacings[unsettled], ofdm)
        measured[unsettled] = latest = antennas.despread_known(grid, values, num_tx)
        mean, count = latest.mean(axis=3), np.full(len(grid), len(known), np.float32)
        found = paths.find_paths(mean, count, ofdm)
        noise[unsettled], tap_powers[unsettled] = found.noise, found.tap_powers
        if not link.synchronises:
            break
        response = scipy.fft.fft(paths.fit_taps(mean, count, found, ofdm)[0])
        model = (response[:, :, :, None] * signs).sum(axis=2)
        step = sync.offset_within(grid, model, found.noise * num_tx, num_tx, ofdm)
        variance[unsettled] = step.variance
        moves = step.spacings**2 > SETTLED_OFFSET**2 * step.variance
        unsettled = unsettled[moves]
        if not (len(unsettled) and steps_left):
            break
        spacings[unsettled] += step.spacings[moves]
    return Sounding(measured, Statistics(noise, tap_powers), sync.Offset(spacings, variance))


def assess(sounding: Sounding, link: RadioConfig) -> tuple[Sounding, list[bytes]]:
    """The sounding with its noise measured from both of its blocks, and the reports."""
    ofdm, measured, found = link.ofdm, sounding.measured, sounding.statistics
    count = np.full(len(measured), 2, np.float32)
    taps, error = paths.fit_taps(measured.mean(axis=3), count, found, ofdm)
    response = scipy.fft.fft(taps)
    statistics = replace(found, noise=_noise(measured, response, found, ofdm))
    speed = _speed(measured, statistics, ofdm)
    gain = item_mean(power(response[..., ofdm.used]))
    disturbance = _disturbance(statistics, error, speed, link)
    doubt_db = np.hypot(_echo_doubt_db(statistics, ofdm), _phase_doubt_db(measured, response, ofdm))
    reports = _reports(taps, gain + error / 3, statistics, disturbance, speed, doubt_db, link)
    return replace(sounding, statistics=statistics), reports


def perfect_reports(sounding: Sounding, truth: Array, noise: Array, link: RadioConfig) -> list[bytes]:
    """Under csi=perfect: from the true response [batch, rx, tx, 2, size], and the noise with what else is left."""
    taps = scipy.fft.ifft(truth[:, :, :, -1])
    speed = item_mean(power((truth[:, :, :, -1] - truth[:, :, :, 0])[..., link.ofdm.used]))
    gain = item_mean(power(truth[:, :, :, -1, link.ofdm.used]))
    statistics = replace(sounding.statistics, noise=noise)
    return _reports(taps, gain, statistics, noise, speed, _echo_doubt_db(statistics, link.ofdm), link)


def _noise(measured: Array, response: Array, found: Statistics, ofdm: Ofdm) -> Array:
    """What the paths leave of the blocks' mean and of their difference.

    Only the second block has an echo of another in it, as the data will. Where that shows, its noise counts.
    """
    used, difference = len(ofdm.used), measured[:, :, :, 1] - measured[:, :, :, 0]
    change = paths.fit_taps(difference, np.full(len(measured), 0.5, np.float32), found, ofdm)[0]
    left = (difference - scipy.fft.fft(change))[..., ofdm.used]
    spare = np.maximum(1 - np.count_nonzero(found.tap_powers, axis=1) / used, 1 / used).astype(np.float32)
    noise = (found.noise + item_mean(power(left)) / (2 * spare)) / 2
    second = item_mean(power((measured.mean(axis=3) - response)[..., ofdm.used] + left / 2)) / spare
    echoes = second > noise * (1 + 2.5 / np.sqrt(left[0].size))  # 3.5 of this ratio's standard deviations
    least = item_mean(power(response)) / MAX_SNR + TINY
    return np.maximum(np.where(echoes, second, noise), least)


def _echo_doubt_db(statistics: Statistics, ofdm: Ofdm) -> Array:
    """Echoes past the prefix interfere through few samples, so one symbol measures them poorly."""
    late = (np.arange(ofdm.size) - ofdm.prefix).clip(0) * (
        np.arange(ofdm.size) < ofdm.size - paths.EARLY_DELAYS
    )
    interference = item_sum(statistics.tap_powers * (2 * late / ofdm.size))
    return ECHO_DOUBT_DB * np.minimum(interference / statistics.noise, 1)


def _phase_doubt_db(measured: Array, response: Array, ofdm: Ofdm) -> Array:
    """Phase noise varies widely from symbol to symbol. It shows as a slow error at right angles to the samples."""
    model = response[:, :, :, None]
    signal, error = scipy.fft.ifft(
        np.stack([model * np.ones_like(measured), measured - model]) * known_symbols(ofdm)
    )
    spectrum = power(scipy.fft.rfft((error * signal.conj()).imag.sum(axis=(1, 2))))
    slow = spectrum[..., 1 : 1 + PHASE_HARMONICS]
    level = item_mean(slow) / (item_mean(spectrum) + TINY)
    return PHASE_DOUBT_DB * (level > PHASE_LEVEL) * (level - 1) * PHASE_HARMONICS / spectrum.shape[-1]


def _speed(measured: Array, statistics: Statistics, ofdm: Ofdm) -> Array:
    """The mean squared change of the response from one block to the next, or 0 if noise can explain it."""
    difference = measured[:, :, :, 1] - measured[:, :, :, 0]
    at_paths = paths.path_power(difference, statistics.tap_powers, ofdm)
    return paths.change(*at_paths, 2 * statistics.noise, difference[0].size)


def _disturbance(statistics: Statistics, fit_error: Array, speed: Array, link: RadioConfig) -> Array:
    """The noise and the estimation error that data will meet under the link's estimator: [batch]."""
    ofdm, noise, powers = link.ofdm, statistics.noise, statistics.tap_powers
    no_pilots = np.zeros((len(noise), 1, 1, 1, len(ofdm.pilots)), np.complex64)
    if link.estimator == "ls":  # the best subcarriers lie between pilots as often as near them
        each = estimation.pilot_least_squares(no_pilots, statistics, ofdm).disturbance[:, 0, ofdm.data]
        disturbance = np.quantile(each, 0.9, axis=1)
    elif link.estimator == "lmmse":
        disturbance = estimation.pilot_lmmse(no_pilots, statistics, ofdm).disturbance.ravel()
    else:
        disturbance = noise + fit_error * (2 / 3)  # the data's preamble is a third measurement
        if speed.any():
            share = _movement(speed, powers.sum(axis=1), link)
            aged = estimation.pilot_lmmse(no_pilots, Statistics(noise, powers * share[:, None]), ofdm)
            disturbance = np.where(speed > 0, aged.disturbance.ravel() + fit_error, disturbance)
    return disturbance + antennas.pair_interference(speed, link.num_tx)


def _movement(speed: Array, gain: Array, link: RadioConfig) -> Array:
    """The squared change over `AGEING_SYMBOLS`, as a share of the gain. It is 2 between unrelated fades."""
    return np.minimum(speed * (AGEING_SYMBOLS / link.num_tx) ** 2 / (gain + TINY), 2)


def _reports(
    taps: Array,
    gain: Array,
    statistics: Statistics,
    disturbance: Array,
    speed: Array,
    doubt_db: Array,
    link: RadioConfig,
) -> list[bytes]:
    """`gain` is one antenna pair's mean, and `doubt_db` an error to add to those of noise and ageing."""
    pairs, noise, gain = link.num_rx * link.num_tx, statistics.noise, gain.astype(float) + TINY
    leakage = (
        speed * (link.ofdm.size / link.block_samples) ** 2 / 12
    )  # between subcarriers, at the measured speed
    snr_db = 10 * np.log10(link.num_rx * gain / (disturbance + LEAKAGE_ALLOWANCE * leakage) + TINY)
    powers = power(taps).reshape(len(taps), -1).astype(float)
    diversity = (powers.sum(axis=1) ** 2 + TINY) / ((powers**2).sum(axis=1) + TINY)
    movement = _movement(speed, gain, link)
    measuring = (1 + 2 * noise / gain) / (2 * pairs * len(link.ofdm.used))
    estimating = (1 - noise / disturbance) ** 2 / diversity
    ageing_db = np.minimum(DB_PER_NEPER * np.sqrt(2 * movement / diversity), MAX_AGEING_ERROR_DB)
    error_db = np.hypot(DB_PER_NEPER * np.sqrt(measuring + estimating), np.hypot(ageing_db, doubt_db))
    taps = taps.reshape(len(taps), pairs, -1)
    return Reports(snr_db, error_db, np.minimum(movement, 1), speed > 0, taps).to_bytes()
