"""Finding a burst in a recording."""

import numpy as np
import scipy.fft

from semlink.arrays import Array
from semlink.phy.ofdm import Ofdm
from semlink.phy.sync import shift_frequency

OFFSETS = np.linspace(-0.4, 0.4, 5)
"""The frequency offsets that are tried, in subcarrier spacings."""
FALSE_ALARMS = 1e-3
"""The share of recordings of noise alone that may pass for a burst."""


def early(ofdm: Ofdm) -> int:
    """Timing is set this many samples before the strongest path, so that earlier paths stay inside the prefix."""
    return ofdm.prefix // 6


def find_preamble(samples: Array, max_lead: int, ofdm: Ofdm) -> int:
    """Where the first preamble of [antennas, n] samples starts, at most `max_lead` samples in.

    The result is up to `early` samples early, and so may be negative.
    """
    match = _match(samples, max_lead, ofdm)
    first = int(np.argmax(match >= match.max() / 3))  # every later burst has the same preamble
    return first + int(np.argmax(match[first : first + ofdm.prefix + 1])) - early(ofdm)


def holds_preamble(burst: Array, max_lead: int, ofdm: Ofdm) -> bool:
    """Whether what `find_preamble` found, among `max_lead` places, stands out from noise.

    In white noise a match is exponential, with a mean of the noise power times the preamble's energy.
    """
    energy = np.square(np.abs(burst[:, early(ofdm) :][:, : ofdm.symbol_samples]), dtype=float).sum()
    noise_match = energy * np.mean(np.abs(ofdm.to_samples(ofdm.preamble[None])) ** 2)
    threshold = np.log(len(OFFSETS) * (max_lead + 1) / FALSE_ALARMS)
    return bool(_match(burst, 2 * early(ofdm), ofdm).max() > noise_match * threshold)


def _match(samples: Array, max_lead: int, ofdm: Ofdm) -> Array:
    """The squared correlation with the preamble at each lead, under the likeliest frequency offset."""
    window = samples[:, : max_lead + ofdm.symbol_samples]
    size = scipy.fft.next_fast_len(window.shape[1] + ofdm.symbol_samples)
    preamble = ofdm.to_samples(ofdm.preamble[None])
    guesses = np.stack([shift_frequency(preamble, offset / ofdm.size) for offset in OFFSETS])
    spectra = scipy.fft.fft(window, size)[:, None] * scipy.fft.fft(guesses, size).conj()
    return (np.abs(scipy.fft.ifft(spectra)[..., : max_lead + 1]) ** 2).sum(axis=0).max(axis=0)
