"""A survey of one channel that may move or be jammed: several soundings, and the silences between them."""

from dataclasses import dataclass, replace
from functools import reduce
from statistics import NormalDist

import numpy as np
import scipy.fft

from semlink.core.arrays import Array
from semlink.link.csi import interfered, pooling
from semlink.link.csi.assessment import (
    Assessment,
    assess,
    expected_disturbance,
    pilot_disturbance,
    reports_of,
)
from semlink.link.csi.follow_up import FollowUp
from semlink.link.csi.forecast import OUTAGE, History, doppler_of, forecast
from semlink.link.csi.measurements import read_interference, read_measurements
from semlink.link.csi.outlook import Motion, Outlook
from semlink.link.csi.pulses import Listened, listen
from semlink.link.csi.report import Reports
from semlink.link.csi.sounding import SOUNDING_BLOCKS, Interference, Sounding, known_symbols, on_used
from semlink.phy import antennas, paths
from semlink.phy.batches import TINY, item_mean, power
from semlink.phy.paths import Statistics
from semlink.radio.config import RadioConfig

TRACKED_BAND = 5.0
"""Following a Doppler of f_d cycles a block lets through a share of the pilots' noise of this many times f_d."""
MOTION_ERROR_DB = 0.4
"""One deviation of what tracking and an aged loading cost, about the forecast's allowance for them."""
FALSE_MOTION = 0.004
"""The chance that two soundings of a still channel differ enough for a forecast, which costs a little margin."""
PULSE_ERROR_DB = 0.1
"""One deviation of what it costs that each symbol's noise is known only from its pilots."""
SPOILED_NOISE = 2.0
"""Among pulses, a sounding is left out if its noise is this many times the least."""


def survey_answer(
    samples: Array, silence: Array, earlier: Array, follow_up: FollowUp, link: RadioConfig
) -> tuple[bytes, Array]:
    """The CSI report and rx's row, from [sounding, rx, n] samples, [rx, n] of silence and the `earlier` rows."""
    listened, before = listen(silence, link), read_interference(earlier, link)
    if rare := next((each.pulses for each in before.values() if each.pulses), None):
        listened = listened.after(rare, max(follow_up.ages), link)
    samples, untouched = listened.blank(samples, link)
    heard, found = interfered.measure_through(samples, known_symbols(link.ofdm), link, listened.steady)
    found = replace(found, pulses=listened.pulses)
    view, times = interfered.avoiding(link, found), np.array(follow_up.starts(link))
    kept = np.arange(len(samples))
    if found.pulses:
        noise, clean = heard.statistics.noise, untouched if untouched.any() else ~untouched
        kept = np.flatnonzero(clean & (noise <= SPOILED_NOISE * noise[clean].min()))
    series = _Series(assess(heard.of(kept), view), times[kept], found, link, view)
    if not (found.pulses or found.excess.any() or before):
        series = replace(series, earlier=read_measurements(earlier, link), ages=np.array(follow_up.ages))
    moves = series.moves()
    latest = series.latest() if moves else series.pooled()
    outlook = Outlook()
    if found.pulses:
        latest, outlook = _among_pulses(latest, listened, bool(untouched.any()), follow_up, view, found)
    if moves:
        start = int(times[-1]) + SOUNDING_BLOCKS * link.block_samples + follow_up.pause
        reports = _moving_reports(series, latest, outlook, start, follow_up)
    else:
        reports = interfered.reports_through(latest, found, link, outlook)
    return reports.to_bytes()[0], interfered.measurements(latest, found, link)[0]


