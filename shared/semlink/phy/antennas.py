"""Known symbols from several antennas; and for one stream, Alamouti's code (paper B, Eq. 2) and receive combining.

OFDM symbols go in blocks of one for each transmit antenna, and the antennas share the power. A channel response
here includes that factor, so the sum of |H|² over antennas is the gain that a slot sees under Alamouti's code.
"""

from functools import lru_cache

import numba
import numpy as np
import scipy.fft

from semlink.core.arrays import Array, read_only
from semlink.phy.batches import phasors
from semlink.phy.kernel_inputs import kernel_input

HALF_POWER = np.float32(0.5**0.5)
_SIGNS = {1: np.ones((1, 1, 1), np.float32), 2: HALF_POWER * np.array([[[1], [1]], [[1], [-1]]], np.float32)}
MAX_MATRIX_BLOCKS = 64
"""Up to so many blocks, a matrix interpolates faster than two FFTs do."""


def spread_data(rows: Array, num_tx: int) -> Array:
    """[batch, symbols, n] data to what each antenna sends: [batch, tx, symbols, n]."""
    if num_tx == 1:
        return rows[:, None]
    first, second = rows[:, 0::2], rows[:, 1::2]
    antennas = [np.stack(pair, axis=2) for pair in ((first, -second.conj()), (second, first.conj()))]
    return HALF_POWER * np.stack(antennas, axis=1).reshape(len(rows), 2, *rows.shape[1:])


def spread_known(values: Array, num_tx: int) -> Array:
    """[n] known values to [tx, tx symbols, n], under an orthogonal cover that lets rx tell the antennas apart."""
    if num_tx in _SIGNS:
        return _SIGNS[num_tx] * values
    cover = scipy.fft.ifft(np.eye(num_tx, dtype=np.complex64), norm="ortho")[..., None]
    return np.where(_runs_backwards(values), cover.conj(), cover) * values


def _runs_backwards(values: Array) -> Array:
    """The cover is a row of the DFT. A CFO would turn it into the next antenna's row, and so pass for a channel, if
    it did not run backwards on half of the subcarriers: those whose known value lies in an even quadrant."""
    return values.real * values.imag < 0


def despread_known(received: Array, values: Array, num_tx: int) -> Array:
    """Least-squares responses [batch, rx, tx, blocks, n] from [batch, rx, blocks · tx, n] known symbols."""
    ratio = received * values.conj()
    if num_tx == 1:
        return ratio[:, :, None]
    if num_tx == 2:
        first, second = ratio[:, :, 0::2], ratio[:, :, 1::2]
        return np.stack([first + second, first - second], axis=2) / 2
    blocks = ratio.reshape(*ratio.shape[:2], -1, num_tx, ratio.shape[-1]).swapaxes(2, 3)
    rows = scipy.fft.fft(blocks, axis=2, norm="forward")
    return np.where(_runs_backwards(np.atleast_2d(values)[::num_tx]), rows[:, :, -np.arange(num_tx)], rows)


def at_block_middles(measured: Array, values: Array, num_tx: int) -> Array:
    """`despread_known`'s [batch, rx, tx, blocks, n] for known `values` [n], had the channel stood still in each block.

    A fade that moves leaks from one antenna's cover into the others'. So each of a block's symbols is first
    interpolated, among its like in the other blocks, to the block's middle.
    """
    return despread_known(_delayed(respread(measured, values, num_tx), _offsets(num_tx)), values, num_tx)


def respread(measured: Array, values: Array, num_tx: int) -> Array:
    """The inverse of `despread_known`, for known `values` [n]: [batch, rx, blocks, symbols, n]."""
    return np.einsum("irtbn,tsn->irbsn", measured, spread_known(values, num_tx) * np.float32(num_tx**0.5))


def at_symbols(values: Array, block_symbols: int) -> Array:
    """[..., blocks, n] values at the blocks' middles, interpolated to [..., symbols, n]."""
    if (blocks := values.shape[-2]) > MAX_MATRIX_BLOCKS:
        return _delayed(values[..., None, :], -_offsets(block_symbols))
    parts = kernel_input(values, np.complex64).view(np.float32)
    return (_interpolator(blocks, block_symbols) @ parts).view(np.complex64)


