"""A survey of one channel that may move or be jammed: several soundings, and the silences between them."""

from dataclasses import replace
from functools import reduce

import numpy as np

from semlink.core.arrays import Array
from semlink.link.csi import interfered, pooling
from semlink.link.csi.assessment import Assessment, assess
from semlink.link.csi.follow_up import FollowUp
from semlink.link.csi.measurements import read_interference, read_measurements
from semlink.link.csi.motion import Series, moving_reports
from semlink.link.csi.outlook import Outlook
from semlink.link.csi.pulses import Silence, listen
from semlink.link.csi.sounding import Interference, Sounding, known_symbols, on_used
from semlink.phy import paths
from semlink.phy.batches import power
from semlink.phy.ofdm import Ofdm
from semlink.phy.paths import Statistics
from semlink.radio.config import RadioConfig

FALSE_FORECAST = 0.004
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
    assessed = assess(heard.of(kept), view)
    series = Series(assessed.sounding.each(), times[kept])
    if not (found.pulses or found.excess.any() or before):  # or the earlier ones may be spoiled
        older = read_measurements(earlier, link).each()
        series = Series(older + series.soundings, np.append(np.negative(follow_up.ages), series.times))
    *others, last = series.soundings
    moves = np.median(assessed.change) > 0 or any(
        pooling.has_moved(other, last, view.ofdm, FALSE_FORECAST)[0] for other in others
    )
    latest, outlook = _summed_up(assessed, bool(moves), view.ofdm), Outlook()
    if found.pulses:
        latest, outlook = _among_pulses(latest, listened, bool(untouched.any()), follow_up, view, found)
    if moves:
        reports = moving_reports(series, latest, found, outlook, follow_up, link)
    else:
        reports = interfered.reports_through(latest, found, link, outlook)
    return reports.to_bytes()[0], interfered.measurements(latest, found, link)[0]


def _summed_up(heard: Assessment, moves: bool, ofdm: Ofdm) -> Assessment:
    """One channel's soundings as a batch of one: their mean or, if it moves, the last with the paths of them all."""
    soundings = heard.sounding.each()
    best = _with_all_paths(heard.sounding, ofdm) if moves else reduce(pooling.pooled, soundings)
    return replace(
        pooling.refitted(heard.of(-1), best, ofdm),
        change=np.zeros(1),
        other_error_db=heard.other_error_db.mean(keepdims=True),
        num_noise_values=heard.num_noise_values.sum(keepdims=True),
    )


def _with_all_paths(soundings: Sounding, ofdm: Ofdm) -> Sounding:
    """The last one. A path that is in a fade now will come back, so the soundings are searched as if antennas."""
    last, together = soundings.each()[-1], soundings.mean.reshape(1, -1, *soundings.mean.shape[2:])
    powers = paths.find_paths(together, last.count, ofdm).tap_powers
    return replace(last, statistics=Statistics(soundings.statistics.noise.mean(keepdims=True), powers))


def _among_pulses(
    heard: Assessment,
    listened: Silence,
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
