"""One or two antennas at each end (paper B, Eq. 2): Alamouti's code, and combining with equalisation.

With two transmit antennas, OFDM symbols go in pairs, and each antenna has half the power. A channel response
here includes that factor, so the sum of |H|² over antennas is the gain that a slot sees.
"""

import numba
import numpy as np

from semlink.core.arrays import Array
from semlink.phy.kernel_inputs import kernel_input

HALF_POWER = np.float32(0.5**0.5)
_SIGNS = {1: np.ones((1, 1, 1), np.float32), 2: HALF_POWER * np.array([[[1], [1]], [[1], [-1]]], np.float32)}


def spread_data(rows: Array, num_tx: int) -> Array:
    """[batch, symbols, n] data to what each antenna sends: [batch, tx, symbols, n]."""
    if num_tx == 1:
        return rows[:, None]
    first, second = rows[:, 0::2], rows[:, 1::2]
    antennas = [np.stack(pair, axis=2) for pair in ((first, -second.conj()), (second, first.conj()))]
    return HALF_POWER * np.stack(antennas, axis=1).reshape(len(rows), 2, *rows.shape[1:])


def spread_known(values: Array, num_tx: int) -> Array:
    """[n] known values to [tx, tx symbols, n], under signs that let rx tell the antennas apart."""
    return _SIGNS[num_tx] * values


def despread_known(received: Array, values: Array, num_tx: int) -> Array:
    """Least-squares responses [batch, rx, tx, blocks, n] from [batch, rx, blocks · tx, n] known symbols."""
    ratio = received * values.conj()
    if num_tx == 1:
        return ratio[:, :, None]
    first, second = ratio[:, :, 0::2], ratio[:, :, 1::2]
    return np.stack([first + second, first - second], axis=2) / 2


def pair_interference(speed: Array, num_tx: int) -> Array:
    """What a response that changes by a mean square of `speed` a block adds to the noise under Alamouti's code.

    The code takes the two symbols of a pair to meet one channel. Each is off by a sixteenth of `speed`, and so is
    the estimate.
    """
    return speed * np.float32((num_tx - 1) / 8)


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
