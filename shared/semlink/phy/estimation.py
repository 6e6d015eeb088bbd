"""Channel estimation. Responses are [batch, rx, tx, blocks, subcarriers]; a block is one symbol an antenna."""

from dataclasses import dataclass

import numpy as np
import scipy.fft

from semlink.arrays import Array
from semlink.phy.ofdm import NUM_SUBCARRIERS

NOISE_TAPS = slice(144, 256)
"""Delays that hold only noise: past twice the cyclic prefix, and before the taps that early timing wraps."""
TAP_THRESHOLD = 7.0
"""A tap counts above this many times its noise. Noise alone passes on about one tap in a thousand."""
MAX_SNR = 1e7


@dataclass(frozen=True)
class Statistics:
    noise: Array
    """The variance of one least-squares measurement: [batch]."""
    tap_powers: Array
    """The power at each delay, and zero where there is no path: [batch, 272]."""


@dataclass(frozen=True)
class Estimate:
    response: Array
    error: Array
    """The expected squared error of one of its values: [batch]."""


def _power(values: Array) -> Array:
    return values.real**2 + values.imag**2


def _item_mean(values: Array) -> Array:
    return values.reshape(len(values), -1).mean(axis=1)


def measure_statistics(measured: Array) -> Statistics:
    """Noise and delay statistics from least-squares measurements of every subcarrier."""
    taps = scipy.fft.ifft(measured)
    powers = _power(taps.mean(axis=3)).mean(axis=(1, 2))
    noise = NUM_SUBCARRIERS * _item_mean(_power(taps[..., NOISE_TAPS]))
    noise = np.maximum(noise, np.maximum(powers.sum(axis=1) / MAX_SNR, 1e-30))
    floor = noise[:, None] / (NUM_SUBCARRIERS * measured.shape[3])
    powers[:, NOISE_TAPS] = 0
    paths = (powers > TAP_THRESHOLD * floor) | (powers == powers.max(axis=1, keepdims=True))
    return Statistics(noise, np.where(paths, np.maximum(powers - floor, 0), np.float32(0)))


def full_band_lmmse(measured: Array, statistics: Statistics) -> Estimate:
    """LMMSE from measurements of every subcarrier, which is a Wiener gain on each tap."""
    floor = statistics.noise[:, None] / (NUM_SUBCARRIERS * measured.shape[3])
    gain = statistics.tap_powers / (statistics.tap_powers + floor)
    taps = scipy.fft.ifft(measured.mean(axis=3, keepdims=True)) * gain[:, None, None, None]
    return Estimate(scipy.fft.fft(taps), (gain * floor).sum(axis=1))


def pilot_lmmse(measured: Array, pilots: Array, statistics: Statistics) -> Estimate:
    """LMMSE for each block from its own pilots: Ĥ = R_hp (R_pp + σ²I)⁻¹ y."""
    powers = statistics.tap_powers.astype(np.float64)
    lags = (pilots[:, None] - pilots) % NUM_SUBCARRIERS
    noise = np.maximum(statistics.noise, powers.sum(axis=1) / MAX_SNR)
    inverse = np.linalg.inv(scipy.fft.fft(powers)[:, lags] + noise[:, None, None] * np.eye(len(pilots)))
    weights = np.zeros((*measured.shape[:-1], NUM_SUBCARRIERS), np.complex128)
    weights[..., pilots] = measured @ inverse.swapaxes(1, 2)[:, None, None]
    taps = scipy.fft.ifft(weights, norm="forward") * powers[:, None, None, None]
    explained = _item_mean((inverse * scipy.fft.fft(powers**2)[:, lags.T]).real) * lags.size
    error = np.maximum(powers.sum(axis=1) - explained, 0)
    return Estimate(scipy.fft.fft(taps.astype(np.complex64)), error.astype(np.float32))


def pilot_least_squares(measured: Array, pilots: Array, statistics: Statistics) -> Estimate:
    """Least squares at the pilots, with straight lines between them once the strongest path's delay is out."""
    delay = statistics.tap_powers.argmax(axis=1)[:, None, None, None, None]
    turn = np.exp(-2j * np.pi * delay * np.arange(NUM_SUBCARRIERS) / NUM_SUBCARRIERS).astype(np.complex64)
    measured = measured * turn[..., pilots].conj()
    position = np.interp(
        np.arange(NUM_SUBCARRIERS), [*pilots, NUM_SUBCARRIERS], np.arange(len(pilots) + 1)
    ).astype(np.float32)
    left = position.astype(int)
    share = position - np.floor(position)
    response = measured[..., left] * (1 - share) + measured[..., (left + 1) % len(pilots)] * share
    return Estimate(response * turn, statistics.noise * np.float32(2 / 3))


def preamble_lmmse(preamble: Array, measured: Array, pilots: Array, statistics: Statistics) -> Estimate:
    """LMMSE from the preamble, unless the pilots show that the channel moves: then `pilot_lmmse`."""
    still = full_band_lmmse(preamble, statistics)
    drift = _item_mean(_power(measured - still.response[..., pilots]))
    moves = drift > (1.4 + 4 / np.sqrt(measured[0].size)) * (statistics.noise + still.error)
    if not moves.any():
        return still
    tracked = pilot_lmmse(measured, pilots, statistics)
    response = np.where(moves[:, None, None, None, None], tracked.response, still.response)
    return Estimate(response, np.where(moves, tracked.error, still.error))
