"""What a signal analyser shows of a waveform: its peaks and its spectrum."""

import numpy as np
import scipy.fft

from semlink.core.arrays import Array
from semlink.phy.batches import TINY, power
from semlink.phy.ofdm import Ofdm

OVERSAMPLING = 4
"""Enough to find the peaks between samples, and the usual choice."""
MAX_SEGMENTS = 256


def symbol_papr_db(samples: Array, ofdm: Ofdm) -> Array:
    """Each OFDM symbol's peak power over its mean, with the peaks between samples: [antennas, symbols]."""
    grid = ofdm.to_grid(samples)
    wide = np.zeros((*grid.shape[:-1], OVERSAMPLING * ofdm.size), grid.dtype)
    wide[..., ofdm.frequencies] = grid
    powers = power(scipy.fft.ifft(wide)) + TINY
    return 10 * np.log10(powers.max(axis=-1) / powers.mean(axis=-1))


def spectrum_db(samples: Array, size: int) -> Array:
    """Welch's power spectrum of [antennas, n] samples, summed over the antennas, in the FFT's order: [size].

    The segments have a Hann window and overlap by half. White noise of variance 1 is 0 dB.
    """
    window = np.sin(np.pi * np.arange(size) / size) ** 2
    segments = np.lib.stride_tricks.sliding_window_view(samples, size, axis=1)[:, :: size // 2][
        :, :MAX_SEGMENTS
    ]
    density = power(scipy.fft.fft(segments * window)).mean(axis=1).sum(axis=0) / np.sum(window**2)
    return 10 * np.log10(density + 1e-12)
