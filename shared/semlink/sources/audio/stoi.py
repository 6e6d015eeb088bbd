"""STOI (Taal et al., 2011) and ESTOI (Jensen and Taal, 2016): how alike two clips' envelopes are in 15 bands.

Both clips go to 10 kHz, and lose the frames in which the clean one is silent. The envelopes of their third-octave
bands are then correlated over every segment of 384 ms. Frames and segments are worked on a block at a time.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from semlink.core.arrays import Array

RATE_HZ, HOP, FFT_SIZE = 10_000, 128, 512
WINDOW = np.hanning(2 * HOP + 2)[1:-1]
BAND_EDGES = np.rint(150 * 2 ** ((np.arange(16) - 0.5) / 3) * FFT_SIZE / RATE_HZ).astype(int)
"""In bins. The lowest band is centred on 150 Hz."""
SEGMENT_FRAMES = 30
SPEECH_RANGE_DB = 40
"""A frame that is this far below the loudest is silent."""
CLIPPING = 1 + 10 ** (15 / 20)
"""STOI keeps each value's signal-to-distortion ratio above −15 dB."""
REJECTION_DB = 60
BLOCK_FRAMES = 256
TINY = np.finfo(float).eps


@dataclass(frozen=True, eq=False)
class Reference:
    """What the scores need of the clean clip."""

    sample_rate_hz: int
    speech_frames: Array
    envelopes: Array
    """[frames, bands]."""

    @classmethod
    def of(cls, clip: Array, sample_rate_hz: int) -> "Reference | None":
        """None if the clip has less than one segment of sound, about 0.4 s."""
        frames = _frames(clip, sample_rate_hz)
        energies = np.einsum("fs,fs,s->f", frames, frames, WINDOW**2)
        speech = np.flatnonzero(energies > energies.max(initial=0) * 10 ** (-SPEECH_RANGE_DB / 10))
        if len(speech) <= SEGMENT_FRAMES:
            return None
        return cls(sample_rate_hz, speech, _envelopes(frames, speech))

    def envelopes_of(self, received: Array) -> Array:
        return _envelopes(_frames(received, self.sample_rate_hz), self.speech_frames)


def stoi(clean: Array, received: Array) -> float:
    """From the envelopes: each band's correlation over time, after scaling and clipping (Eq. 3 to 6)."""

    def correlate(x: Array, y: Array) -> float:
        y = np.minimum(y * (_norm(x, 2) / (_norm(y, 2) + TINY)), CLIPPING * x)
        return np.vdot(_standardised(x, 2), _standardised(y, 2)) / x.shape[1]

    return _mean_over_segments(correlate, clean, received)


def estoi(clean: Array, received: Array) -> float:
    """From the envelopes: each frame's correlation over the bands, once each band is standardised over time."""

    def correlate(x: Array, y: Array) -> float:
        return np.vdot(*(_standardised(_standardised(one, 2), 1) for one in (x, y))) / SEGMENT_FRAMES

    return _mean_over_segments(correlate, clean, received)


def _mean_over_segments(correlate: Callable[[Array, Array], float], clean: Array, received: Array) -> float:
    """`correlate` gives the sum over a block of [segments, bands, frames]."""
    x, y = (sliding_window_view(envelopes, SEGMENT_FRAMES, axis=0) for envelopes in (clean, received))
    return float(np.clip(sum(correlate(x[block], y[block]) for block in _blocks(len(x))) / len(x), -1, 1))


def _norm(values: Array, axis: int) -> Array:
    return np.sqrt(np.square(values).sum(axis, keepdims=True))


def _standardised(values: Array, axis: int) -> Array:
    centred = values - values.mean(axis, keepdims=True)
    return centred / (_norm(centred, axis) + TINY)


def _blocks(length: int) -> Iterator[slice]:
    return (slice(start, min(start + BLOCK_FRAMES, length)) for start in range(0, length, BLOCK_FRAMES))


def _frames(clip: Array, sample_rate_hz: int) -> Array:
    """A view [frames, 2·HOP] of the clip at 10 kHz."""
    from scipy.signal import resample_poly  # slow to import

    if sample_rate_hz != RATE_HZ:
        clip = resample_poly(clip, RATE_HZ, sample_rate_hz, window=_low_pass(sample_rate_hz))
    if len(clip) <= len(WINDOW):
        return np.empty((0, len(WINDOW)))
    return sliding_window_view(clip[:-1], len(WINDOW))[::HOP]


@lru_cache(maxsize=2)
def _low_pass(sample_rate_hz: int) -> Array:
    """The Kaiser filter of Octave's `resample`, with which the published scores are computed."""
    from scipy.signal import firwin, kaiser_beta

    ratio = max(RATE_HZ, sample_rate_hz) // math.gcd(RATE_HZ, sample_rate_hz)
    transition = 2 * math.pi * 0.05 / ratio
    reach = math.ceil((REJECTION_DB - 8) / (2.285 * transition) / 2)
    return firwin(2 * reach + 1, 1 / ratio, window=("kaiser", kaiser_beta(REJECTION_DB))).astype(np.float32)


def _envelopes(frames: Array, speech: Array) -> Array:
    """[frames, bands] of the signal that the `speech` frames make when they are overlapped and added."""
    envelopes = np.empty((len(speech) - 1, len(BAND_EDGES) - 1))
    for block in _blocks(len(envelopes)):
        neighbours = frames[speech[np.arange(block.start - 1, block.stop + 1)]] * WINDOW
        if not block.start:
            neighbours[0] = 0
        hops = neighbours[:-1, HOP:] + neighbours[1:, :HOP]
        spectra = scipy.fft.rfft(np.hstack([hops[:-1], hops[1:]]) * WINDOW, FFT_SIZE)[:, : BAND_EDGES[-1]]
        powers = spectra.real**2 + spectra.imag**2
        envelopes[block] = np.sqrt(np.add.reduceat(powers, BAND_EDGES[:-1], axis=1))
    return envelopes
