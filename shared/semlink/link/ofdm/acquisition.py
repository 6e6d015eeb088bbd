"""Acquisition of a batch of data bursts: CFO and SFO correction, and channel estimation."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import scipy.fft

from semlink.core.arrays import Array
from semlink.link.csi import sounding as known
from semlink.link.csi.sounding import Sounding, on_used
from semlink.phy import antennas, estimation, interference, paths, sync, tracking
from semlink.phy.batches import TINY, chance_level, choose, item_mean, item_sum, per_item, power
from semlink.phy.estimation import Estimate
from semlink.phy.ofdm import Ofdm
from semlink.phy.paths import Statistics
from semlink.phy.tracking import PreambleEstimate, residual_noise
from semlink.radio.config import RadioConfig

SFO_ROUNDS = 2
"""The first estimate of the SFO is made through the ICI that the SFO causes."""
NEGLIGIBLE_ICI = 0.005
"""If the residual CFO's ICI is less than this share of the noise, the preamble is not measured again."""
LEAST_WEIGHT = 0.05
"""A sounding that is worth less than this share of a preamble is left out."""


@dataclass(frozen=True)
class Acquired:
    grid: Array
    """With the CFO and the SFO removed, and the preamble first: [batch, rx, symbols, size]."""
    estimate: Estimate
    cfo_spacings: Array
    """The CFO that was removed, from sample 0 on: [batch]."""
    sfo: Array
    """The SFO: how much faster rx's clock was found to run, as a share: [batch]."""
    start: PreambleEstimate
    """The channel estimate at the preamble."""
    pilots: Array
    """The LS estimates at the data blocks' pilots: [batch, rx, tx, blocks, pilots]."""
    link: RadioConfig
    """As the estimate sees it."""


def acquire(
    samples: Array,
    link: RadioConfig,
    sounding: Sounding | None,
    correct_sfo: bool = True,
    interpolated: bool = False,
    spoiled: Array | None = None,
) -> Acquired:
    """Synchronise [batch, rx, n] samples and estimate their channel, with the help of any soundings.

    Samples that were `interpolated` before they came here have lost the tone at half the sample rate. The known
    symbols of the `spoiled` blocks, bool [blocks], are jammed or were not sent. The preamble is the first.
    """
    ofdm, spacings, clock = link.ofdm, np.zeros(len(samples)), np.zeros(len(samples))
    stand_in = sounding if spoiled is not None and spoiled[0] else None
    if link.synchronises:
        preamble = samples[..., : link.block_samples]
        first = sounding or known.measure(preamble, ofdm.preamble[None], link, notched=bool(ofdm.avoided))
        spacings = first.offset.spacings
    grid = sync.to_grid(samples, spacings, ofdm) if link.synchronises else ofdm.to_grid(samples)
    refines = link.synchronises and not link.single_carrier  # which has no pilots on subcarriers
    pilots = pilot_measurements(grid, link, spoiled)
    if refines and correct_sfo:
        samples, grid, pilots, clock = _correct_sfo(
            samples, grid, pilots, spacings, first.statistics, link, spoiled
        )
    start = _from_sounding(stand_in, ofdm) if stand_in else _estimate_at_preamble(grid, link, sounding)
    if refines:
        residual = _residual_cfo(pilots, start, first.offset, link, stand_in is None)
        spacings = spacings + residual
        grid = sync.to_grid(samples, spacings, ofdm)
        pilots = pilot_measurements(grid, link, spoiled)
        start = (
            _turned_to(start, pilots, ofdm)
            if stand_in
            else _correct_for_cfo(start, residual, grid, link, sounding)
        )
    if spoiled is not None and spoiled[0] and not sounding:
        start = _with_noise_of_pilots(start, pilots)
    estimate = _estimate_blocks(pilots, link, start, (clock != 0) | interpolated)
    pilots = pilots[:, :, :, 1:]
    if stand_in and link.synchronises:
        estimate = _with_phase_error(estimate, pilots, start, ofdm)
    return Acquired(
        grid, _with_aliasing(estimate, pilots, link, clock != 0), spacings, clock, start, pilots, link
    )


