"""The CSI report of a channel that moves: its history, the forecast from that, and what tracking it will cost."""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
import scipy.fft

from semlink.core.arrays import Array
from semlink.link.csi import interfered
from semlink.link.csi.assessment import Assessment, expected_disturbance, pilot_disturbance, reports_of
from semlink.link.csi.follow_up import FollowUp
from semlink.link.csi.forecast import OUTAGE, History, doppler_of, forecast
from semlink.link.csi.outlook import Motion, Outlook
from semlink.link.csi.report import Reports
from semlink.link.csi.sounding import SOUNDING_BLOCKS, Interference, Sounding, on_used
from semlink.phy import antennas, paths
from semlink.phy.batches import TINY, item_mean, power
from semlink.phy.paths import Statistics
from semlink.radio.config import RadioConfig

TRACKED_BAND = 5.0
"""Following a Doppler of f_d cycles a block lets through a share of the pilots' noise of this many times f_d."""
MOTION_ERROR_DB = 0.4
"""One deviation of what tracking and an aged loading cost, about the forecast's allowance for them."""


@dataclass(frozen=True)
class Series:
    """One channel's soundings, each a batch of one, and when they began."""

    soundings: list[Sounding]
    times: Array


def moving_reports(
    series: Series,
    latest: Assessment,
    found: Interference,
    outlook: Outlook,
    follow_up: FollowUp,
    link: RadioConfig,
) -> Reports:
    """For a batch of one. `latest` is the last sounding, with the paths of them all."""
    view, block = interfered.avoiding(link, found), link.block_samples
    history, gains = _history(series, latest.sounding.statistics, view)
    gains, pair_gain = gains[:, link.ofdm.data], gains[:, link.ofdm.used].mean() / (link.num_rx * link.num_tx)
    disturbance = _tracked_disturbance(latest, doppler_of(history, block), follow_up.burst, pair_gain, view)
    each = link.num_tx * (interfered.without_excess(disturbance, found, view) + found.excess[link.ofdm.data])
    snr, num_values = (
        np.expm1(np.log1p(gains / each).mean(axis=1)),
        latest.sounding.count[0] * len(view.ofdm.used),
    )
    start = follow_up.starts(link)[-1] + SOUNDING_BLOCKS * block + follow_up.pause
    ahead = forecast(history, snr, num_values, start, follow_up.duration, follow_up.burst, block)
    likely_db, sure_db, last_db = 10 * np.log10(np.array([ahead.likely_snr, ahead.sure_snr, snr[-1]]) + TINY)
    measuring_db = reports_of(latest, link).error_db
    if link.multiplexes:
        # tx joins the fade and the report's error, since the fade's part depends on the number of streams. Their
        # SINR falls as the precoder ages, so the last burst is the worst.
        margin_db, error_db, decorrelation = likely_db - sure_db, measuring_db, ahead.last_decorrelation
    else:
        # The fade and the report's error are independent, so one margin covers both, and tx is to add no other.
        deviation_db = np.hypot(measuring_db[0], MOTION_ERROR_DB)
        margin_db = np.hypot(likely_db - sure_db, NormalDist().inv_cdf(OUTAGE) * deviation_db)
        error_db, decorrelation = np.zeros(1), ahead.decorrelation
    outlook = replace(outlook, motion=Motion(ahead.doppler, likely_db, margin_db))
    reports = interfered.reports_through(latest, found, link, outlook, disturbance)
    return replace(
        reports,
        mean_snr_db=reports.mean_snr_db + likely_db - last_db,
        error_db=error_db,
        decorrelation=np.array([decorrelation]),
        moving=np.array([True]),
    )


def _history(series: Series, statistics: Statistics, link: RadioConfig) -> tuple[History, Array]:
    """And each sounding's power gain, summed over the antenna pairs: [sounding, size].

    Each sounding is compared with the next, the first with the last, and any that still has two blocks with itself.
    """
    ofdm, soundings, count = link.ofdm, series.soundings, len(series.times)
    whole = [each.measured for each in soundings if each.measured.shape[3] == SOUNDING_BLOCKS]
    means = np.concatenate(
        [each.mean for each in soundings] + [each[:, :, :, n] for each in whole for n in (0, 1)]
    )
    counts = np.concatenate([*(each.count for each in soundings), np.ones(len(means) - count, np.float32)])
    first = np.array([*range(count - 1), 0, *range(count, len(means), 2)])
    second = np.array([*range(1, count), count - 1, *range(count + 1, len(means), 2)])
    lags = np.append(
        series.times[second[:count]] - series.times[first[:count]], [link.block_samples] * len(whole)
    )

    taps, errors = paths.fit_taps(means, counts, statistics.of(np.zeros(len(means), int)), ofdm)
    responses = scipy.fft.fft(taps)
    vectors = on_used(responses, ofdm).reshape(len(taps), -1).astype(complex)
    gains, overlaps = item_mean(power(vectors)), np.abs(item_mean(vectors[first] * vectors[second].conj()))
    gain = gains[:count].mean() + TINY
    matched = power(scipy.fft.ifft(responses[:count] * ofdm.occupied)).mean(axis=0, dtype=float) / gain
    diversity = max(matched.sum() ** 2 / ((matched**2).sum() + TINY) * len(ofdm.used) / ofdm.size, 1)
    distances = np.maximum(gains[first] + gains[second] - 2 * overlaps, 0) / gain
    history = History(
        series.times.astype(float), lags, distances, (errors[first] + errors[second]) / gain, diversity
    )
    return history, power(responses[:count]).sum(axis=(1, 2))


def _tracked_disturbance(
    heard: Assessment, doppler: float, burst: int, gain: float, link: RadioConfig
) -> Array:
    """The noise, the ICI and the estimation error of a burst over which rx follows this Doppler."""
    statistics, turn = heard.sounding.statistics, 2 * np.pi * doppler
    ici = np.array(gain * (turn * link.ofdm.size) ** 2 / 24)
    speed, blocks = np.array(gain * (turn * link.block_samples) ** 2 / 2), burst / link.block_samples
    ici = ici + antennas.block_interference(speed, link.num_tx, blocks if link.multiplexes else 1)
    if link.estimator != "preamble" or link.csi == "perfect":
        return expected_disturbance(heard, link) + ici
    let_through = min((TRACKED_BAND * doppler + 2 / burst) * link.block_samples, 1)
    noise = (statistics.noise + ici) * let_through
    moved = Statistics(noise, statistics.tap_powers * min((turn * burst) ** 2 / 6, 1))
    return statistics.noise + ici + pilot_disturbance(moved, link.ofdm) - noise
