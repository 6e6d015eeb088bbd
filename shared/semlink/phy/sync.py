"""Finding a burst in a recording, and removing a carrier frequency offset."""

import numpy as np
import scipy.fft

from semlink.arrays import Array
from semlink.phy.ofdm import CYCLIC_PREFIX, NUM_SUBCARRIERS, PREAMBLE, SYMBOL_SAMPLES, to_samples

MAX_OFFSET = 0.5
"""The largest frequency offset that rx can find, in subcarrier spacings."""
EARLY = 12
"""Timing is set this many samples before the strongest path, so that earlier paths stay inside the prefix."""
OFFSETS = np.linspace(-0.4, 0.4, 5)
FALSE_ALARMS = 1e-3
"""The share of recordings of noise alone that may pass for a burst."""


def shift_frequency(samples: Array, offset: float, start: int = 0) -> Array:
    """Multiply by exp(j2π · offset · n / 272), where n counts from `start` along the last axis."""
    turns = (start + np.arange(samples.shape[-1])) * (offset / NUM_SUBCARRIERS)
    return samples * np.exp(2j * np.pi * turns).astype(np.complex64)


def find_preamble(samples: Array, max_lead: int) -> int:
    """Where the first preamble of [antennas, n] samples starts, at most `max_lead` samples in.

    The result is up to `EARLY` samples early, and so may be negative.
    """
    match = _match(samples, max_lead)
    first = int(np.argmax(match >= match.max() / 3))  # every later burst has the same preamble
    return first + int(np.argmax(match[first : first + CYCLIC_PREFIX])) - EARLY


def holds_preamble(burst: Array, max_lead: int) -> bool:
    """Whether what `find_preamble` found, among `max_lead` places, stands out from noise.

    In white noise a match is exponential, with a mean of the noise power times the preamble's energy.
    """
    energy = np.square(np.abs(burst[:, EARLY : EARLY + SYMBOL_SAMPLES]), dtype=float).sum()
    noise_match = energy * np.mean(np.abs(to_samples(PREAMBLE[None])) ** 2)
    return bool(_match(burst, 2 * EARLY).max() > noise_match * np.log(len(OFFSETS) * max_lead / FALSE_ALARMS))


def _match(samples: Array, max_lead: int) -> Array:
    """The squared correlation with the preamble at each lead, under the likeliest frequency offset."""
    window = samples[:, : max_lead + SYMBOL_SAMPLES]
    size = scipy.fft.next_fast_len(window.shape[1] + SYMBOL_SAMPLES)
    preamble = to_samples(PREAMBLE[None])
    guesses = np.stack([shift_frequency(preamble, offset) for offset in OFFSETS])
    spectra = scipy.fft.fft(window, size)[:, None] * scipy.fft.fft(guesses, size).conj()
    return (np.abs(scipy.fft.ifft(spectra)[..., : max_lead + 1]) ** 2).sum(axis=0).max(axis=0)


def estimate_offset(burst: Array) -> float:
    """The frequency offset of [antennas, symbols · 344] samples, from how their cyclic prefixes turn."""
    symbols = burst.reshape(len(burst), -1, SYMBOL_SAMPLES).astype(np.complex128)
    clean = slice(2 * EARLY, CYCLIC_PREFIX)  # the first samples also hold echoes of the symbol before
    turn = np.vdot(symbols[..., clean], symbols[..., NUM_SUBCARRIERS:][..., clean])
    return float(np.angle(turn) / (2 * np.pi))