def given(
    samples: Array, link: RadioConfig, truth: Array, noise: Array, spoiled: Array | None = None
) -> Acquired:
    """Under csi=perfect. The truth leaves out interference and distortion, which the known symbols show."""
    ofdm, zeros = link.ofdm, np.zeros(len(samples))
    grid = ofdm.to_grid(samples)
    measured, pilots = preamble_measurements(grid, link), pilot_measurements(grid, link, spoiled)
    if spoiled is None or not spoiled[0]:
        noise = residual_noise(measured[..., ofdm.used], truth[..., 0, ofdm.used], noise)
    if not link.single_carrier:
        noise = residual_noise(pilots, truth[..., ofdm.pilots], noise)
    estimate = Estimate(truth[:, :, :, 1:] if truth.shape[3] > 1 else truth, noise[:, None, None])
    statistics = Statistics(noise, np.zeros((len(noise), ofdm.size)))
    start = PreambleEstimate(measured, zeros + 1, statistics, truth[:, :, :, 0], zeros, zeros)
    return Acquired(grid, estimate, zeros, zeros, start, pilots[:, :, :, 1:], link)


def _from_sounding(sounding: Sounding, ofdm: Ofdm) -> PreambleEstimate:
    """In place of a preamble's."""
    taps, error = paths.fit_taps(sounding.mean, sounding.count, sounding.statistics, ofdm)
    response, still = scipy.fft.fft(taps), np.zeros(len(taps))
    return PreambleEstimate(sounding.mean, sounding.count, sounding.statistics, response, error, still)


def _turned_to(start: PreambleEstimate, pilots: Array, ofdm: Ofdm) -> PreambleEstimate:
    """At the common phase of the data's pilots, since the CFO's error has turned the channel since the sounding."""
    matched = item_sum(pilots[:, :, :, 1:] * start.response[..., None, ofdm.pilots].conj())
    turn = per_item(np.exp(1j * np.angle(matched)), start.response)
    return replace(start, measured=start.measured * turn, response=start.response * turn)


def _with_phase_error(estimate: Estimate, pilots: Array, start: PreambleEstimate, ofdm: Ofdm) -> Estimate:
    """Add the error of a common phase that rests on the data's pilots alone."""
    energy = pilots.shape[3] * item_sum(power(start.response[..., ofdm.pilots])) + TINY
    error = item_mean(power(start.response)) * np.minimum(
        (start.statistics.noise + start.error) / (2 * energy), 2
    )
    return replace(estimate, disturbance=estimate.disturbance + per_item(error, estimate.disturbance))


def _with_noise_of_pilots(start: PreambleEstimate, pilots: Array) -> PreambleEstimate:
    """A jammed preamble is all that shows the paths, but it is worth little, and its noise is not the data's."""
    noise = np.minimum(item_mean(power(np.diff(pilots, axis=3))) / 2 + TINY, start.statistics.noise)
    count = start.count * noise / start.statistics.noise
    return replace(start, count=count, statistics=replace(start.statistics, noise=noise))


def _estimate_blocks(rows: Array, link: RadioConfig, start: PreambleEstimate, resampled: Array) -> Estimate:
    """Estimate each block's channel by LS, LMMSE or pilot tracking, from `pilot_measurements`."""
    ofdm, statistics = link.ofdm, start.statistics
    if link.single_carrier:
        return Estimate(start.response[:, :, :, None], (statistics.noise + start.error)[:, None, None])
    rows = rows.copy(order="K") if resampled.any() else rows
    for item in np.flatnonzero(resampled):
        _replace_nyquist_pilot(rows[item], start.response[item][:, :, None, ofdm.pilots], ofdm.inner_pilots)
    pilots = rows[:, :, :, 1:]
    if link.multiplexes:
        pilots = antennas.at_block_middles(pilots, ofdm.pilot_symbol[ofdm.pilots], link.num_tx)
    if link.estimator == "ls":
        estimate = estimation.pilot_least_squares(pilots, statistics, ofdm)
    elif link.estimator == "lmmse":
        estimate = estimation.pilot_lmmse(pilots, statistics, ofdm)
    else:
        estimate = tracking.track(pilots, start, ofdm)
    if link.num_tx == 1:
        return estimate
    steps, noise = power(np.diff(rows, axis=3)), 2 * statistics.noise
    change = np.maximum(item_mean(steps) - noise, 0)
    change *= (start.change > 0) | (change > noise * (chance_level(steps[0].size) - 1))
    interference = antennas.block_interference(
        change, link.num_tx, pilots.shape[3] if link.multiplexes else 1
    )
    return replace(estimate, disturbance=estimate.disturbance + per_item(interference, estimate.disturbance))


