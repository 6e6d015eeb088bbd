"""Finding a burst in a recording."""

import numpy as np
import scipy.fft

from semlink.arrays import Array
from semlink.phy.ofdm import Ofdm
from semlink.phy.sync import shift_frequency

OFFSETS = np.linspace(-0.4, 0.4, 5)
"""The frequency offsets that are tried, in subcarrier spacings."""
PATH_LEVEL = 9.0
"""Near the strongest path, a match this many times that of noise is a path too."""
FALSE_ALARMS = 1e-3
"""The share of recordings of noise alone that may pass for a burst."""


def find_preamble(samples: Array, max_lead: int, ofdm: Ofdm) -> int:
    """Where to start the first burst of [antennas, n] samples, whose preamble is at most `max_lead` samples in.

    That is up to a prefix before the strongest path, and so may be negative: the paths around it then lie in the
    prefix, with a third of the room that they leave before them.
    """
    match = _match(samples, max_lead, ofdm)
    first = int(np.argmax(match >= match.max() / 3))  # every later burst has the same preamble
    peak = first + int(np.argmax(match[first : first + ofdm.prefix + 1]))
    lowest = max(peak - ofdm.prefix, 0)
    nearby = match[lowest : peak + ofdm.prefix + 1]
    paths = lowest + np.flatnonzero(
        nearby >= min(PATH_LEVEL * _noise_match(samples[:, peak:], ofdm), match[peak])
    )
    room = max(ofdm.prefix - int(paths[-1] - paths[0]), 0)
    return int(paths[0]) - room // 3


def holds_preamble(burst: Array, max_lead: int, ofdm: Ofdm) -> bool:
    """Whether what `find_preamble` found, among `max_lead` places, stands out from noise."""
    match = _match(burst, ofdm.prefix, ofdm)
    threshold = np.log(len(OFFSETS) * (max_lead + 1) / FALSE_ALARMS)
    return bool(match.max() > _noise_match(burst[:, match.argmax() :], ofdm) * threshold)


def _noise_match(burst: Array, ofdm: Ofdm) -> float:
    """In white noise a match is exponential, with a mean of the noise power times the preamble's energy."""
    energy = np.square(np.abs(burst[:, : ofdm.symbol_samples]), dtype=float).sum()
    return float(energy * np.mean(np.abs(ofdm.to_samples(ofdm.preamble[None])) ** 2))


def _match(samples: Array, max_lead: int, ofdm: Ofdm) -> Array:
    """The squared correlation with the preamble at each lead, under the likeliest frequency offset."""
    window = samples[:, : max_lead + ofdm.symbol_samples]
    size = scipy.fft.next_fast_len(window.shape[1] + ofdm.symbol_samples)
    preamble = ofdm.to_samples(ofdm.preamble[None])
    guesses = np.stack([shift_frequency(preamble, offset / ofdm.size) for offset in OFFSETS])
    spectra = scipy.fft.fft(window, size)[:, None] * scipy.fft.fft(guesses, size).conj()
    return (np.abs(scipy.fft.ifft(spectra)[..., : max_lead + 1]) ** 2).sum(axis=0).max(axis=0)
