"""Channel sounding: rx estimates the CFO, the paths and the noise from known symbols, and reports the CSI."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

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
MAX_CFO_STEPS = 8
SETTLED_CFO = 0.3
"""The CFO's estimate is final once a Gauss-Newton step is less than this many of its standard deviations."""
ISI_ERROR_DB, PHASE_NOISE_ERROR_DB = 0.8, 5.0
"""The report's error where all of the noise is of that kind, fitted to simulations of 100 paths and of 10 Hz."""
ISI_THRESHOLD = 2.5
"""ISI is detected if the second block's noise exceeds both blocks' by a share of this over √(values measured).

That is 3.5 standard deviations of their ratio, a false-alarm rate of about 2 in 10,000.
"""
PHASE_HARMONICS, PHASE_THRESHOLD = 3, 2.8
"""Wiener phase noise lies mostly in a symbol's first harmonics, and is detected if they are this many times the
mean. The false-alarm rate in white noise is 1 in 1,000."""
ICI_ALLOWANCE = 4.0
"""A few paths' change at one instant is a poor sample of the Doppler spread, so this many times its ICI is added."""
LS_QUANTILE = 0.9
"""Under LS, the quantile of the subcarriers' errors that is reported: the best ones may lie far from any pilot."""
SOUNDING_BLOCKS = 2
POOLED_ERROR = SOUNDING_BLOCKS / (SOUNDING_BLOCKS + 1)
"""The share of the sounding's estimation error that is left once the data's preamble is averaged in."""
MAX_AGEING_ERROR_DB = 4.0
DB_PER_NEPER = 10 / np.log(10)
"""A small relative error in a power, in dB."""


@dataclass(frozen=True)
class Sounding:
    """The measurements of a batch's known symbols."""

    measured: Array
    """The LS estimate, with the CFO removed: [batch, rx, tx, blocks, size]."""
    statistics: Statistics
    offset: sync.Offset
    """The CFO."""

    @cached_property
    def mean(self) -> Array:
        """Of the blocks: [batch, rx, tx, size]."""
        return self.measured.mean(axis=3)


@lru_cache(maxsize=8)
def known_symbols(ofdm: Ofdm) -> Array:
    """The sounding's two blocks: [2, size]."""
    known = np.stack([ofdm.preamble, ofdm.pilot_symbol])
    known.flags.writeable = False
    return known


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


def measure(samples: Array, known: Array, link: RadioConfig) -> Sounding:
    """Measure [batch, rx, n] samples of the `known` [blocks, size] symbols, and estimate their CFO."""
    ofdm, num_tx, batch = link.ofdm, link.num_tx, len(samples)
    values, signs = known.repeat(link.block_symbols, axis=0), spread(known, num_tx) * np.float32(num_tx**0.5)
    spacings = sync.search_offset(samples, values, num_tx, ofdm) if link.synchronises else np.zeros(batch)
    measured = np.empty((batch, link.num_rx, num_tx, *known.shape), np.complex64)
    noise, tap_powers = np.empty(batch, np.float32), np.empty((batch, ofdm.size), np.float32)
    variance, unsettled = np.zeros(batch), np.arange(batch)
    for steps_left in reversed(range(MAX_CFO_STEPS)):
        grid = sync.to_grid(samples[unsettled], spacings[unsettled], ofdm)
        measured[unsettled] = latest = antennas.despread_known(grid, values, num_tx)
        mean, count = latest.mean(axis=3), np.full(len(grid), len(known), np.float32)
        found = paths.find_paths(mean, count, ofdm)
        noise[unsettled], tap_powers[unsettled] = found.noise, found.tap_powers
        if not link.synchronises:
            break
        response = scipy.fft.fft(paths.fit_taps(mean, count, found, ofdm)[0])
        model = (response[:, :, :, None] * signs).sum(axis=2)
        step = sync.offset_within(grid, model, found.noise * num_tx, link.block_symbols, ofdm)
        variance[unsettled] = step.variance
        moves = step.spacings**2 > SETTLED_CFO**2 * step.variance
        unsettled = unsettled[moves]
        if not (len(unsettled) and steps_left):
            break
        spacings[unsettled] += step.spacings[moves]
    return Sounding(measured, Statistics(noise, tap_powers), sync.Offset(spacings, variance))


