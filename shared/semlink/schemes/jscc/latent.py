"""A latent's channels as complex symbols, two values to a slot, and back."""

import numpy as np

from semlink.core.arrays import Array
from semlink.link.framing.slots import Observation

UNSENT_SNR = 1e-6
"""The SNR of a value that was not sent. It is not 0, since a decoder may divide by it."""


def to_symbols(latent: Array, channels: Array, count: int) -> Array:
    """complex64 [count]: these channels, one after another."""
    return _resized(latent[channels].ravel(), 2 * count).view(np.complex64)


def from_slots(
    slots: Observation, scale: float, channels: Array, shape: tuple[int, ...]
) -> tuple[Array, Array]:
    """The latent at the encoder's own scale, with zeros for what was not sent, and each value's linear SNR."""
    values = (slots.equalised * scale).astype(np.complex64).view(np.float32)
    latent, snr = (_placed(part, channels, shape) for part in (values, slots.snr.repeat(2)))
    return latent, np.maximum(snr, UNSENT_SNR)


def _resized(values: Array, count: int) -> Array:
    """Cut short, or filled with zeros."""
    resized = np.zeros(count, values.dtype)
    resized[: len(values)] = values[:count]
    return resized


def _placed(values: Array, channels: Array, shape: tuple[int, ...]) -> Array:
    latent = np.zeros(shape, np.float32)
    latent[channels] = _resized(values, len(channels) * latent[0].size).reshape(-1, *shape[1:])
    return latent