@lru_cache(maxsize=64)
def _interpolator(blocks: int, block_symbols: int) -> Array:
    """`at_symbols` as a matrix [symbols, blocks]. It is real, as a mirrored series has nothing at half its rate."""
    impulses = np.eye(blocks, dtype=np.complex64)[:, None]
    return read_only(_delayed(impulses, -_offsets(block_symbols)).real.copy())


def _offsets(block_symbols: int) -> Array:
    """Of each symbol from its block's middle, in blocks."""
    return (np.arange(block_symbols) + 0.5) / block_symbols - 0.5


def _delayed(values: Array, delays: Array) -> Array:
    """[..., blocks, 1 or symbols, n] values, each symbol's delayed by part of a block: [..., blocks · symbols, n].

    The series are mirrored at their ends, and the filter passes all frequencies, so white noise stays white.
    """
    count = values.shape[-3]
    spectra = scipy.fft.fft(np.concatenate([values, values[..., ::-1, :, :]], axis=-3), axis=-3)
    turns = phasors(-2 * np.pi * np.outer(scipy.fft.fftfreq(2 * count), delays))[..., None]
    delayed = scipy.fft.ifft(spectra * turns, axis=-3, overwrite_x=True)[..., :count, :, :]
    return delayed.reshape(*values.shape[:-3], -1, values.shape[-1])


def block_interference(speed: Array, num_tx: int, interpolated_blocks: float = 1) -> Array:
    """What a response that changes by a mean square of `speed` a block adds to the noise.

    rx takes a block's n symbols to meet one channel. They are off by (1 − 1/n²)/12 of `speed`, and so is the estimate.
    Where it interpolates between so many blocks, about one block's worth is left, at the burst's ends.
    """
    return speed * np.float32((1 - num_tx**-2) / 6 / max(interpolated_blocks, 1))


def zero_force(received: Array, response: Array) -> tuple[Array, Array]:
    """Combine the antennas and divide by the channel (paper A, Eq. 10).

    `received` is [batch, rx, symbols, n] and `response` [batch, rx, tx, blocks or 1, n]. Returns the unbiased
    symbols and their power gains, each [batch, symbols, n]. A slot of zero gain gives 0.
    """
    (batch, num_rx, num_tx, blocks, count), num_symbols = response.shape, received.shape[2]
    if received.shape != (batch, num_rx, num_symbols // num_tx * num_tx, count) or blocks not in (
        1,
        num_symbols // num_tx,
    ):
        raise ValueError(f"a response of the shape {response.shape} does not fit {received.shape} values")
    symbols, gain = (
        np.zeros((batch, num_symbols, count), np.complex64),
        np.zeros((batch, blocks, count), np.float32),
    )
    _zero_force(kernel_input(received, np.complex64), kernel_input(response, np.complex64), symbols, gain)
    return symbols, gain.repeat(num_symbols // blocks, axis=1)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _zero_force(received: Array, response: Array, symbols: Array, gains: Array) -> None:
    """Fill `symbols` [batch, symbols, n] and `gains` [batch, blocks or 1, n], which start as zeros."""
    batch, num_rx, num_tx, blocks, count = response.shape
    for item in range(batch):
        for first in range(0, symbols.shape[1], num_tx):
            block = min(first // num_tx, blocks - 1)
            gain, x0, x1 = gains[item, block], symbols[item, first], symbols[item, first + num_tx - 1]
            for rx in range(num_rx):
                h0, h1 = response[item, rx, 0, block], response[item, rx, num_tx - 1, block]
                y0, y1 = received[item, rx, first], received[item, rx, first + num_tx - 1]
                for i in range(count):
                    x0[i] += h0[i].conjugate() * y0[i]
                if num_tx == 2:
                    for i in range(count):
                        x0[i] += h1[i] * y1[i].conjugate()
                        x1[i] += h1[i].conjugate() * y0[i] - h0[i] * y1[i].conjugate()
                if block * num_tx == first:
                    for tx in range(num_tx):
                        h = response[item, rx, tx, block]
                        for i in range(count):
                            gain[i] += h[i].real * h[i].real + h[i].imag * h[i].imag
            for symbol in range(first, first + num_tx):
                x = symbols[item, symbol]
                for i in range(count):
                    scale = np.float32(1) / max(gain[i], np.float32(1e-30))
                    x[i] = complex(x[i].real * scale, x[i].imag * scale)


def mmse(symbols: Array, snr: Array) -> Array:
    """Turn zero-forced symbols of unit mean energy into their linear MMSE estimates."""
    return symbols * (snr / (1 + snr))
