"""rx's work on a batch of data bursts before it equalises them: synchronisation and channel estimation."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.fft

from semlink.core.arrays import Array
from semlink.link.csi import sounding as known
from semlink.link.csi.sounding import Sounding
from semlink.phy import antennas, estimation, paths, sync, tracking
from semlink.phy.batches import TINY, chance_level, choose, item_mean, item_sum, per_item, power
from semlink.phy.estimation import Estimate
from semlink.phy.paths import Statistics
from semlink.phy.tracking import Start
from semlink.radio.config import RadioConfig

CLOCK_ROUNDS = 2
"""The first estimate of the clock is made through the interference that its drift causes."""
NEGLIGIBLE_BLUR = 0.005
"""Interference from a frequency offset, as a share of the noise, for which the preamble is not measured again."""
LEAST_WEIGHT = 0.05
"""A sounding that is worth less than this share of a preamble is left out."""


@dataclass(frozen=True)
class Acquired:
    grid: Array
    """With both offsets removed, and the preamble first: [batch, rx, symbols, size]."""
    estimate: Estimate
    offset_spacings: Array
    """The frequency offset that was removed, from sample 0 on: [batch]."""
    clock_offset: Array
    """How much faster rx's clock was found to run, as a share: [batch]."""
    start: Start


def acquire(
    samples: Array,
    link: RadioConfig,
    sounding: Sounding | None,
    follow_clock: bool = True,
    interpolated: bool = False,
) -> Acquired:
    """[batch, rx, n] samples, with the help of their soundings if they had any.

    Samples that were `interpolated` before they came here have lost the tone at half the sample rate.
    """
    ofdm, spacings, clock = link.ofdm, np.zeros(len(samples)), np.zeros(len(samples))
    if link.synchronises:
        first = sounding or known.measure(samples[..., : link.block_samples], ofdm.preamble[None], link)
        spacings = first.offset.spacings
    grid = sync.to_grid(samples, spacings, ofdm) if link.synchronises else ofdm.to_grid(samples)
    refines = link.synchronises and not link.single_carrier  # which has no pilots on subcarriers
    if refines and follow_clock:
        samples, grid, clock = _follow_clock(samples, grid, spacings, first.statistics, link)
    start = _start(grid, link, sounding)
    if refines:
        residual = _residual_offset(grid, start, first.offset, link)
        spacings = spacings + residual
        grid = sync.to_grid(samples, spacings, ofdm)
        start = _restart(start, residual, grid, link, sounding)
    estimate = _estimate(grid, link, start, (clock != 0) | interpolated)
    return Acquired(grid, _with_aliases(estimate, grid, link, clock != 0), spacings, clock, start)


def _estimate(grid: Array, link: RadioConfig, start: Start, resampled: Array) -> Estimate:
    """By the link's estimator."""
    ofdm, statistics = link.ofdm, start.statistics
    if link.single_carrier:
        return Estimate(start.response[:, :, :, None], (statistics.noise + start.error)[:, None, None])
    rows = pilot_measurements(grid, link)
    for item in np.flatnonzero(resampled):
        _mend_aliased_pilot(rows[item], start.response[item][:, :, None, ofdm.pilots], ofdm.inner_pilots)
    pilots = rows[:, :, :, 1:]
    if link.estimator == "ls":
        estimate = estimation.pilot_least_squares(pilots, statistics, ofdm)
    elif link.estimator == "lmmse":
        estimate = estimation.pilot_lmmse(pilots, statistics, ofdm)
    else:
        estimate = tracking.track(pilots, start, ofdm)
    if link.num_tx == 1:
        return estimate
    steps, noise = power(np.diff(rows, axis=3)), 2 * statistics.noise
    speed = np.maximum(item_mean(steps) - noise, 0)
    speed *= (start.change > 0) | (speed > noise * (chance_level(steps[0].size) - 1))
    interference = per_item(antennas.pair_interference(speed, link.num_tx), estimate.disturbance)
    return replace(estimate, disturbance=estimate.disturbance + interference)


def _with_aliases(estimate: Estimate, grid: Array, link: RadioConfig, resampled: Array) -> Estimate:
    """A drifting clock and a short filter alias the band's edges. Where inner pilots show that, it counts as noise."""
    if not resampled.any() or link.estimator != "preamble":
        return estimate
    ofdm, shapes = link.ofdm, np.ones((len(grid), 1, link.ofdm.size), np.float32)
    for item in np.flatnonzero(resampled):
        pilots = pilot_measurements(grid[item, None], link)[0, :, :, 1:]
        errors = power(pilots - estimate.response[item][..., ofdm.pilots]).reshape(-1, len(ofdm.pilots))
        levels = errors.mean(axis=0) / (np.median(errors.mean(axis=0)) + TINY)
        raised = levels > chance_level(len(errors))
        if raised[ofdm.inner_pilots].any():
            logs, period = np.log(np.where(raised, levels, 1)), ofdm.size
            shapes[item] = np.exp(
                np.interp(ofdm.frequencies, ofdm.frequencies[ofdm.pilots], logs, period=period)
            )
    return estimate if (shapes == 1).all() else replace(estimate, disturbance=estimate.disturbance * shapes)


def _mend_aliased_pilot(rows: Array, reference: Array, inner: Array) -> None:
    """Put in its place what the preamble showed there, times the common gain of the other pilots."""
    gain = (rows * reference.conj())[..., inner].sum(axis=(0, 1, 3)) / (
        power(reference[..., inner]).sum() + TINY
    )
    rows[..., ~inner] = reference[..., ~inner] * gain[:, None]