@dataclass(frozen=True)
class _Series:
    """One channel's soundings in the order of time, as a batch."""

    heard: Assessment
    times: Array
    found: Interference
    link: RadioConfig
    view: RadioConfig
    earlier: Sounding | None = None
    """Those from before the survey, if they can be trusted."""
    ages: Array | None = None

    def soundings(self) -> list[Sounding]:
        batches = filter(None, (self.earlier, self.heard.sounding))
        return [batch.of(np.array([item])) for batch in batches for item in range(len(batch.count))]

    def moves(self) -> bool:
        """Whether the last sounding differs from any other."""
        *others, last = self.soundings()
        moved = any(pooling.has_moved(other, last, self.view.ofdm, FALSE_MOTION)[0] for other in others)
        return moved or bool(np.median(self.heard.change) > 0)

    def pooled(self) -> Assessment:
        """The survey's own soundings as one."""
        return self._as(reduce(pooling.pooled, self.soundings()[-len(self.times) :]))

    def latest(self) -> Assessment:
        """The last sounding, with the paths of them all: a path that is in a fade now will come back."""
        own, last = self.heard.sounding, self.soundings()[-1]
        together = own.mean.reshape(1, -1, *own.mean.shape[2:])
        powers = paths.find_paths(together, last.count, self.view.ofdm).tap_powers
        statistics = Statistics(own.statistics.noise.mean(keepdims=True), powers)
        heard = self._as(replace(last, statistics=statistics))
        return replace(heard, num_noise_values=self.heard.num_noise_values.sum(keepdims=True))

    def history(self, latest: Assessment) -> tuple[History, Array]:
        """And each sounding's gain on the data subcarriers, over all antenna pairs: [sounding, subcarrier]."""
        ofdm, soundings, statistics = self.view.ofdm, self.soundings(), latest.sounding.statistics
        times = self.times if self.ages is None else np.append(-self.ages, self.times)
        own = self.heard.sounding
        means = np.concatenate(
            [*(each.mean for each in soundings), own.measured[:, :, :, 0], own.measured[:, :, :, 1]]
        )
        counts = np.concatenate(
            [*(each.count for each in soundings), np.ones(2 * len(own.count), np.float32)]
        )
        taps, errors = paths.fit_taps(means, counts, statistics.of(np.zeros(len(means), int)), ofdm)
        whole = scipy.fft.fft(taps)
        responses = on_used(whole, ofdm).reshape(len(taps), -1).astype(complex)
        count, gains = len(times), item_mean(power(responses))
        # The pairs: each sounding and the next; the first and the last; and the two blocks of each new one.
        first = np.array([*range(count - 1), 0, *range(count, count + len(own.count))])
        second = np.array([*range(1, count), count - 1, *range(count + len(own.count), len(taps))])
        overlaps = np.abs(item_mean(responses[first] * responses[second].conj()))
        gain = gains[:count].mean() + TINY
        matched = power(scipy.fft.ifft(whole[:count] * ofdm.occupied)).mean(axis=0, dtype=float)
        diversity = max(matched.sum() ** 2 / ((matched**2).sum() + TINY**2) * len(ofdm.used) / ofdm.size, 1)
        noise = errors[first] + errors[second]
        history = History(
            times=times.astype(float),
            lags=np.append(
                times[second[:count]] - times[first[:count]], [self.link.block_samples] * len(own.count)
            ),
            distances=np.maximum(gains[first] + gains[second] - 2 * overlaps, 0) / gain,
            noise=noise / gain,
            diversity=diversity,
        )
        return history, power(whole[:count][..., self.link.ofdm.data]).sum(axis=(1, 2))

    def _as(self, sounding: Sounding) -> Assessment:
        heard = self.heard
        last = replace(
            heard,
            sounding=heard.sounding.of(np.array([-1])),
            change=np.zeros(1),
            other_error_db=heard.other_error_db.mean(keepdims=True),
            num_noise_values=heard.num_noise_values[-1:],
        )
        return pooling.refitted(last, sounding, self.view.ofdm)


def _among_pulses(
    heard: Assessment,
    listened: Listened,
    clean: bool,
    follow_up: FollowUp,
    view: RadioConfig,
    found: Interference,
) -> tuple[Assessment, Outlook]:
    """With the noise of a typical symbol, and the share of the capacity that the others lose."""
    statistics, gain = heard.sounding.statistics, float(power(on_used(heard.response, view.ofdm)).mean())
    typical, erased = listened.cost(gain, found, view)
    noise = np.maximum(statistics.noise * clean, typical).astype(np.float32)
    sounding = replace(heard.sounding, statistics=replace(statistics, noise=noise))
    erased *= 1 if follow_up.may_retry else listened.margin(follow_up.burst)
    error_db = np.hypot(heard.other_error_db, PULSE_ERROR_DB)
    return replace(heard, sounding=sounding, other_error_db=error_db), Outlook(erased=erased)


def _moving_reports(
    series: _Series, latest: Assessment, outlook: Outlook, start: int, follow_up: FollowUp
) -> Reports:
    link, view, found = series.link, series.view, series.found
    history, gains = series.history(latest)
    doppler = doppler_of(history, link.block_samples)
    disturbance = _tracked_disturbance(
        latest, doppler, follow_up.burst, gains.mean() / link.num_rx / link.num_tx, view
    )
    each = link.num_tx * (interfered.without_excess(disturbance, found, view) + found.excess[link.ofdm.data])
    snr = np.expm1(np.log1p(gains / each).mean(axis=1))
    num_values = SOUNDING_BLOCKS * len(view.ofdm.used)
    ahead = forecast(history, snr, num_values, start, follow_up.duration, follow_up.burst, link.block_samples)
    likely_db, sure_db, last_db = 10 * np.log10(np.array([ahead.likely_snr, ahead.sure_snr, snr[-1]]) + TINY)
    # The fade and the report's error are independent, so one margin covers both, and tx is to add no other.
    error_db = np.hypot(reports_of(latest, link).error_db[0], MOTION_ERROR_DB)
    margin_db = np.hypot(likely_db - sure_db, NormalDist().inv_cdf(OUTAGE) * error_db)
    outlook = replace(outlook, motion=Motion(ahead.doppler, likely_db, margin_db))
    reports = interfered.reports_through(latest, found, link, outlook, disturbance)
    return replace(
        reports,
        mean_snr_db=reports.mean_snr_db + likely_db - last_db,
        error_db=np.zeros(1),
        decorrelation=np.array([ahead.decorrelation]),
        moving=np.array([True]),
    )


def _tracked_disturbance(
    heard: Assessment, doppler: float, burst: int, gain: float, link: RadioConfig
) -> Array:
    """The noise, the ICI and the estimation error of a burst over which rx follows this Doppler."""
    statistics, turn = heard.sounding.statistics, 2 * np.pi * doppler
    ici = np.array(gain * (turn * link.ofdm.size) ** 2 / 24)
    ici = ici + antennas.pair_interference(np.array(gain * (turn * link.block_samples) ** 2 / 2), link.num_tx)
    if link.estimator != "preamble" or link.csi == "perfect":
        return expected_disturbance(heard, link) + ici
    let_through = min((TRACKED_BAND * doppler + 2 / burst) * link.block_samples, 1)
    noise = (statistics.noise + ici) * let_through
    moved = Statistics(noise, statistics.tap_powers * min((turn * burst) ** 2 / 6, 1))
    return statistics.noise + ici + pilot_disturbance(moved, link.ofdm) - noise
