"""From slots to a burst's samples and back, for a batch of bursts of one shape."""

from dataclasses import dataclass

import numpy as np
import scipy.fft

from semlink.arrays import Array
from semlink.link.config import LinkConfig
from semlink.link.csi import comb
from semlink.phy import antennas, estimation, ofdm
from semlink.phy.estimation import Estimate, Statistics
from semlink.phy.ofdm import NUM_SUBCARRIERS, PILOTS, PREAMBLE


@dataclass(frozen=True)
class Equalised:
    symbols: Array
    """Unbiased estimates of every slot, in slot order: complex64 [batch, slots]."""
    snr: Array
    """The linear SNR of each, with the estimation error counted as noise."""
    response: Array
    """The channel estimate for the first data symbol: [batch, rx, tx, 272]."""


def sounding_samples(num_tx: int) -> Array:
    """The preamble and one all-pilot symbol, from each antenna: [tx, n]."""
    known = [antennas.spread_known(values, num_tx) for values in (PREAMBLE, PILOTS)]
    return ofdm.to_samples(np.concatenate(known, axis=1))


def measure_sounding(samples: Array, num_tx: int) -> Array:
    """Least-squares responses [batch, rx, tx, 2, 272] from received soundings [batch, rx, n]."""
    return antennas.despread_known(
        ofdm.to_grid(samples), np.stack([PREAMBLE, PILOTS]).repeat(num_tx, 0), num_tx
    )


def modulate(slots: Array, subcarriers: Array, depth: int, link: LinkConfig) -> Array:
    """[batch, n] slots, on each item's [batch, width] subcarriers, to [batch, tx, samples].

    A single-carrier burst sends each row in time, as it stands, where OFDM would send it in frequency.
    """
    rows = antennas.spread_data(ofdm.slots_to_rows(slots, subcarriers.shape[1], depth), link.num_tx)
    batch, num_tx, num_symbols, _ = rows.shape
    pilots = comb(link.num_pilots).pilots
    grid = np.empty((batch, num_tx, num_tx + num_symbols, NUM_SUBCARRIERS), np.complex64)
    grid[:, :, :num_tx] = antennas.spread_known(PREAMBLE, num_tx)
    body = grid[:, :, num_tx:]
    body[..., pilots] = np.tile(antennas.spread_known(PILOTS[pilots], num_tx), (1, num_symbols // num_tx, 1))
    for item in range(batch):
        body[item][..., subcarriers[item]] = rows[item]
    if link.single_carrier:
        body[:] = scipy.fft.fft(body, norm="ortho")
    return ofdm.to_samples(grid)


def demodulate(
    samples: Array,
    subcarriers: Array,
    depth: int,
    link: LinkConfig,
    statistics: Statistics | None,
    truth: Array | None = None,
) -> Equalised:
    """Estimate the channel and equalise [batch, rx, samples].

    Without `statistics` from a sounding, they come from the preamble. `truth` is a perfect response.
    """
    grid = ofdm.to_grid(samples)
    estimate, statistics = estimate_channel(grid, link, statistics, truth)
    body, response = grid[:, :, link.num_tx :], estimate.response
    if link.single_carrier:
        body, response = _strongest_path(body, response)
    symbols, gain = antennas.zero_force(body, response)
    snr = gain * (1 / (link.num_tx * (statistics.noise + estimate.error)))[:, None, None]

    def in_slot_order(rows: Array) -> Array:
        return ofdm.rows_to_slots(
            np.stack([r.take(s, axis=1) for r, s in zip(rows, subcarriers, strict=True)]), depth
        )

    snr = np.minimum(snr, np.float32(estimation.MAX_SNR))
    return Equalised(in_slot_order(symbols), in_slot_order(snr), estimate.response[:, :, :, 0])


def estimate_channel(
    grid: Array, link: LinkConfig, statistics: Statistics | None, truth: Array | None = None
) -> tuple[Estimate, Statistics]:
    """What rx equalises a burst's [batch, rx, symbols, subcarriers] with, here and in `semlink.torch.Channel`."""
    preamble = antennas.despread_known(grid[:, :, : link.num_tx], PREAMBLE, link.num_tx)
    statistics = statistics or estimation.measure_statistics(preamble)
    if truth is not None:
        return Estimate(truth, np.zeros(len(truth), np.float32)), statistics
    if link.single_carrier:
        return estimation.full_band_lmmse(preamble, statistics), statistics
    return _estimate(preamble, grid[:, :, link.num_tx :], link, statistics), statistics


def _estimate(preamble: Array, body: Array, link: LinkConfig, statistics: Statistics) -> Estimate:
    pilots = comb(link.num_pilots).pilots
    measured = antennas.despread_known(body.take(pilots, axis=-1), PILOTS[pilots], link.num_tx)
    if link.estimator == "ls":
        return estimation.pilot_least_squares(measured, pilots, statistics)
    if link.estimator == "lmmse":
        return estimation.pilot_lmmse(measured, pilots, statistics)
    return estimation.preamble_lmmse(preamble, measured, pilots, statistics)


def _strongest_path(body: Array, response: Array) -> tuple[Array, Array]:
    """Time samples aligned on the strongest path, and that path's gain. The other paths interfere."""
    taps = scipy.fft.ifft(response[:, :, :, :1])
    delay = np.abs(taps).argmax(axis=-1, keepdims=True)
    positions = (np.arange(NUM_SUBCARRIERS) + delay[:, :, 0]) % NUM_SUBCARRIERS
    aligned = np.take_along_axis(scipy.fft.ifft(body, norm="ortho"), positions, axis=-1)
    return aligned, np.take_along_axis(taps, delay, axis=-1).repeat(NUM_SUBCARRIERS, axis=-1)