def assess(sounding: Sounding, link: RadioConfig) -> tuple[Sounding, list[bytes]]:
    """Estimate the noise again from both of the sounding's blocks, and write each item's CSI report."""
    ofdm, measured = link.ofdm, sounding.measured
    count = np.full(len(measured), SOUNDING_BLOCKS, np.float32)
    taps, error = paths.fit_taps(sounding.mean, count, sounding.statistics, ofdm)
    response, difference = scipy.fft.fft(taps), measured[:, :, :, 1] - measured[:, :, :, 0]
    statistics = Statistics(_noise(sounding, difference, response, ofdm), sounding.statistics.tap_powers)
    at_paths = paths.path_power(difference, statistics.tap_powers, ofdm)
    change = paths.change(*at_paths, 2 * statistics.noise, difference[0].size)
    gain = item_mean(power(on_used(response, ofdm))) + error / (SOUNDING_BLOCKS + 1)
    disturbance = _disturbance(statistics, error, change, link)
    error_db = np.hypot(_isi_error_db(statistics, ofdm), _phase_noise_error_db(measured, response, ofdm))
    reports = _reports(taps, gain, statistics, disturbance, change, error_db, link)
    return Sounding(measured, statistics, sounding.offset), reports


def perfect_reports(sounding: Sounding, truth: Array, noise: Array, link: RadioConfig) -> list[bytes]:
    """Under csi=perfect: from the true response [batch, rx, tx, 2, size], and the noise plus interference."""
    ofdm, last = link.ofdm, truth[:, :, :, -1]
    change = item_mean(power(on_used(last - truth[:, :, :, 0], ofdm)))
    gain, statistics = item_mean(power(on_used(last, ofdm))), replace(sounding.statistics, noise=noise)
    return _reports(
        scipy.fft.ifft(last), gain, statistics, noise, change, _isi_error_db(statistics, ofdm), link
    )


def on_used(values: Array, ofdm: Ofdm) -> Array:
    """[..., size] values on the used subcarriers alone. On a full band that is no copy."""
    return values if ofdm.is_full else values.take(ofdm.used, axis=-1)


def _noise(sounding: Sounding, difference: Array, response: Array, ofdm: Ofdm) -> Array:
    """The noise variance, from the LMMSE fit's residuals in the two blocks' mean and in their difference.

    Only the second block suffers ISI, as the data will. Where that is detected, its noise is the one that counts.
    """
    used, found = len(ofdm.used), sounding.statistics
    fitted = paths.fit_taps(difference, np.full(len(difference), 0.5, np.float32), found, ofdm)[0]
    residual = on_used(difference - scipy.fft.fft(fitted), ofdm)
    # The share of the degrees of freedom that fitting the paths leaves to the residual.
    spare = np.maximum(1 - (found.tap_powers != 0).sum(axis=1) / used, 1 / used).astype(np.float32)
    noise = (found.noise + item_mean(power(residual)) / (2 * spare)) / 2
    second = item_mean(power(on_used(sounding.mean - response, ofdm) + residual / 2)) / spare
    has_isi = second > noise * (1 + ISI_THRESHOLD / np.sqrt(residual[0].size))
    return np.maximum(np.where(has_isi, second, noise), item_mean(power(response)) / MAX_SNR + TINY)


@lru_cache(maxsize=8)
def _isi_shares(ofdm: Ofdm) -> Array:
    """The share of a path's power that becomes ISI and ICI, by its delay: [size]."""
    delays = np.arange(ofdm.size)
    return 2 * ((delays - ofdm.prefix).clip(0) * (delays < ofdm.size - paths.EARLY_DELAYS)) / ofdm.size


def _isi_error_db(statistics: Statistics, ofdm: Ofdm) -> Array:
    """The report's error from ISI, which lies in few samples, so that one symbol measures it poorly."""
    return ISI_ERROR_DB * np.minimum(
        item_sum(statistics.tap_powers * _isi_shares(ofdm)) / statistics.noise, 1
    )


