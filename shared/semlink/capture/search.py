"""Coarse synchronisation: a matched-filter search for a known signal in a capture of any length.

A score is the squared correlation over the energy of the samples under it, less their DC. So it does not depend on
the gain. In noise it is exponential with mean 1, and a threshold T has a false-alarm rate of exp(−T) a trial.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.fft
from scipy.ndimage import maximum_filter1d

from semlink.capture.baseband import Baseband, Tuning
from semlink.core.arrays import Array
from semlink.phy.batches import phasors, power

BLOCK_SAMPLES = 1 << 16
"""About how many samples one FFT of the overlap-save correlation takes."""
DYNAMIC_RANGE = 1e-11
"""Samples with less than this share of a block's energy count as silence, since rounding would score there."""
LEAST_CURVATURE = 1e-9
"""Keeps the parabolic interpolation of a flat peak finite."""
SHORTLISTED_DELAYS = 8


@dataclass(frozen=True)
class Match:
    """A correlation peak."""

    start: int
    swapped: bool
    """I and Q are swapped."""
    template: int


def levelled(samples: Array) -> Array:
    """complex64 with no value above 1, whatever the gain."""
    return (samples / (np.abs(samples.view(float)).max() or 1)).astype(np.complex64)


def matches(baseband: Baseband, templates: Array, threshold: float, begin: int, end: int) -> Iterator[Match]:
    """In order, each start from `begin` to `end` at which one of [templates, n] scores best of all within n."""
    length = templates.shape[1]
    overlap = 3 * length  # the template, and one length on each side in which a peak must be the best
    size = scipy.fft.next_fast_len(
        min(max(BLOCK_SAMPLES, overlap + 2 * length), max(end - begin, 1)) + overlap
    )
    step, filters = size - overlap, filters_for(templates, size)
    for first in range(begin, end, step):
        dc = baseband.mean(first - length, size)
        samples = levelled(baseband.read(first - length, size, Tuning(dc=dc)))
        centred = baseband.carrier_hz is None and not baseband.offset_hz
        mirrored = (
            samples.conj() if centred else levelled(baseband.read(first - length, size, Tuning(True, dc=dc)))
        )
        both = [scores(each, filters, length) for each in (samples, mirrored)]
        best = np.maximum(both[0].max(axis=0), both[1].max(axis=0))
        if best.max() < threshold:
            continue
        for peak in np.flatnonzero(
            (best >= threshold) & (best == maximum_filter1d(best, 2 * length - 1))
        ).tolist():
            if 0 <= peak - length < min(step, end - first):
                swapped = bool(both[1][:, peak].max() > both[0][:, peak].max())
                yield Match(first - length + peak, swapped, int(both[swapped][:, peak].argmax()))


def filters_for(templates: Array, size: int) -> Array:
    """The spectra of their matched filters, each blind to DC and of energy 1."""
    templates = templates - templates.mean(axis=1, keepdims=True)
    units = templates / np.linalg.norm(templates, axis=1, keepdims=True)
    return scipy.fft.fft(units.astype(np.complex64), size).conj()


def scores(samples: Array, filters: Array, length: int) -> Array:
    """[channels, size] samples to the [templates, size − length] scores of each start."""

    def moving_sum(values: Array) -> Array:
        totals = np.cumsum(values, axis=1, dtype=np.result_type(values, float))
        return totals[:, length - 1 : -1] - totals[:, :-length] + values[:, :-length]

    powers = power(samples)
    energy = (moving_sum(powers) - power(moving_sum(samples)) / length).sum(axis=0)
    weights = length / np.maximum(energy, DYNAMIC_RANGE * (1 + float(powers.sum())))
    correlations = scipy.fft.ifft(scipy.fft.fft(samples)[:, None] * filters, overwrite_x=True)
    return power(correlations[..., :-length]).sum(axis=0) * weights.astype(np.float32)


def likely_delays(samples: Array, symbols: Array, delays: Array, max_cycles: float) -> Array:
    """The few `delays` at which the known [count, length] symbols best match [channels, n] samples, at any CFO.

    Their scores add up noncoherently, so each symbol may have its own gain, and a coarse grid of CFOs will do.
    """
    length = symbols.shape[1]
    steps, span = math.ceil(2 * length * max_cycles), int(delays.max()) + length
    turns = phasors(np.pi / length * np.outer(np.arange(-steps, steps + 1), np.arange(length)))
    size, total = scipy.fft.next_fast_len(span + 1), np.zeros((len(turns), len(delays)))
    for number, symbol in enumerate(symbols):
        window = np.pad(samples[:, number * length :][:, :span], ((0, 0), (0, size - span)))
        total += scores(window, filters_for(symbol * turns, size), length)[:, delays]
    return delays[np.argsort(total.max(axis=0))[-SHORTLISTED_DELAYS:]]


def delay_and_offset(
    samples: Array, known: Array, delays: Array, max_cycles: float
) -> tuple[int, float, float]:
    """The peak, among `delays`, of the ambiguity function of [channels, n] samples and the [tx, length] known ones.

    Returns the delay, the CFO in cycles a sample, and the score.
    """
    length = known.shape[1]
    size = scipy.fft.next_fast_len(2 * length)
    bins = np.arange(-int(max_cycles * size) - 1, int(max_cycles * size) + 2)
    windows = np.lib.stride_tricks.sliding_window_view(samples, length, axis=1)
    units = (known / np.linalg.norm(known, axis=1, keepdims=True)).conj().astype(np.complex64)
    step = max(BLOCK_SAMPLES // length, 1)
    levels = np.vstack(
        [
            power(
                scipy.fft.fft(windows[:, None, delays[n : n + step]] * units[:, None], size)[..., bins]
            ).sum(axis=(0, 1))
            for n in range(0, len(delays), step)
        ]
    )
    row, peak = np.unravel_index(levels[:, 1:-1].argmax(), (len(levels), len(bins) - 2))
    below, top, above = np.sqrt(levels[row, peak : peak + 3].astype(float))
    if top <= 0:
        return 0, 0.0, 0.0
    vertex = np.clip((above - below) / (2 * max(2 * top - above - below, LEAST_CURVATURE * top)), -1, 1)
    score = top**2 * length / power(windows[:, delays[row]]).sum()
    return int(delays[row]), float(bins[peak + 1] + vertex) / size, float(score)
