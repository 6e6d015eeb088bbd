"""rx's answer to a batch of soundings, most of which are of still and clean channels.

Where one is not, its report says so, and tx may then ask for a survey.
"""

from dataclasses import replace

import numpy as np

from semlink.core.arrays import Array
from semlink.link.csi import interfered, pooling
from semlink.link.csi.assessment import Assessment, assess, reports_of, with_truth
from semlink.link.csi.follow_up import FollowUp
from semlink.link.csi.measurements import read_interference, read_measurements, with_row, write_measurements
from semlink.link.csi.motion import Series, moving_reports
from semlink.link.csi.outlook import Outlook
from semlink.link.csi.pulses import listen
from semlink.link.csi.sounding import (
    SOUNDING_BLOCKS,
    Interference,
    expected_grid,
    known_symbols,
    measure,
    on_used,
    thinned,
)
from semlink.phy import blanking, interference
from semlink.phy.batches import TINY, item_mean
from semlink.phy.tracking import residual_noise
from semlink.radio.config import RadioConfig
from semlink.radio.signals import Genie

JAMMED = Outlook(seems_jammed=True)
FALSE_MOTION, RARE_FALSE_MOTION = 0.04, 0.004
"""The share of still channels that pass for moving ones, which costs a survey. The first is for the first check of a
message without HARQ, which a miss may cost."""
MAX_MEMORY = 4
"""Earlier soundings count for no more than so many new ones, so that a drift too slow to show is followed."""
DISTORTION_DEVIATIONS = 2.0
"""The soundings' noise holds distortion if it is this many of its standard deviations above the silence's."""


def first_answer(
    samples: Array, link: RadioConfig, num_sounded: int | None, genie: Genie | None
) -> tuple[list[bytes], Array]:
    """The CSI reports, and rx's measurements."""
    heard, spoiled = _assessed(samples, link, num_sounded)
    table, items = write_measurements(heard.sounding), np.flatnonzero(spoiled).tolist()
    outlooks = dict.fromkeys(items, JAMMED)
    reports = replace(reports_of(_as_told(heard, genie, link), link), outlooks=outlooks).to_bytes()
    for item in [] if num_sounded else items:
        again, found = interfered.assess_through(samples[item], link)
        table = with_row(table, item, interfered.measurements(again, found, link)[0])
        (reports[item],) = interfered.reports_through(again, found, link, JAMMED).to_bytes()
    return reports, table


