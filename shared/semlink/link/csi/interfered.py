"""Measuring known symbols through interference: the spoiled subcarriers are left out, as guards are."""

from dataclasses import replace

import numpy as np
import scipy.fft

from semlink.core.arrays import Array
from semlink.link.csi import sounding
from semlink.link.csi.assessment import Assessment, assess, expected_disturbance, isi_shares, reports_of
from semlink.link.csi.measurements import write_measurements
from semlink.link.csi.outlook import Outlook
from semlink.link.csi.report import Reports
from semlink.link.csi.sounding import Interference, Sounding, on_used
from semlink.phy import interference, paths, sync
from semlink.phy.batches import power
from semlink.phy.ofdm import Ofdm
from semlink.radio.config import RadioConfig

ROUNDS = 2
"""The first fit to the known symbols is made through the interference, and so smears some of it over the band."""
ISI_ALLOWANCE = 1.5
"""ISI is far from white too, so interference must be this many times what the late paths would cause."""
SHAPE_ERROR_DB = 0.15
"""One deviation of what the interference's shape adds to a report's error: its weak skirts go unseen."""
MAX_SIR = 200.0
"""What a fit leaves this far below the signal may be distortion, such as a clock offset's, and counts as noise."""


def avoiding(link: RadioConfig, found: Interference) -> RadioConfig:
    """The link as estimation should see it."""
    return link.avoiding(interference.spoiled_subcarriers(found.excess, found.floor, link.ofdm))


def shows_interference(measured: Array, response: Array, link: RadioConfig) -> Array:
    """bool [batch], from LS estimates [batch, rx, tx, blocks, size] and their fit [batch, rx, tx, size]."""
    errors = on_used(power(measured - response[:, :, :, None]), link.ofdm)
    errors = errors.reshape(len(errors), -1, errors.shape[-1])
    # One interferer reaches all of rx's antennas alike, so only the blocks count as independent.
    return stands_out(errors.mean(axis=1), measured.shape[3], response, link.ofdm) & (not link.single_carrier)


def stands_out(powers: Array, count: int, response: Array, ofdm: Ofdm) -> Array:
    """Whether the powers [batch, n] that a fit of this response leaves, each a mean of `count`, show interference."""
    found = interference.has_outlier(powers, count)
    for item in np.flatnonzero(found):
        isi = power(scipy.fft.ifft(response[item])).mean(axis=(0, 1)) @ isi_shares(ofdm)
        found[item] = powers[item].mean() > max(power(response[item]).mean() / MAX_SIR, ISI_ALLOWANCE * isi)
    return found


def noise_powers(samples: Array, spacings: Array, link: RadioConfig, model: Array | float = 0) -> Array:
    """[batch, size]: what each subcarrier of [batch, rx, n] samples holds besides the grid `model`."""
    grid = sync.to_grid(samples, spacings, link.ofdm)
    return power(grid - model).mean(axis=(1, 2)) / np.float32(link.num_tx)


def interference_in(powers: Array, count: int, link: RadioConfig) -> Interference:
    """From each subcarrier's noise power [size], a mean of `count`."""
    floor = interference.noise_floor(powers[link.ofdm.used], count)
    return Interference(interference.excess_by_subcarrier(powers, count, link.ofdm), floor)


def measure_through(
    samples: Array, known: Array, link: RadioConfig, silence: Array | None = None
) -> tuple[Sounding, Interference]:
    """`sounding.measure` for repeats [count, rx, n] of one transmission's `known` symbols, and their interference.

    The [rx, n] samples of any `silence` show the interference best. Without them, or if it comes only with the
    signal, it is what the fit leaves of the known symbols.
    """
    heard, view = sounding.measure(samples, known, link), link
    for _ in range(ROUNDS):
        found = _found(samples, known, silence, heard, view, link)
        if (narrowed := avoiding(link, found)).ofdm == view.ofdm:
            break
        view = narrowed
        heard = sounding.measure(samples, known * view.ofdm.occupied, view, notched=True)
    return heard, found


def assess_through(samples: Array, link: RadioConfig) -> tuple[Assessment, Interference]:
    """One sounding's [rx, n] samples, as a batch of one."""
    heard, found = measure_through(samples[None], sounding.known_symbols(link.ofdm), link)
    return assess(heard, avoiding(link, found)), found


def measurements(heard: Assessment, found: Interference, link: RadioConfig) -> Array:
    """The table of a batch of one, in which the fit stands in for the subcarriers that were left out."""
    whole = np.where(
        avoiding(link, found).ofdm.occupied, heard.sounding.mean, heard.response * link.ofdm.occupied
    )
    return write_measurements(replace(heard.sounding, measured=whole[:, :, :, None]), found)


def _found(
    samples: Array, known: Array, silence: Array | None, heard: Sounding, view: RadioConfig, link: RadioConfig
) -> Interference:
    silent = None
    if silence is not None:
        powers = noise_powers(silence[None], np.median(heard.offset.spacings)[None], link)[0]
        if (
            silent := interference_in(powers, silence.shape[1] // link.ofdm.symbol_samples, link)
        ).excess.any():
            return silent
    response = scipy.fft.fft(paths.fit_taps(heard.mean, heard.count, heard.statistics, view.ofdm)[0])
    powers = noise_powers(
        samples, heard.offset.spacings, link, sounding.expected_grid(response, known, link.num_tx)
    )
    # Distortion that follows a moving fade's shape may stand out in one sounding, but not in most of them.
    if silent and stands_out(on_used(powers, link.ofdm), len(known), response, link.ofdm).mean() <= 0.5:
        return silent
    return interference_in(powers.mean(axis=0), len(samples) * len(known), link)


def without_excess(disturbance: Array, found: Interference, view: RadioConfig) -> Array:
    """A disturbance that was measured on the view's subcarriers, less their mean interference."""
    return np.maximum(disturbance - found.excess[view.ofdm.used].mean(), np.minimum(disturbance, found.floor))


def reports_through(
    heard: Assessment,
    found: Interference,
    link: RadioConfig,
    outlook: Outlook,
    disturbance: Array | None = None,
) -> Reports:
    """For a batch of one. Its SNR is that without the interference, whose shape goes in the outlook."""
    view = avoiding(link, found)
    disturbance = expected_disturbance(heard, view) if disturbance is None else disturbance
    reports, clean = reports_of(heard, link, disturbance), without_excess(disturbance, found, view)
    if found.excess.any():
        outlook = replace(outlook, noise_db=10 * np.log10(1 + found.excess / clean))
        reports = replace(reports, error_db=np.hypot(reports.error_db, SHAPE_ERROR_DB))
    snr_db = reports.mean_snr_db + 10 * np.log10(disturbance / clean)
    return replace(reports, mean_snr_db=snr_db, outlooks={0: outlook})
