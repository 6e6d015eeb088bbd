"""Locking on to known symbols that were found roughly: their exact time, both offsets, the DC and the gain."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import scipy.fft

from semlink.capture.marker import spread
from semlink.capture.stream import Stream, Tuning
from semlink.core.arrays import Array
from semlink.link.csi import sounding
from semlink.link.csi.sounding import Sounding
from semlink.phy import paths, sync
from semlink.phy.batches import TINY, phasors, power
from semlink.radio.config import RadioConfig

Link = TypeVar("Link", bound=RadioConfig)
MAX_CORRECTION = 0.3
"""In spacings. The search leaves less of the offset than this, so a larger estimate is noise."""
TYPICAL_CORRECTION = 0.02
TIMING_STEPS = 16
"""The fraction of a sample is found in three rounds, each this many times finer."""
PATH_LEVEL, CLEAR_FRACTION = 2.0, 2.0
"""Taps count by the logarithm of their power over the noise, plus the first. The sum must fall by the second."""
HARMLESS_ECHO = 0.05
"""Interference between symbols that is less than this share of the noise does not decide the timing."""
CLOCK_SCORE = 16.0
"""A clock offset is removed if it is four standard deviations from 0."""
STILL_CHANNEL = 1.5
"""Moving paths can pass for a clock offset, but leave more than this many times the noise unexplained."""
DC_SCORE = 9.0
"""A DC is removed if its power is this many times its estimate's variance, which noise gives once in 8,000."""
MAX_LEVEL = 100.0
"""Samples are clipped at this many times the known symbols' amplitude, so that nothing overflows."""


@dataclass(frozen=True)
class Lock:
    stream: Stream
    tuning: Tuning
    start: float
    """When the known symbols begin, on their strongest path."""
    lead: int
    """rx starts this much earlier, so that every path lies inside the prefix."""
    amplitude: float

    @property
    def interpolates(self) -> bool:
        return bool(self.start % 1 or self.tuning.clock or self.stream.oversampling != 1)

    def read(self, after: int, count: int, tail: int = 0) -> Array:
        """complex64 [rx, count + tail], from so many samples after the known symbols begin."""
        start = self.start + (after - self.lead) * (1 + self.tuning.clock)
        samples = self.stream.read(start, count + tail, self.tuning, count + self.lead) / self.amplitude
        return np.clip(samples.view(float), -MAX_LEVEL, MAX_LEVEL).astype(np.float32).view(np.complex64)


def listening(link: Link, num_rx: int) -> Link:
    """The link as a real radio has it, with no idealisation."""
    csi = link.csi.replace("perfect", "estimated")
    return link.model_copy(update={"sync": "estimated", "csi": csi, "num_rx": num_rx})