def check_answer(
    samples: Array,
    silence: Array,
    follow_up: FollowUp,
    link: RadioConfig,
    num_sounded: int | None,
    genie: Genie | None,
) -> tuple[list[bytes], Array]:
    """The same for a second sounding, which is pooled with the last one unless either shows motion or interference."""
    heard, spoiled = _assessed(samples, link, num_sounded)
    ofdm, rows, latest = link.ofdm, follow_up.earlier[:, -1], heard.sounding
    before, symbols = read_measurements(rows, link), silence.shape[2] // ofdm.symbol_samples
    quiet = on_used(interfered.noise_powers(silence, latest.offset.spacings, link), ofdm)
    impulsive = blanking.is_impulsive(silence)
    spoiled |= interference.has_outlier(quiet, symbols) | impulsive
    spoiled |= pooling.noise_differs(before, latest, heard.num_noise_values)
    spoiled[list(read_interference(rows, link))] = True
    moved = pooling.has_moved(
        before,
        latest,
        ofdm,
        RARE_FALSE_MOTION if follow_up.may_retry or len(follow_up.ages) > 1 else FALSE_MOTION,
    ) | (heard.change > 0)
    unsettled = spoiled | moved
    before = replace(
        before, count=np.where(unsettled, 0, np.minimum(before.count, MAX_MEMORY * latest.count))
    )
    heard = pooling.refitted(heard, pooling.pooled(before, latest), ofdm)
    heard = replace(heard, data_blocks=-(-follow_up.burst // link.block_samples))
    if follow_up.may_retry:
        heard = _with_noise_of_silence(heard, item_mean(quiet), symbols * link.num_rx * len(ofdm.used))
    outlooks = {item: Outlook(moved[item], spoiled[item]) for item in np.flatnonzero(unsettled).tolist()}
    reports = replace(
        reports_of(_as_told(heard, genie, link, latest.measured), link), outlooks=outlooks
    ).to_bytes()
    table = write_measurements(heard.sounding)
    for item in np.flatnonzero(impulsive).tolist():  # the survey's own silence may fall between two pulses
        own = heard.of(item).sounding
        found = replace(Interference.absent(own), pulses=listen(silence[item], link).pulses)
        table = with_row(table, item, write_measurements(own, found)[0])
    for item in np.flatnonzero(moved & ~spoiled & follow_up.is_last).tolist():
        reports[item] = _forecast_report(heard.of(item), follow_up.earlier[item], follow_up, link)
    return reports, table


def _forecast_report(heard: Assessment, earlier: Array, follow_up: FollowUp, link: RadioConfig) -> bytes:
    """From so few soundings a forecast has a wide margin, but it is better than none."""
    soundings = [*read_measurements(earlier, link).each(), heard.sounding]
    series = Series(soundings, np.append(np.negative(follow_up.ages), follow_up.starts(link)))
    powers = np.mean([each.statistics.tap_powers for each in soundings], axis=0)
    latest = replace(heard.sounding, statistics=replace(heard.sounding.statistics, tap_powers=powers))
    heard = replace(pooling.refitted(heard, latest, link.ofdm), change=np.zeros(1))
    return moving_reports(series, heard, Interference.absent(latest), Outlook(), follow_up, link).to_bytes()[
        0
    ]


def _assessed(samples: Array, link: RadioConfig, num_sounded: int | None) -> tuple[Assessment, Array]:
    """And whether each item shows interference.

    The subcarriers that a thin sounding leaves empty add to what is known of the noise. Its fit stands in for a
    measurement of the whole band.
    """
    view = thinned(link, num_sounded)
    known = known_symbols(view.ofdm)
    heard = assess(measure(samples, known, view), view)
    if view is link:
        return heard, interfered.shows_interference(heard.sounding.measured, heard.response, link)
    sounding, used, share = heard.sounding, link.ofdm.used, len(view.ofdm.used) / len(link.ofdm.used)
    model = expected_grid(heard.response, known, link.num_tx)
    powers = interfered.noise_powers(samples, sounding.offset.spacings, link, model)
    empty = powers[:, np.setdiff1d(used, view.ofdm.used)]
    filled = replace(
        sounding, measured=(heard.response * link.ofdm.occupied)[:, :, :, None], count=share * sounding.count
    )
    # They do not show what the fit misses of the paths, so they count for no more than the sounded ones.
    num_values = min(SOUNDING_BLOCKS * link.num_rx * empty.shape[1], int(heard.num_noise_values[0]))
    heard = _with_noise_of_silence(
        replace(heard, sounding=filled, is_thin=True), item_mean(empty), num_values
    )
    return heard, interfered.stands_out(powers[:, used], SOUNDING_BLOCKS, heard.response, link.ofdm)


def _with_noise_of_silence(heard: Assessment, quiet: Array, num_values: int) -> Assessment:
    """A long silence shows the noise far better than the soundings, but not the distortion that the signal brings."""
    statistics, own = heard.sounding.statistics, heard.num_noise_values
    alike = np.abs(statistics.noise / (quiet + TINY) - 1) < DISTORTION_DEVIATIONS / np.sqrt(own)
    noise = np.where(
        alike, (own * statistics.noise + num_values * quiet) / (own + num_values), statistics.noise
    )
    sounding = replace(heard.sounding, statistics=replace(statistics, noise=noise.astype(np.float32)))
    return replace(heard, sounding=sounding, num_noise_values=own + alike * num_values)


def _as_told(
    heard: Assessment, genie: Genie | None, link: RadioConfig, measured: Array | None = None
) -> Assessment:
    """Under csi=perfect the truth takes the fit's place. It leaves out interference, which the sounding shows."""
    if genie is None:
        return heard
    measured, used = heard.sounding.measured if measured is None else measured, link.ofdm.used
    noise = residual_noise(measured[..., -1:, used], genie.response[..., -1:, used], genie.noise(link.num_tx))
    return with_truth(heard, genie.response, noise, link.ofdm)