def _with_aliasing(estimate: Estimate, pilots: Array, link: RadioConfig, resampled: Array) -> Estimate:
    """Add to the noise the aliasing that an SFO causes at the band's edges, where inner pilots show it."""
    if not resampled.any() or link.estimator != "preamble":
        return estimate
    ofdm, shapes = link.ofdm, np.ones((len(pilots), 1, link.ofdm.size), np.float32)
    for item in np.flatnonzero(resampled):
        errors = power(pilots[item] - estimate.response[item][..., ofdm.pilots]).reshape(-1, len(ofdm.pilots))
        levels = errors.mean(axis=0) / (np.median(errors.mean(axis=0)) + TINY)
        raised = levels > chance_level(len(errors))
        if raised[ofdm.inner_pilots].any():
            logs, period = np.log(np.where(raised, levels, 1)), ofdm.size
            shapes[item] = np.exp(
                np.interp(ofdm.frequencies, ofdm.frequencies[ofdm.pilots], logs, period=period)
            )
    return estimate if (shapes == 1).all() else replace(estimate, disturbance=estimate.disturbance * shapes)


def _replace_nyquist_pilot(rows: Array, reference: Array, inner: Array) -> None:
    """Resampling aliases the Nyquist pilot: use the preamble's estimate there, times the other pilots' common gain."""
    gain = (rows * reference.conj())[..., inner].sum(axis=(0, 1, 3)) / (
        power(reference[..., inner]).sum() + TINY
    )
    rows[..., ~inner] = reference[..., ~inner] * gain[:, None]


def preamble_measurements(grid: Array, link: RadioConfig) -> Array:
    """The LS estimate from the preamble: [batch, rx, tx, size]."""
    preamble = grid[:, :, : link.block_symbols]
    return antennas.despread_known(preamble, link.ofdm.preamble, link.num_tx)[:, :, :, 0]


def pilot_measurements(grid: Array, link: RadioConfig, spoiled: Array | None = None) -> Array:
    """The LS estimates at the pilots of every block, the preamble's first: [batch, rx, tx, blocks, pilots]."""
    values = _pilot_values(link.ofdm, link.block_symbols)
    values = values.take(np.arange(grid.shape[2]), axis=0, mode="clip")
    pilots = antennas.despread_known(grid.take(link.ofdm.pilots, axis=-1), values, link.num_tx)
    return pilots if spoiled is None else interference.bridged(pilots, spoiled)


@lru_cache(maxsize=8)
def _pilot_values(ofdm: Ofdm, block_symbols: int) -> Array:
    """Those of each of the preamble's symbols, and then of any data symbol: [block_symbols + 1, pilots]."""
    return np.stack([*[ofdm.preamble] * block_symbols, ofdm.pilot_symbol]).take(ofdm.pilots, axis=1)


def change_threshold(count: Array) -> Array:
    """What the mean power of `count` complex Gaussian values of variance 1 exceeds at a false-alarm rate of 0.7%.

    It fits the gamma distribution's quantile.
    """
    return 1 + 2.5 / np.sqrt(count) + 1.5 / count


