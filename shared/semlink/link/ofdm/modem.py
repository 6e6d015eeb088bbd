"""OFDM modulation and ZF equalisation: from slots to samples and back, for a batch of bursts of one shape."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.fft
from numba import njit

from semlink.core.arrays import Array
from semlink.link.framing.layers import Mixture
from semlink.phy import antennas
from semlink.phy.batches import power
from semlink.phy.estimation import Estimate
from semlink.phy.ofdm import slots_to_rows
from semlink.phy.paths import MAX_SNR
from semlink.radio.config import RadioConfig

GOLDEN_STEP, GOLDEN_TURN = 40_503, 65_536
"""Their ratio is the golden one, in whole numbers so that every machine agrees."""


@dataclass(frozen=True)
class Equalised:
    symbols: Array
    """Unbiased estimates of every slot, in slot order: complex64 [batch, slots]."""
    snr: Array
    """The linear SINR of each, with interference and the estimation error counted as noise."""
    mixtures: Sequence[Mixture | None]
    """Of each burst that is in layers."""


def modulate(
    slots: Array, subcarriers: Array, depth: int, link: RadioConfig, interleaved: bool = False
) -> Array:
    """[batch, n] slots, on each item's [batch, width] subcarriers, to [batch, tx, samples].

    A single-carrier burst sends each row in time, as it stands, where OFDM would send it in frequency.
    """
    ofdm, batch = link.ofdm, len(slots)
    rows = antennas.spread_data(slots_to_rows(slots, subcarriers.shape[1], depth), link.num_tx)
    grid = known_grid(batch, rows.shape[2], link)
    body = grid[:, :, link.block_symbols :]
    _map_subcarriers(np.ascontiguousarray(rows, np.complex64), _columns(subcarriers, batch, ofdm.size), grid)
    if interleaved:
        body[:] = _time_interleaved(body, link.block_symbols, 1)
    if link.single_carrier:
        body[..., ofdm.used] = scipy.fft.fft(body[..., ofdm.used], norm="ortho")
    return ofdm.to_samples(grid)


def known_grid(batch: int, num_symbols: int, link: RadioConfig) -> Array:
    """[batch, tx, symbols, size]: the preamble, and then so many symbols that hold only their pilots."""
    ofdm, pilots, block = link.ofdm, link.ofdm.pilots, link.block_symbols
    grid = np.zeros((batch, link.num_tx, block + num_symbols, ofdm.size), np.complex64)
    grid[:, :, :block] = antennas.spread_known(ofdm.preamble, link.num_tx)
    known = antennas.spread_known(ofdm.pilot_symbol[pilots], link.num_tx)
    grid[:, :, block:, pilots] = known[:, np.arange(num_symbols) % block]
    return grid


def data_grid(layers: Array, subcarriers: Array, depth: int, link: RadioConfig, interleaved: bool) -> Array:
    """One burst's [streams, uses] symbols on its [width] subcarriers: [streams, symbols, size]."""
    rows = np.ascontiguousarray(slots_to_rows(layers, len(subcarriers), depth)[None], np.complex64)
    grid = np.zeros((*rows.shape[:3], link.ofdm.size), np.complex64)
    _map_subcarriers(rows, _columns(subcarriers[None], 1, link.ofdm.size), grid)
    return _time_interleaved(grid[0], link.block_symbols, 1) if interleaved else grid[0]


def data_slots(grids: Array, subcarriers: Array, depth: int, link: RadioConfig, interleaved: bool) -> Array:
    """The inverse of `data_grid`."""
    if grids.shape[1] % depth:
        raise ValueError(f"depth must divide the burst's {grids.shape[1]} symbols, not {depth}")
    grids = _time_interleaved(grids, link.block_symbols, -1) if interleaved else np.ascontiguousarray(grids)
    return _to_slots(
        grids, _columns(np.tile(subcarriers, (len(grids), 1)), len(grids), link.ofdm.size), depth
    )


def equalise(
    grid: Array,
    estimate: Estimate,
    subcarriers: Array,
    depth: int,
    link: RadioConfig,
    interleaved: bool = False,
) -> Equalised:
    """The data of a [batch, rx, symbols, size] grid, which starts with the preamble."""
    body = grid[:, :, link.block_symbols :]
    if link.single_carrier:
        body, estimate = _strongest_path(body, estimate, link.ofdm.used)
    symbols, gain = antennas.zero_force(body, estimate.response)
    snr = np.minimum(gain * (1 / slot_disturbance(estimate, link)), np.float32(MAX_SNR))
    if symbols.shape[1] % depth:
        raise ValueError(f"depth must divide the burst's {symbols.shape[1]} symbols, not {depth}")
    if interleaved:
        symbols, snr = (_time_interleaved(values, link.block_symbols, -1) for values in (symbols, snr))
    columns = _columns(subcarriers, len(symbols), symbols.shape[2])
    symbols, snr = (_to_slots(np.ascontiguousarray(rows), columns, depth) for rows in (symbols, snr))
    return Equalised(symbols, snr, [None] * len(symbols))