def preamble_measurements(grid: Array, link: RadioConfig) -> Array:
    """[batch, rx, tx, size]"""
    return antennas.despread_known(grid[:, :, : link.num_tx], link.ofdm.preamble, link.num_tx)[:, :, :, 0]


def pilot_measurements(grid: Array, link: RadioConfig) -> Array:
    """Of the pilot subcarriers in every block, the preamble's first: [batch, rx, tx, blocks, pilots]."""
    ofdm = link.ofdm
    values = np.tile(ofdm.pilot_symbol[ofdm.pilots], (grid.shape[2], 1))
    values[: link.num_tx] = ofdm.preamble[ofdm.pilots]
    return antennas.despread_known(grid.take(ofdm.pilots, axis=-1), values, link.num_tx)


def _start(grid: Array, link: RadioConfig, sounding: Sounding | None) -> Start:
    """The preamble, and the sounding's two measurements for as much as the channel has stood still since."""
    ofdm, measured = link.ofdm, preamble_measurements(grid, link)
    if sounding is None:
        count, change = np.ones(len(grid), np.float32), np.zeros(len(grid))
        statistics = paths.find_paths(measured, count, ofdm)
    else:
        earlier, before = sounding.measured.mean(axis=3), sounding.statistics
        earlier = paths.align(earlier, measured, before.tap_powers) if link.synchronises else earlier
        difference, values = paths.path_power(measured - earlier, before.tap_powers, ofdm)
        staleness = np.maximum(
            difference / before.noise - 1.5 * (1 + 2.5 / np.sqrt(values) + 1.5 / values), 0
        )
        weight = (1 / (0.5 + staleness)).astype(np.float32)
        weight *= (weight > LEAST_WEIGHT) & (item_sum(power(measured)) > 0)
        count, change = 1 + weight, paths.change(difference, values, 1.5 * before.noise, measured[0].size)
        measured = (measured + per_item(weight, earlier) * earlier) / per_item(count, earlier)
        found = paths.find_paths(measured, count**2 / (1 + weight**2 / 2), ofdm)
        either = (found.tap_powers + before.tap_powers) / 2
        powers = np.where(weight[:, None] > 1, found.tap_powers, either)
        statistics = Statistics((found.noise + weight * before.noise) / count, powers)
    taps, error = paths.fit_taps(measured, count, statistics, ofdm)
    return Start(measured, count, statistics, scipy.fft.fft(taps), error, change)


def _restart(
    start: Start, residual: Array, grid: Array, link: RadioConfig, sounding: Sounding | None
) -> Start:
    """The start once `residual` spacings more are removed. It only turns, unless that offset had blurred it."""
    middle = (link.block_samples + link.ofdm.prefix) / 2
    turn = per_item(np.exp(-2j * np.pi * residual * middle / link.ofdm.size), start.response)
    turned = replace(start, measured=start.measured * turn, response=start.response * turn)
    blur = (
        (np.pi * residual * link.block_samples / link.ofdm.size) ** 2 / 3 * item_mean(power(start.response))
    )
    blurred = blur > NEGLIGIBLE_BLUR * start.statistics.noise
    return choose(blurred, _start(grid, link, sounding), turned) if blurred.any() else turned


def _follow_clock(
    samples: Array, grid: Array, spacings: Array, statistics: Statistics, link: RadioConfig
) -> tuple[Array, Array, Array]:
    """The samples and their grid on tx's clock, and the clock's offset. Only those that show one are resampled."""
    ofdm, received, clock = link.ofdm, samples, np.zeros(len(samples))
    drifting = np.arange(len(samples))
    for _ in range(CLOCK_ROUNDS):
        pilots = pilot_measurements(grid[drifting] if clock.any() else grid, link)
        found = sync.clock_offset(pilots, statistics.of(drifting), link.block_samples, ofdm)
        clock[drifting] += found
        drifting = drifting[found != 0]
        if not len(drifting):
            break
        samples = samples.copy()
        for item in drifting:  # the band must be centred while it is interpolated
            cycles = spacings[item] / ofdm.size
            centred = sync.resample(sync.shift_frequency(received[item], -cycles), 1 + clock[item])
            samples[item] = sync.shift_frequency(centred, cycles)
        grid[drifting] = sync.to_grid(samples[drifting], spacings[drifting], ofdm)
    return samples, grid, clock


def _residual_offset(grid: Array, start: Start, first: sync.Offset, link: RadioConfig) -> Array:
    """What the first estimate left of the frequency offset, in spacings, from how the pilots turn."""
    ofdm, noise = link.ofdm, start.statistics.noise.astype(float)
    reference = start.response[..., None, ofdm.pilots]
    matched = (pilot_measurements(grid, link) * reference.conj()).sum(axis=(1, 2, 4))
    scale = 1 / (noise + start.error + start.change * len(ofdm.pilots))[:, None]
    gains, weights = matched * scale, item_sum(power(reference))[:, None] * scale * np.ones(matched.shape)
    gains[:, 0] = weights[:, 0] = item_sum(power(start.response[..., ofdm.used])) / noise
    radians = 2 * np.pi * link.block_samples / ofdm.size
    return sync.turn_per_block(gains, weights, first.variance * radians**2 + TINY) / radians