def _estimate_at_preamble(grid: Array, link: RadioConfig, sounding: Sounding | None) -> PreambleEstimate:
    """The LMMSE estimate from the preamble and the sounding, which weighs less the more the channel has changed."""
    ofdm, measured = link.ofdm, preamble_measurements(grid, link)
    if sounding is None:
        count, change = np.ones(len(grid), np.float32), np.zeros(len(grid))
        statistics = paths.find_paths(measured, count, ofdm)
    else:
        earlier, before = sounding.mean, sounding.statistics
        earlier = paths.align(earlier, measured, before.tap_powers) if link.synchronises else earlier
        difference, values = paths.path_power(measured - earlier, before.tap_powers, ofdm)
        variance = 1 + 1 / sounding.count  # of that difference on a still channel, in units of the noise
        staleness = np.maximum(difference / before.noise - variance * change_threshold(values), 0)
        weight = (1 / (1 / sounding.count + staleness)).astype(np.float32)
        weight *= (weight > LEAST_WEIGHT) & (item_sum(power(measured)) > 0)
        count = 1 + weight
        change = paths.change(difference, values, variance * before.noise, measured[0].size)
        measured = (measured + per_item(weight, earlier) * earlier) / per_item(count, earlier)
        found = paths.find_paths(measured, count**2 / (1 + weight**2 / sounding.count), ofdm)
        either = (found.tap_powers + before.tap_powers) / 2
        powers = np.where(weight[:, None] > 1, found.tap_powers, either)
        statistics = Statistics((found.noise + weight * before.noise) / count, powers)
    taps, error = paths.fit_taps(measured, count, statistics, ofdm)
    return PreambleEstimate(measured, count, statistics, scipy.fft.fft(taps), error, change)


def _correct_for_cfo(
    start: PreambleEstimate, residual: Array, grid: Array, link: RadioConfig, sounding: Sounding | None
) -> PreambleEstimate:
    """Correct the preamble's estimate for the residual CFO: rotate it, or estimate again if the ICI is significant."""
    turn = per_item(np.exp(-2j * np.pi * residual * link.block_middle(0) / link.ofdm.size), start.response)
    turned = replace(start, measured=start.measured * turn, response=start.response * turn)
    ici = (np.pi * residual * link.block_samples / link.ofdm.size) ** 2 / 3 * item_mean(power(start.response))
    again = ici > NEGLIGIBLE_ICI * start.statistics.noise
    return choose(again, _estimate_at_preamble(grid, link, sounding), turned) if again.any() else turned


def _correct_sfo(
    samples: Array,
    grid: Array,
    pilots: Array,
    spacings: Array,
    statistics: Statistics,
    link: RadioConfig,
    spoiled: Array | None,
) -> tuple[Array, Array, Array, Array]:
    """The samples, their grid and its pilots on tx's clock, and the SFO. Only items that show one are resampled."""
    ofdm, received, clock = link.ofdm, samples, np.zeros(len(samples))
    drifting = np.arange(len(samples))
    for _ in range(SFO_ROUNDS):
        found = sync.clock_offset(pilots[drifting], statistics.of(drifting), link.block_samples, ofdm)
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
        pilots = pilot_measurements(grid, link, spoiled)
    return samples, grid, pilots, clock


def _residual_cfo(
    pilots: Array, start: PreambleEstimate, first: sync.Offset, link: RadioConfig, has_preamble: bool
) -> Array:
    """The residual CFO in subcarrier spacings, from the pilots' common phase in each block."""
    ofdm, noise = link.ofdm, start.statistics.noise.astype(float)
    reference = start.response[..., None, ofdm.pilots]
    matched = (pilots * reference.conj()).sum(axis=(1, 2, 4))
    scale = 1 / (noise + start.error + start.change * len(ofdm.pilots))[:, None]
    gains, weights = matched * scale, item_sum(power(reference))[:, None] * scale * np.ones(matched.shape)
    gains[:, 0] = weights[:, 0] = has_preamble * item_sum(power(on_used(start.response, ofdm))) / noise
    radians = 2 * np.pi * link.block_samples / ofdm.size
    turn = sync.turn_per_block(gains, weights, first.variance * radians**2 + TINY)
    return (sync.centred_turn(pilots[:, :, :, 1:], turn) if link.multiplexes else turn) / radians
