"""Band-limited resampling between any two whole rates, by overlap-save in the frequency domain.

A block of k·down samples lasts as long as one of k·up, so its spectrum need only be filtered, and cut or padded.
A polyphase filter would need millions of taps for a rate such as 44,101 Hz; this needs a few seconds of samples.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import scipy.fft
import scipy.special

from semlink.core.arrays import Array

CUTOFF, ROLL_OFF = 0.96, 0.01
"""The low-pass filter's Gaussian edge: its centre and deviation, over the lower rate's Nyquist frequency.

It is flat within 0.001 dB up to 0.92, and 90 dB down at 1. Its phase is zero, so there is no delay.
"""
MARGIN = 192
"""The filter's reach to each side, in samples at the lower rate."""
BLOCK = 1 << 14
"""About this many samples at the higher rate are converted at a time."""


def resampled_length(length: int, from_hz: int, to_hz: int) -> int:
    return -(-length * to_hz // from_hz)


def resample(samples: Array, from_hz: int, to_hz: int) -> Array:
    """[samples] to float32 [⌈samples · to_hz / from_hz⌉], aligned in time."""
    result, filled = np.empty(resampled_length(len(samples), from_hz, to_hz), np.float32), 0
    blocks = (samples[start : start + BLOCK] for start in range(0, len(samples), BLOCK))
    for block in resample_blocks(blocks, from_hz, to_hz):
        result[filled : filled + len(block)] = block
        filled += len(block)
    return result


def resample_blocks(blocks: Iterable[Array], from_hz: int, to_hz: int) -> Iterator[Array]:
    """The same for a stream. The result does not depend on how it is cut into blocks."""
    if from_hz == to_hz:
        yield from blocks
        return
    common = math.gcd(from_hz, to_hz)
    up, down = to_hz // common, from_hz // common
    # Lengths are in periods, each of `down` samples in and `up` samples out.
    margin = -(-MARGIN // min(up, down))
    span = scipy.fft.next_fast_len(max(BLOCK // max(up, down), 4 * margin), real=True)
    hop = span - 2 * margin
    frequencies = np.linspace(0, 1, span * min(up, down) // 2 + 1)
    gains = (scipy.special.ndtr((CUTOFF - frequencies) / ROLL_OFF) * up / down).astype(np.float32)

    def convert(samples: Array) -> Array:
        spectrum = scipy.fft.rfft(samples[: span * down], span * down)[: len(gains)] * gains
        return scipy.fft.irfft(spectrum, span * up)[margin * up : (margin + hop) * up]

    pending = np.zeros(margin * down, np.float32)
    for block in blocks:
        pending = np.concatenate([pending, block], dtype=np.float32)
        while len(pending) >= span * down:
            yield convert(pending)
            pending = pending[hop * down :]
    while (left := len(pending) - margin * down) > 0:
        yield convert(pending)[: resampled_length(left, down, up)]
        pending = pending[hop * down :]
