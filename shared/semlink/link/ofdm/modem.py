"""From slots to a burst's samples and back, for a batch of bursts of one shape."""

from dataclasses import dataclass

import numpy as np
import scipy.fft

from semlink.core.arrays import Array
from semlink.phy import antennas
from semlink.phy.batches import power
from semlink.phy.estimation import Estimate
from semlink.phy.ofdm import rows_to_slots, slots_to_rows
from semlink.phy.paths import MAX_SNR
from semlink.radio.config import RadioConfig


@dataclass(frozen=True)
class Equalised:
    symbols: Array
    """Unbiased estimates of every slot, in slot order: complex64 [batch, slots]."""
    snr: Array
    """The linear SNR of each, with interference and the estimation error counted as noise."""


def modulate(slots: Array, subcarriers: Array, depth: int, link: RadioConfig) -> Array:
    """[batch, n] slots, on each item's [batch, width] subcarriers, to [batch, tx, samples].

    A single-carrier burst sends each row in time, as it stands, where OFDM would send it in frequency.
    """
    ofdm, pilots = link.ofdm, link.ofdm.pilots
    rows = antennas.spread_data(slots_to_rows(slots, subcarriers.shape[1], depth), link.num_tx)
    batch, num_tx, num_symbols, _ = rows.shape
    grid = np.zeros((batch, num_tx, num_tx + num_symbols, ofdm.size), np.complex64)
    grid[:, :, :num_tx] = antennas.spread_known(ofdm.preamble, num_tx)
    body = grid[:, :, num_tx:]
    body[..., pilots] = np.tile(
        antennas.spread_known(ofdm.pilot_symbol[pilots], num_tx), (1, num_symbols // num_tx, 1)
    )
    for item in range(batch):
        body[item][..., subcarriers[item]] = rows[item]
    if link.single_carrier:
        body[..., ofdm.used] = scipy.fft.fft(body[..., ofdm.used], norm="ortho")
    return ofdm.to_samples(grid)


def equalise(grid: Array, estimate: Estimate, subcarriers: Array, depth: int, link: RadioConfig) -> Equalised:
    """The data of a [batch, rx, symbols, size] grid, which starts with the preamble."""
    body = grid[:, :, link.num_tx :]
    if link.single_carrier:
        body, estimate = _strongest_path(body, estimate, link.ofdm.used)
    symbols, gain = antennas.zero_force(body, estimate.response)
    snr = np.minimum(gain * (1 / slot_disturbance(estimate, link)), np.float32(MAX_SNR))

    def in_slot_order(rows: Array) -> Array:
        return rows_to_slots(
            np.stack([r.take(s, axis=1) for r, s in zip(rows, subcarriers, strict=True)]), depth
        )

    return Equalised(in_slot_order(symbols), in_slot_order(snr))


def slot_disturbance(estimate: Estimate, link: RadioConfig) -> Array:
    """What a slot's power gain is divided by to give its SNR: float32 [batch, symbols or 1, size or 1]."""
    disturbance = (link.num_tx * estimate.disturbance).astype(np.float32)
    return disturbance.repeat(link.num_tx, axis=1) if disturbance.shape[1] > 1 else disturbance


def _strongest_path(body: Array, estimate: Estimate, used: Array) -> tuple[Array, Estimate]:
    """Time samples aligned on the strongest path, and that path's gain. The other paths interfere."""
    taps = scipy.fft.ifft(estimate.response[:, :, :, :1, used])
    delay = np.abs(taps).argmax(axis=-1, keepdims=True)
    positions = (np.arange(len(used)) + delay[:, :, 0]) % len(used)
    aligned = np.zeros_like(body)
    aligned[..., used] = np.take_along_axis(scipy.fft.ifft(body[..., used], norm="ortho"), positions, axis=-1)
    strongest = np.take_along_axis(taps, delay, axis=-1)
    others = np.maximum(power(taps).sum(axis=-1, keepdims=True) - power(strongest), 0).mean(axis=(1, 2))
    return aligned, Estimate(strongest.repeat(body.shape[-1], axis=-1), estimate.disturbance + others)
