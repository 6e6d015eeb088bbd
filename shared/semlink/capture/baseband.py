"""Digital down-conversion: a capture mixed to the transmission's centre frequency, and resampled to its rate."""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from semlink.capture.dataset import CaptureSegment, SigmfDataset
from semlink.core.arrays import Array
from semlink.phy.batches import phasors, power

PIECE_SAMPLES = 1 << 18
"""About how many of the capture's samples are interpolated at a time."""
RINGING_SAMPLES = 1024
"""Read on each side of a piece. A signal that fills the band rings for long between its samples."""
MAX_OVERSAMPLING = 256
BAND_MARGIN = 0.004
"""In cycles a sample. The filter is flat this far past the band, whose edge may hold a subcarrier."""
MAX_NEIGHBOUR_POWER = 4.0
"""Samples beside a burst with more than this many times its power are attenuated before interpolation."""
Span = tuple[float, float]


@dataclass(frozen=True)
class Tuning:
    """What rx has found out about the radio, and undoes."""

    swapped: bool = False
    """I and Q are swapped, which mirrors the spectrum."""
    cycles: float = 0.0
    """The CFO, in cycles a sample."""
    dc: Array | float = 0.0
    """The DC offset: [channels, 1], at the file's scale."""
    clock: float = 0.0
    """The SFO: how much faster its clock runs, as a share. It stretches each read from that read's start."""


@dataclass(frozen=True)
class Baseband:
    """A capture's complex baseband, read on demand. Times are in the transmission's samples."""

    dataset: SigmfDataset
    sample_rate_hz: float = 1.0
    """The transmission's."""
    oversampling: float = 1.0
    """The capture's sample rate over that."""
    carrier_hz: float | None = None
    """The transmission's centre frequency. Without one, it is the capture's."""
    offset_hz: float = 0.0
    """How far above that the transmission lies."""

    @property
    def length(self) -> int:
        return math.ceil(self.dataset.length / self.oversampling)

    def read(self, start: float, count: int, tuning: Tuning, own: int | None = None) -> Array:
        """complex128 [channels, count], from a time that need not be whole. It is silent outside the capture.

        Given `own`, only so many are the signal's. What lies around them is turned down if it is much louder, since
        interpolation would spread it into them.
        """
        ratio, stretch = self.oversampling, 1 + tuning.clock
        span = None if own is None else (start * ratio, (start + own * stretch) * ratio)
        if ratio == stretch == 1 and start == int(start):
            return _attenuate_neighbours(self._mixed(int(start), count, tuning), int(start), span)
        step = max(int(PIECE_SAMPLES / max(ratio, 1)), 4 * RINGING_SAMPLES)
        samples = np.empty((self.dataset.num_channels, count), complex)
        for n in range(0, count, step):
            samples[:, n : n + step] = self._interpolated(
                start + n * stretch, min(step, count - n), tuning, span
            )
        return samples

    def mean(self, start: float, count: int) -> Array:
        """Of the file's samples in this span: [channels, 1]."""
        spans = self._spans(start, count)
        sums = (self.dataset.read(*span).sum(axis=1, keepdims=True) for span in spans)
        total = sum(sums, np.zeros((self.dataset.num_channels, 1), complex))
        return total / max(sum(end - begin for _, begin, end in spans), 1)

    def dc_response(self, start: float, count: int, tuning: Tuning) -> Array:
        """What `read` makes of a DC of 1 in the file, once that is mirrored if I and Q are swapped: [count]."""
        spans = self._spans(start, count)
        cycles = self._cycles(spans[0][0], tuning) if spans else 0
        return phasors(-2 * np.pi * cycles * (start + (1 + tuning.clock) * np.arange(count))) * (
            abs(cycles) < 0.5
        )

    def missing(self, start: float, count: int) -> int:
        """How many of these samples lie outside the capture, or in a gap."""
        present = sum(end - begin for _, begin, end in self._spans(start, count))
        return max(count - round(present / self.oversampling), 0)

    def _spans(self, start: float, count: int) -> list[tuple[CaptureSegment, int, int]]:
        return self.dataset.overlaps(round(start * self.oversampling), round(count * self.oversampling))

    def _cycles(self, segment: CaptureSegment, tuning: Tuning) -> float:
        """Where the transmission lies in this segment, in cycles a sample of its own."""
        known = self.carrier_hz is not None and segment.frequency_hz is not None
        above_hz = (self.carrier_hz or 0) - (segment.frequency_hz or 0) if known else 0
        return (above_hz + self.offset_hz) / self.sample_rate_hz + tuning.cycles

    def _mixed(self, first: int, count: int, tuning: Tuning) -> Array:
        """The file's own samples, with the transmission moved to 0 Hz."""
        samples = np.zeros((self.dataset.num_channels, count), complex)
        for segment, begin, end in self.dataset.overlaps(first, count):
            if abs(cycles := self._cycles(segment, tuning) / self.oversampling) > 0.5:
                continue  # the radio was tuned elsewhere
            part = self.dataset.read(segment, begin, end) - tuning.dc
            part = part.conj() if tuning.swapped else part
            turn = phasors(-2 * np.pi * cycles * np.arange(begin, end)) if cycles else 1
            np.multiply(part, turn, out=samples[:, begin - first : end - first])
        return samples

    def _interpolated(self, start: float, count: int, tuning: Tuning, span: Span | None) -> Array:
        """Low-pass filter to the transmission's band and resample, by an FFT and a chirp-z transform."""
        ratio = self.oversampling * (1 + tuning.clock)
        first = math.floor((start - RINGING_SAMPLES) * self.oversampling)
        size = scipy.fft.next_fast_len(math.ceil((count + 2 * RINGING_SAMPLES) * ratio))
        spectrum = scipy.fft.fft(_attenuate_neighbours(self._mixed(first, size, tuning), first, span))
        delay = start * self.oversampling - first
        if ratio == 1:
            return scipy.fft.ifft(spectrum * phasors(2 * np.pi * delay * scipy.fft.fftfreq(size)))[:, :count]
        kept = min(round(size / ratio * (1 + 4 * BAND_MARGIN)), size)  # each edge is flat, then a ramp
        band, times = np.arange(kept) - kept // 2, delay + ratio * np.arange(count)
        gains = np.clip(2 - (np.abs(band) * ratio / size - 0.5) / BAND_MARGIN, 0, 1)
        sums = scipy.signal.zoom_fft(
            spectrum[:, band] * gains, [-delay, -delay - ratio * count], count, fs=size
        )
        return sums * phasors(2 * np.pi * band[0] / size * times) / size


def _attenuate_neighbours(samples: Array, first: int, span: Span | None) -> Array:
    """Samples from time `first` on, with any much louder side of the span brought down to the span's power."""
    if span is None:
        return samples
    begin, end = (max(round(time) - first, 0) for time in span)
    if (inside := samples[:, begin:end]).size:
        level = power(inside).mean()
        for side in (samples[:, :begin], samples[:, end:]):
            if side.size and (outside := power(side).mean()) > MAX_NEIGHBOUR_POWER * level:
                side *= np.sqrt(level / outside)
    return samples
