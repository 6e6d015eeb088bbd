"""From a sounding to the CSI report: the SINR that the data will meet, and how sure that is."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import scipy.fft

from semlink.core.arrays import Array
from semlink.link.csi.report import Reports
from semlink.link.csi.sounding import (
    AGEING_SYMBOLS,
    DB_PER_NEPER,
    SOUNDING_BLOCKS,
    Sounding,
    known_symbols,
    on_used,
)
from semlink.phy import antennas, estimation, paths
from semlink.phy.batches import TINY, item_mean, item_sum, power
from semlink.phy.ofdm import Ofdm
from semlink.phy.paths import MAX_SNR, Statistics
from semlink.radio.config import RadioConfig

ISI_ERROR_DB, PHASE_NOISE_ERROR_DB = 0.8, 5.0
"""The report's error where all of the noise is of that kind, fitted to simulations of 100 paths and of 10 Hz."""
DIRECTED_ERROR_DB = 0.5
"""The same for streams, where it all comes from one direction. It is fitted to another link on tdl-c."""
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
MAX_AGEING_ERROR_DB = 4.0


@dataclass(frozen=True)
class Assessment:
    """What a batch's soundings say of the channel. Every array but `taps` is [batch]."""

    sounding: Sounding
    taps: Array
    """The LMMSE fit: [batch, rx, tx, size]."""
    response: Array
    fit_error: Array
    change: Array
    """The response's mean squared change from one block to the next, or 0 if noise can explain it."""
    other_error_db: Array
    """The report's error from ISI and phase noise."""
    num_noise_values: Array
    """How many values the noise was measured on."""
    is_thin: bool = False
    """It is of a thin sounding, whose data will have no preamble to improve on it."""
    data_blocks: int = 1
    """How many blocks that data is known to have."""

    def of(self, item: int) -> "Assessment":
        """As a batch of one."""
        arrays: dict[str, Any] = {
            name: value[[item]] for name, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        return replace(self, sounding=self.sounding.of(np.array([item])), **arrays)


def assess(sounding: Sounding, link: RadioConfig) -> Assessment:
    """Estimate the noise again from both of the sounding's blocks, and how the channel changes between them."""
    ofdm, measured = link.ofdm, sounding.measured
    taps, error = paths.fit_taps(sounding.mean, sounding.count, sounding.statistics, ofdm)
    response, difference = scipy.fft.fft(taps), measured[:, :, :, 1] - measured[:, :, :, 0]
    statistics = Statistics(_noise(sounding, difference, response, ofdm), sounding.statistics.tap_powers)
    at_paths = paths.path_power(difference, statistics.tap_powers, ofdm)
    change = paths.change(*at_paths, 2 * statistics.noise, difference[0, ..., 0].size * _resolution(ofdm))
    error_db = np.hypot(_isi_error_db(statistics, ofdm), _phase_noise_error_db(measured, response, ofdm))
    if link.max_streams > 1:
        error_db = np.hypot(error_db, _directed_noise_error_db(measured, response, ofdm))
    values = np.full(len(taps), SOUNDING_BLOCKS * link.num_rx * link.num_tx * len(ofdm.used))
    refined = Sounding(measured, statistics, sounding.offset, sounding.count)
    return Assessment(refined, taps, response, error, change, error_db, values)


def with_truth(heard: Assessment, truth: Array, noise: Array, ofdm: Ofdm) -> Assessment:
    """Under csi=perfect: with the true response [batch, rx, tx, 2, size], and the noise plus interference."""
    last, statistics = truth[:, :, :, -1], replace(heard.sounding.statistics, noise=noise)
    return replace(
        heard,
        sounding=replace(heard.sounding, statistics=statistics),
        taps=scipy.fft.ifft(last),
        response=last,
        fit_error=np.zeros(len(last)),
        change=item_mean(power(on_used(last - truth[:, :, :, 0], ofdm))),
        other_error_db=_isi_error_db(statistics, ofdm),
    )


def mean_gain(heard: Assessment, ofdm: Ofdm) -> Array:
    """One antenna pair's, with the part of it that the fit has shrunk away and the data's preamble will show."""
    return item_mean(power(on_used(heard.response, ofdm))) + heard.fit_error * (not heard.is_thin) / (
        heard.sounding.count + 1
    )


def reports_of(heard: Assessment, link: RadioConfig, disturbance: Array | None = None) -> Reports:
    """The mean SINR and its standard error. By default the `disturbance` is that of data sent at once."""
    noise, change = heard.sounding.statistics.noise, heard.change
    gain = mean_gain(heard, link.ofdm).astype(float) + TINY
    disturbance = expected_disturbance(heard, link) if disturbance is None else disturbance
    ici = change * (link.ofdm.size / link.block_samples) ** 2 / 12  # a ramp's variance over the FFT window
    snr_db = 10 * np.log10(link.num_rx * gain / (disturbance + ICI_ALLOWANCE * ici) + TINY)
    powers = power(heard.taps).reshape(len(gain), -1).astype(float)
    diversity = (powers.sum(axis=1) ** 2 + TINY) / ((powers**2).sum(axis=1) + TINY)
    ageing = _ageing(change, gain, link)
    num_values = heard.sounding.count * (link.num_rx * link.num_tx * len(link.ofdm.used))
    measuring = 1 / heard.num_noise_values + 2 * noise / gain / num_values
    estimating = (1 - np.minimum(noise / disturbance, 1)) ** 2 / diversity
    ageing_db = np.minimum(DB_PER_NEPER * np.sqrt(2 * ageing / diversity), MAX_AGEING_ERROR_DB)
    error_db = np.hypot(
        DB_PER_NEPER * np.sqrt(measuring + estimating), np.hypot(ageing_db, heard.other_error_db)
    )
    taps = heard.taps.reshape(len(gain), link.num_rx * link.num_tx, -1)
    return Reports(snr_db, error_db, np.minimum(ageing, 1), change > 0, taps, for_streams=link.multiplexes)


def expected_disturbance(heard: Assessment, link: RadioConfig) -> Array:
    """The noise plus the estimation error that data will meet under LS, LMMSE or pilot tracking: [batch]."""
    ofdm, statistics, change = link.ofdm, heard.sounding.statistics, heard.change
    noise, powers, count = statistics.noise, statistics.tap_powers, heard.sounding.count
    if link.csi == "perfect":
        return noise
    if link.estimator == "ls":
        no_pilots = np.zeros((len(noise), 1, 1, 1, len(ofdm.pilots)), np.complex64)
        each = estimation.pilot_least_squares(no_pilots, statistics, ofdm).disturbance[:, 0, ofdm.data]
        disturbance = np.quantile(each, LS_QUANTILE, axis=1)
    elif link.estimator == "lmmse":
        disturbance = pilot_disturbance(statistics, ofdm)
    else:
        if heard.is_thin:  # the data's pilots alone give the common phase
            disturbance = (noise + heard.fit_error) * (1 + 1 / (2 * len(ofdm.pilots) * heard.data_blocks))
        else:  # the data's preamble is averaged in
            disturbance = noise + heard.fit_error * (count / (count + 1))
        if len(moving := np.flatnonzero(change > 0)):
            share = _ageing(change[moving], powers[moving].sum(axis=1), link)
            aged = Statistics(noise[moving], powers[moving] * share[:, None])
            disturbance[moving] = pilot_disturbance(aged, ofdm) + heard.fit_error[moving]
    return disturbance + antennas.block_interference(change, link.num_tx)


def pilot_disturbance(statistics: Statistics, ofdm: Ofdm) -> Array:
    """The noise plus the error of an LMMSE estimate from one block's pilots: [batch]."""
    no_pilots = np.zeros((len(statistics.noise), 1, 1, 1, len(ofdm.pilots)), np.complex64)
    return estimation.pilot_lmmse(no_pilots, statistics, ofdm).disturbance.ravel()


def _resolution(ofdm: Ofdm) -> int:
    """Of how many independent values a response is made: fewer where only some subcarriers are measured."""
    return ofdm.size - len(ofdm.avoided)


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
def isi_shares(ofdm: Ofdm) -> Array:
    """The share of a path's power that becomes ISI and ICI, by its delay: [size]."""
    delays = np.arange(ofdm.size)
    return 2 * ((delays - ofdm.prefix).clip(0) * (delays < ofdm.size - paths.EARLY_DELAYS)) / ofdm.size


def _isi_error_db(statistics: Statistics, ofdm: Ofdm) -> Array:
    """The report's error from ISI, which lies in few samples, so that one symbol measures it poorly."""
    return ISI_ERROR_DB * np.minimum(item_sum(statistics.tap_powers * isi_shares(ofdm)) / statistics.noise, 1)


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


def _directed_noise_error_db(measured: Array, response: Array, ofdm: Ofdm) -> Array:
    """The report's error from noise that comes from one direction, as another link's does, and so hits some streams.

    It shows as a correlation between rx's antennas that lasts from one subcarrier to the next.
    """
    left = on_used(measured - response[:, :, :, None], ofdm).astype(complex)
    between = (left[:, 1:] * left[:, :-1].conj()).mean(axis=(2, 3))
    lasting = item_mean((between[..., 1:] * between[..., :-1].conj()).real)
    return DIRECTED_ERROR_DB * np.sqrt(np.clip(lasting / (item_mean(power(left)) ** 2 + TINY), 0, 1))


def _ageing(change: Array, gain: Array, link: RadioConfig) -> Array:
    """The squared change over `AGEING_SYMBOLS`, as a share of the gain. It is 2 between unrelated fades."""
    return np.minimum(change * (AGEING_SYMBOLS / link.block_symbols) ** 2 / (gain + TINY), 2)
