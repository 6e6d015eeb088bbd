"""A latent's channels as complex symbols, two values to a slot, and back."""

import math

import numpy as np

from semlink.core.arrays import Array
from semlink.link.framing.slots import Observation

UNSENT_SNR = 1e-6
"""The SNR of a value that was not sent. It is not 0, since a decoder may divide by it."""


def to_symbols(latent: Array, channels: Array, count: int) -> Array:
    """complex64 [count]: these channels, one after another."""
    return _resized(latent[channels].reshape(1, -1), 2 * count)[0].view(np.complex64)


def from_slots(
    slots: list[Observation], scales: list[float], channels: Array, shape: tuple[int, ...]
) -> tuple[Array, Array]:
    """Latents [batch, *shape] at the encoder's own scales, with zeros for what was not sent, and each value's SNR."""
    symbols = np.array([each.equalised for each in slots], np.complex64)
    values = symbols.view(np.float32) * np.array(scales, np.float32)[:, None]
    snr = np.array([each.snr for each in slots]).repeat(2, axis=1)
    return _placed(values, channels, shape), np.maximum(_placed(snr, channels, shape), UNSENT_SNR)


def _resized(rows: Array, count: int) -> Array:
    """Each cut short, or filled with zeros."""
    if rows.shape[1] >= count:
        return rows[:, :count]
    return np.pad(rows, [(0, 0), (0, count - rows.shape[1])])


def _placed(rows: Array, channels: Array, shape: tuple[int, ...]) -> Array:
    latents = np.zeros((len(rows), *shape), np.float32)
    planes = _resized(rows, len(channels) * math.prod(shape[1:]))
    latents[:, channels] = planes.reshape(len(rows), -1, *shape[1:])
    return latents