def _phase_noise_error_db(measured: Array, response: Array, ofdm: Ofdm) -> Array:
    """The report's error from phase noise, whose ICI varies widely from symbol to symbol.

    It is detected as a slow error in quadrature with the time samples.
    """
    model, known = response[:, :, :, None], known_symbols(ofdm)
    signal = scipy.fft.ifft(model * known, overwrite_x=True)
    error = scipy.fft.ifft((measured - model) * known, overwrite_x=True)
    spectrum = power(scipy.fft.rfft((error * signal.conj()).imag.sum(axis=(1, 2))))
    level = item_mean(spectrum[..., 1 : 1 + PHASE_HARMONICS]) / (item_mean(spectrum) + TINY)
    return (
        PHASE_NOISE_ERROR_DB * (level > PHASE_THRESHOLD) * (level - 1) * PHASE_HARMONICS / spectrum.shape[-1]
    )


def _disturbance(statistics: Statistics, fit_error: Array, change: Array, link: RadioConfig) -> Array:
    """The noise plus the estimation error that data will meet under LS, LMMSE or pilot tracking: [batch]."""
    ofdm, noise, powers = link.ofdm, statistics.noise, statistics.tap_powers
    no_pilots = np.zeros((len(noise), 1, 1, 1, len(ofdm.pilots)), np.complex64)
    if link.estimator == "ls":
        each = estimation.pilot_least_squares(no_pilots, statistics, ofdm).disturbance[:, 0, ofdm.data]
        disturbance = np.quantile(each, LS_QUANTILE, axis=1)
    elif link.estimator == "lmmse":
        disturbance = estimation.pilot_lmmse(no_pilots, statistics, ofdm).disturbance.ravel()
    else:
        disturbance = noise + fit_error * POOLED_ERROR
        if len(moving := np.flatnonzero(change > 0)):
            share = _ageing(change[moving], powers[moving].sum(axis=1), link)
            aged = Statistics(noise[moving], powers[moving] * share[:, None])
            tracked = estimation.pilot_lmmse(no_pilots[moving], aged, ofdm).disturbance.ravel()
            disturbance[moving] = tracked + fit_error[moving]
    return disturbance + antennas.pair_interference(change, link.num_tx)


def _ageing(change: Array, gain: Array, link: RadioConfig) -> Array:
    """The squared change over `AGEING_SYMBOLS`, as a share of the gain. It is 2 between unrelated fades."""
    return np.minimum(change * (AGEING_SYMBOLS / link.block_symbols) ** 2 / (gain + TINY), 2)


def _reports(
    taps: Array,
    gain: Array,
    statistics: Statistics,
    disturbance: Array,
    change: Array,
    other_error_db: Array,
    link: RadioConfig,
) -> list[bytes]:
    """Work out the mean SINR and its standard error, and write the reports.

    `gain` is one antenna pair's mean, and `change` the response's mean squared change from one block to the next,
    or 0 if noise can explain it. `other_error_db` adds to the errors from noise, estimation and channel ageing.
    """
    pairs, noise, gain = link.num_rx * link.num_tx, statistics.noise, gain.astype(float) + TINY
    ici = change * (link.ofdm.size / link.block_samples) ** 2 / 12  # a ramp's variance over the FFT window
    snr_db = 10 * np.log10(link.num_rx * gain / (disturbance + ICI_ALLOWANCE * ici) + TINY)
    powers = power(taps).reshape(len(taps), -1).astype(float)
    diversity = (powers.sum(axis=1) ** 2 + TINY) / ((powers**2).sum(axis=1) + TINY)
    ageing = _ageing(change, gain, link)
    measuring = (1 + 2 * noise / gain) / (2 * pairs * len(link.ofdm.used))
    estimating = (1 - noise / disturbance) ** 2 / diversity
    ageing_db = np.minimum(DB_PER_NEPER * np.sqrt(2 * ageing / diversity), MAX_AGEING_ERROR_DB)
    error_db = np.hypot(DB_PER_NEPER * np.sqrt(measuring + estimating), np.hypot(ageing_db, other_error_db))
    taps = taps.reshape(len(taps), pairs, -1)
    return Reports(snr_db, error_db, np.minimum(ageing, 1), change > 0, taps).to_bytes()