def _time_interleaved(grid: Array, block_symbols: int, sign: int) -> Array:
    """The time interleaver on [..., symbols, size], or with a `sign` of −1 its inverse.

    Subcarrier k's blocks are delayed, round the burst's end, by the fractional part of k times the golden ratio.
    """
    count, size = grid.shape[-2:]
    delays = (
        (np.arange(size) * GOLDEN_STEP % GOLDEN_TURN)
        * (count // block_symbols)
        // GOLDEN_TURN
        * block_symbols
    )
    flat = np.ascontiguousarray(grid).reshape(-1, count, size)
    return _delayed(flat, sign * delays % count).reshape(grid.shape)


@njit(cache=True, nogil=True)
def _delayed(grids: Array, delays: Array) -> Array:
    result, count = np.empty_like(grids), grids.shape[1]
    for item, symbol in np.ndindex(len(grids), count):
        for column, delay in enumerate(delays):
            result[item, symbol, column] = grids[item, symbol - delay, column]  # a negative index wraps
    return result


def _columns(subcarriers: Array, batch: int, size: int) -> Array:
    """Checked once, as the kernels check no bounds."""
    if len(subcarriers) != batch or subcarriers.min() < 0 or subcarriers.max() >= size:
        raise ValueError(f"each of {batch} bursts needs its subcarriers, from 0 to {size - 1}")
    return np.array(subcarriers, np.uint32, order="C")


@njit(cache=True, nogil=True)
def _map_subcarriers(rows: Array, subcarriers: Array, grid: Array) -> None:
    """Put [batch, tx, symbols, width] rows on each item's subcarriers, in the last symbols of its grid."""
    batch, num_tx, count, width = rows.shape
    for item, antenna, symbol in np.ndindex(batch, num_tx, count):
        row, values = grid[item, antenna, grid.shape[2] - count + symbol], rows[item, antenna, symbol]
        for column in range(width):
            row[subcarriers[item, column]] = values[column]


@njit(cache=True, nogil=True)
def _to_slots(grid: Array, subcarriers: Array, depth: int) -> Array:
    """Each item's subcarriers of a [batch, symbols, size] grid, in slot order: the inverse of `slots_to_rows`."""
    (batch, count, _), width = grid.shape, subcarriers.shape[1]
    slots = np.empty((batch, count * width), grid.dtype)
    for item, symbol in np.ndindex(batch, count):
        row, first = grid[item, symbol], symbol // depth * depth * width + symbol % depth
        for column in range(width):
            slots[item, np.uint64(first + column * depth)] = row[subcarriers[item, column]]
    return slots


def slot_disturbance(estimate: Estimate, link: RadioConfig) -> Array:
    """What a slot's power gain is divided by to give its SNR: float32 [batch, symbols or 1, size or 1]."""
    disturbance = (link.num_tx * estimate.disturbance).astype(np.float32)
    disturbance = disturbance.repeat(link.block_symbols, axis=1) if disturbance.shape[1] > 1 else disturbance
    return (
        disturbance if estimate.symbol_excess is None else disturbance + link.num_tx * estimate.symbol_excess
    )


def _strongest_path(body: Array, estimate: Estimate, used: Array) -> tuple[Array, Estimate]:
    """Time samples aligned on the strongest path, and that path's gain. The other paths are ISI."""
    taps = scipy.fft.ifft(estimate.response[:, :, :, :1, used])
    delay = np.abs(taps).argmax(axis=-1, keepdims=True)
    positions = (np.arange(len(used)) + delay[:, :, 0]) % len(used)
    aligned = np.zeros_like(body)
    aligned[..., used] = np.take_along_axis(scipy.fft.ifft(body[..., used], norm="ortho"), positions, axis=-1)
    strongest = np.take_along_axis(taps, delay, axis=-1)
    others = np.maximum(power(taps).sum(axis=-1, keepdims=True) - power(strongest), 0).mean(axis=(1, 2))
    return aligned, Estimate(strongest.repeat(body.shape[-1], axis=-1), estimate.disturbance + others)
