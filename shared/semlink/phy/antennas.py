"""One or two antennas at each end (paper B, Eq. 2): Alamouti's code, and combining with equalisation.

With two transmit antennas, OFDM symbols go in pairs, and each antenna has half the power. A channel response
here includes that factor, so the sum of |H|² over antennas is the gain that a slot sees.
"""

import numpy as np

from semlink.core.arrays import Array

HALF_POWER = np.float32(0.5**0.5)


def spread_data(rows: Array, num_tx: int) -> Array:
    """[batch, symbols, n] data to what each antenna sends: [batch, tx, symbols, n]."""
    if num_tx == 1:
        return rows[:, None]
    first, second = rows[:, 0::2], rows[:, 1::2]
    antennas = [np.stack(pair, axis=2) for pair in ((first, -second.conj()), (second, first.conj()))]
    return HALF_POWER * np.stack(antennas, axis=1).reshape(len(rows), 2, *rows.shape[1:])


def spread_known(values: Array, num_tx: int) -> Array:
    """[n] known values to [tx, tx symbols, n], under signs that let rx tell the antennas apart."""
    signs = np.ones((1, 1)) if num_tx == 1 else HALF_POWER * np.array([[1, 1], [1, -1]])
    return signs.astype(np.float32)[..., None] * values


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
    gain = (response.real**2 + response.imag**2).sum(axis=(1, 2))
    if response.shape[2] == 1:
        matched = (response[:, :, 0].conj() * received).sum(axis=1)
    else:
        h0, h1 = response[:, :, 0], response[:, :, 1]
        y0, y1 = received[:, :, 0::2], received[:, :, 1::2].conj()
        pair = [(h0.conj() * y0 + h1 * y1).sum(axis=1), (h1.conj() * y0 - h0 * y1).sum(axis=1)]
        matched = np.stack(pair, axis=2).reshape(len(received), *received.shape[2:])
        gain = gain if gain.shape[1] == 1 else gain.repeat(2, axis=1)
    return matched * (1 / np.maximum(gain, np.float32(1e-30))), np.broadcast_to(gain, matched.shape)


def mmse(symbols: Array, snr: Array) -> Array:
    """Turn zero-forced symbols of unit mean energy into their linear MMSE estimates."""
    return symbols * (snr / (1 + snr))