def lock_on(stream: Stream, start: float, tuning: Tuning, known: Array, link: RadioConfig) -> Lock:
    """The [blocks, size] values `known` begin within a sample of `start`, on their strongest path."""
    ofdm, count = link.ofdm, len(known) * link.block_samples
    tuning = replace(tuning, dc=stream.mean(start, count))
    samples = stream.read(start, count, tuning)
    peak = np.abs(samples).max() or 1
    amplitude = peak * np.sqrt(power(samples / peak).mean()) or 1
    lock = Lock(stream, tuning, start, min(ofdm.prefix, ofdm.size // 2) // 3, float(amplitude))
    heard = measure(lock.read(0, count), known, link)
    tuning = replace(tuning, cycles=tuning.cycles + float(heard.offset.spacings[0]) / ofdm.size)
    lock = _timed(replace(lock, tuning=tuning), heard, link)
    clock = _clock(heard, link)
    tuning = replace(tuning, clock=clock)
    lock = replace(lock, tuning=tuning, start=lock.start - clock * count / 2)  # the timing was their middle's
    return replace(lock, tuning=replace(tuning, dc=_dc(lock, known, link)))


def measure(samples: Array, known: Array, link: RadioConfig) -> Sounding:
    """`sounding.measure` for one item's [rx, n] samples, of whose offset little is left."""
    heard = sounding.measure(samples[None], known, link)
    if abs(heard.offset.spacings[0]) < MAX_CORRECTION:
        return heard
    heard = sounding.measure(samples[None], known, link.model_copy(update={"sync": "ideal"}))
    return replace(heard, offset=sync.Offset(np.zeros(1), np.full(1, TYPICAL_CORRECTION**2)))


def _timed(lock: Lock, heard: Sounding, link: RadioConfig) -> Lock:
    ofdm, blocks, mean = link.ofdm, heard.measured.shape[3], heard.measured.mean(axis=3)
    fraction = _fraction(mean[0], float(heard.statistics.noise[0]) / (blocks * ofdm.size) + 1e-12, link)
    aligned = mean * phasors(2 * np.pi * fraction / ofdm.size * ofdm.frequencies)
    found = paths.find_paths(aligned, np.full(1, blocks, np.float32), ofdm)
    strongest = int(power(scipy.fft.ifft(aligned)).sum(axis=(0, 1, 2)).argmax())
    powers = np.roll(found.tap_powers[0], -strongest)
    delays = ofdm.frequencies[powers > 0]  # after the strongest, from −size/2 up
    leads = np.arange(min(ofdm.prefix, ofdm.size // 2) + 1)[:, None]
    outside = np.maximum(-(delays + leads), 0) + np.maximum(delays + leads - ofdm.prefix, 0)
    echo = 2 * outside @ powers[powers > 0] / ofdm.size
    harmless = np.flatnonzero(echo <= echo.min() + HARMLESS_ECHO * found.noise[0])
    start = lock.start - lock.lead + int(ofdm.frequencies[strongest]) + fraction
    lead = start % ofdm.symbol_samples  # a file that starts on a symbol keeps its timing, if that is harmless
    if link.estimator == "ls" or link.single_carrier:  # neither can undo a delay
        lead = harmless[0]
    elif lead not in harmless:
        lead = harmless[len(harmless) // 2]
    return replace(lock, start=start, lead=int(lead))


def _fraction(measured: Array, tap_noise: float, link: RadioConfig) -> float:
    """The delay, of up to half a sample, without which the [rx, tx, size] response has the fewest taps.

    A delay between two samples spreads over all others, and past the prefix. A single carrier is not equalised, so
    its strongest path is put on a sample.
    """

    def costs(tried: Array) -> Array:
        turns = phasors(2 * np.pi / link.ofdm.size * tried[:, None] * link.ofdm.frequencies)
        levels = (
            power(scipy.fft.ifft(measured[:, :, None] * turns)).mean(axis=(0, 1), dtype=float) / tap_noise
        )
        return -levels.max(axis=1) if link.single_carrier else np.log(levels + PATH_LEVEL).sum(axis=1)

    best, reach = 0.0, 0.5
    for _ in range(3):
        tried = best + np.linspace(-reach, reach, TIMING_STEPS + 1)
        best, reach = float(tried[costs(tried).argmin()]), 2 * reach / TIMING_STEPS
    with_it, without = costs(np.array([best, 0]))
    return best if without - with_it > CLEAR_FRACTION else 0.0


def _clock(heard: Sounding, link: RadioConfig) -> float:
    """The clock's offset, from how the known blocks turn in proportion to frequency; 0 unless that alone fits."""
    ofdm, measured = link.ofdm, heard.measured[0][..., link.ofdm.used].astype(complex)
    blocks, mean = measured.shape[2], measured.mean(axis=2, keepdims=True)
    if blocks < 2:
        return 0.0
    weights, frequencies = power(mean).sum(axis=(0, 1, 2)) + TINY, ofdm.frequencies[ofdm.used]
    times = link.block_samples * (np.arange(blocks)[:, None] - (blocks - 1) / 2)
    slope = -2j * np.pi / ofdm.size * mean * times * (frequencies - np.average(frequencies, weights=weights))
    information = power(slope).sum() + TINY
    clock = np.vdot(slope, measured - mean).real / information
    left = power(measured - mean - clock * slope).mean() * blocks / (blocks - 1)
    sure = (
        2 * clock**2 * information > CLOCK_SCORE * left and left < STILL_CHANNEL * heard.statistics.noise[0]
    )
    return float(clock) if sure and 1e-7 < abs(clock) < 1e-6 * sync.MAX_CLOCK_PPM else 0.0


def _dc(lock: Lock, known: Array, link: RadioConfig) -> Array:
    """The radio's DC [channels, 1], by least squares on what no channel could have made of the known symbols.

    The samples' mean will not do, since it holds the subcarrier at DC too.
    """
    ofdm, count, tuning = link.ofdm, len(known) * link.block_samples, lock.tuning
    sent = spread(known, link.num_tx)

    def unexplained(samples: Array) -> Array:
        grid = ofdm.to_grid(samples)
        response = (grid[:, None] * sent.conj()).sum(axis=2) / (power(sent).sum(axis=1) + TINY)
        if (
            len(known) == 1
        ):  # which any response fits, so only those are allowed whose paths lie in the prefix
            response = scipy.fft.fft(scipy.fft.ifft(response) * paths.expected_delays(ofdm))
        return (grid - (response[:, :, None] * sent).sum(axis=1)).reshape(len(grid), -1)

    rest = unexplained(lock.read(0, count))
    shape = unexplained(lock.stream.dc_response(lock.start - lock.lead, count, tuning)[None])[0]
    if (energy := float(power(shape).sum())) < 1:  # it lies outside the band
        return np.asarray(tuning.dc)
    left = (rest @ shape.conj() / energy)[:, None].astype(complex)
    variance = power(rest - left * shape).mean(axis=1, keepdims=True) / energy
    dc = tuning.dc / lock.amplitude + (left.conj() if tuning.swapped else left)
    return dc * lock.amplitude * (power(dc) > DC_SCORE * variance)
