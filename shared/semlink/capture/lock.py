"""Fine synchronisation on known symbols that the search found: timing, CFO, SFO, DC offset and gain."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import scipy.fft

from semlink.capture.baseband import Baseband, Tuning
from semlink.core.arrays import Array
from semlink.link.csi import sounding
from semlink.link.csi.sounding import Sounding
from semlink.phy import paths, sync
from semlink.phy.batches import TINY, phasors, power
from semlink.radio.config import RadioConfig

Link = TypeVar("Link", bound=RadioConfig)
MAX_RESIDUAL_CFO = 0.3
"""In subcarrier spacings. The search leaves less CFO than this, so a larger estimate is noise."""
TYPICAL_RESIDUAL_CFO = 0.02
"""Its standard deviation, assumed in place of such an estimate."""
FIRST_LEAD = 3
"""Until the paths are known, the FFT window starts early by the cyclic prefix over this."""
TIMING_ROUNDS, TIMING_STEPS = 3, 16
"""The fractional delay is searched in so many rounds, each of so many steps about the last one's best."""
NOISE_TAP_LEVEL = 2.0
"""A response's spread is Σ log(this + a tap's power over the noise), so that taps of noise add little."""
MIN_SPREAD_GAIN = 2.0
"""A fractional delay is removed only if that lowers the spread by this much."""
LEAST_TAP_NOISE = 1e-12
"""Keeps the spread of a noiseless file finite."""
NEGLIGIBLE_ISI = 0.05
"""ISI that is less than this share of the noise does not decide the timing."""
SFO_THRESHOLD = 16.0
"""An SFO is removed if it is four standard deviations from 0: a false-alarm rate of 6 in 100,000."""
MIN_SFO = 1e-7
"""Below 0.1 ppm, resampling is not worth its cost."""
MAX_SFO_RESIDUAL = 1.5
"""Doppler can pass for an SFO, but leaves more than this many times the noise unexplained."""
DC_THRESHOLD = 9.0
"""A DC offset is removed if its power is this many times its estimate's variance: a false-alarm rate of 1 in 8,000."""
MAX_LEVEL = 100.0
"""Samples are clipped at this many times the known symbols' amplitude, so that nothing overflows."""


@dataclass(frozen=True)
class Lock:
    baseband: Baseband
    tuning: Tuning
    start: float
    """When the known symbols begin, on their strongest path."""
    lead: int
    """rx's FFT window starts this much earlier, so that every path lies inside the cyclic prefix."""
    amplitude: float

    @property
    def interpolates(self) -> bool:
        return bool(self.start % 1 or self.tuning.clock or self.baseband.oversampling != 1)

    def read(self, after: int, count: int, tail: int = 0) -> Array:
        """complex64 [rx, count + tail], from so many samples after the known symbols begin."""
        start = self.start + (after - self.lead) * (1 + self.tuning.clock)
        samples = self.baseband.read(start, count + tail, self.tuning, count + self.lead) / self.amplitude
        return np.clip(samples.view(float), -MAX_LEVEL, MAX_LEVEL).astype(np.float32).view(np.complex64)


def listening(link: Link, num_rx: int) -> Link:
    """The link as a real radio has it, with no idealisation."""
    csi = link.csi.replace("perfect", "estimated")
    return link.model_copy(update={"sync": "estimated", "csi": csi, "num_rx": num_rx})


def lock_on(baseband: Baseband, start: float, tuning: Tuning, known: Array, link: RadioConfig) -> Lock:
    """Synchronise to the [blocks, size] values `known`, whose strongest path begins within a sample of `start`."""
    ofdm, count = link.ofdm, len(known) * link.block_samples
    tuning = replace(tuning, dc=baseband.mean(start, count))
    samples = baseband.read(start, count, tuning)
    peak = np.abs(samples).max() or 1
    amplitude = peak * np.sqrt(power(samples / peak).mean()) or 1
    lock = Lock(baseband, tuning, start, min(ofdm.prefix, ofdm.size // 2) // FIRST_LEAD, float(amplitude))
    heard = measure(lock.read(0, count), known, link)
    tuning = replace(tuning, cycles=tuning.cycles + float(heard.offset.spacings[0]) / ofdm.size)
    lock = _fine_timing(replace(lock, tuning=tuning), heard, link)
    clock = _estimate_sfo(heard, link)
    tuning = replace(tuning, clock=clock)
    lock = replace(lock, tuning=tuning, start=lock.start - clock * count / 2)  # timed at their middle
    return replace(lock, tuning=replace(tuning, dc=_estimate_dc(lock, known, link)))


def measure(samples: Array, known: Array, link: RadioConfig) -> Sounding:
    """`sounding.measure` for one item's [rx, n] samples, which have only a residual CFO."""
    heard = sounding.measure(samples[None], known, link)
    if abs(heard.offset.spacings[0]) < MAX_RESIDUAL_CFO:
        return heard
    heard = sounding.measure(samples[None], known, link.model_copy(update={"sync": "ideal"}))
    return replace(heard, offset=sync.Offset(np.zeros(1), np.full(1, TYPICAL_RESIDUAL_CFO**2)))


def _fine_timing(lock: Lock, heard: Sounding, link: RadioConfig) -> Lock:
    """Put the strongest path on a whole sample, and place the FFT window for the least ISI."""
    ofdm, blocks, mean = link.ofdm, heard.measured.shape[3], heard.mean
    tap_noise = float(heard.statistics.noise[0]) / (blocks * ofdm.size) + LEAST_TAP_NOISE
    fractions = [_fractional_delay(mean[0], tap_noise, link, by_peak=link.single_carrier)]
    if not (ofdm.is_full or link.single_carrier):
        # Guards spread even a path that lies on a sample, so try three timings, and keep the one with the fewest taps.
        fractions = [0.0, _fractional_delay(mean[0], tap_noise, link, by_peak=True), *fractions]
    candidates = mean * phasors(2 * np.pi / ofdm.size * np.outer(fractions, ofdm.frequencies))[:, None, None]
    each = paths.find_paths(candidates, np.full(len(fractions), blocks, np.float32), ofdm)
    best = np.count_nonzero(each.tap_powers, axis=1).argmin(keepdims=True)
    fraction, aligned, found = fractions[best[0]], candidates[best], each.of(best)
    strongest = int(power(scipy.fft.ifft(aligned)).sum(axis=(0, 1, 2)).argmax())
    powers = np.roll(found.tap_powers[0], -strongest)
    delays = ofdm.frequencies[powers > 0]  # after the strongest, from −size/2 up
    leads = np.arange(min(ofdm.prefix, ofdm.size // 2) + 1)[:, None]
    outside = np.maximum(-(delays + leads), 0) + np.maximum(delays + leads - ofdm.prefix, 0)
    isi = 2 * outside @ powers[powers > 0] / ofdm.size
    harmless = np.flatnonzero(isi <= isi.min() + NEGLIGIBLE_ISI * found.noise[0])
    start = lock.start - lock.lead + int(ofdm.frequencies[strongest]) + fraction
    lead = start % ofdm.symbol_samples  # a file that starts on a symbol keeps its timing, if that is harmless
    if link.estimator == "ls" or link.single_carrier:  # neither can undo a delay
        lead = harmless[0]
    elif lead not in harmless:
        lead = harmless[len(harmless) // 2]
    return replace(lock, start=start, lead=int(lead))


def _fractional_delay(measured: Array, tap_noise: float, link: RadioConfig, by_peak: bool) -> float:
    """The delay, of up to half a sample, without which the [rx, tx, size] response has the fewest taps.

    A delay between two samples spreads over all others, and past the prefix. `by_peak` puts the strongest path on a
    sample instead, as a single carrier needs, which is not equalised.
    """

    def spread_at(tried: Array) -> Array:
        turns = phasors(2 * np.pi / link.ofdm.size * tried[:, None] * link.ofdm.frequencies)
        levels = (
            power(scipy.fft.ifft(measured[:, :, None] * turns)).mean(axis=(0, 1), dtype=float) / tap_noise
        )
        return -levels.max(axis=1) if by_peak else np.log(levels + NOISE_TAP_LEVEL).sum(axis=1)

    best, reach = 0.0, 0.5
    for _ in range(TIMING_ROUNDS):
        tried = best + np.linspace(-reach, reach, TIMING_STEPS + 1)
        best, reach = float(tried[spread_at(tried).argmin()]), 2 * reach / TIMING_STEPS
    with_it, without = spread_at(np.array([best, 0]))
    return best if without - with_it > MIN_SPREAD_GAIN else 0.0


def _estimate_sfo(heard: Sounding, link: RadioConfig) -> float:
    """Estimate the SFO by LS from the phase slope across subcarriers; 0 unless it is significant and fits."""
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
        2 * clock**2 * information > SFO_THRESHOLD * left
        and left < MAX_SFO_RESIDUAL * heard.statistics.noise[0]
    )
    return float(clock) if sure and MIN_SFO < abs(clock) < 1e-6 * sync.MAX_CLOCK_PPM else 0.0


def _estimate_dc(lock: Lock, known: Array, link: RadioConfig) -> Array:
    """Estimate the DC offset [channels, 1] by LS, from the residual that no channel response explains.

    The samples' mean will not do, since it holds the subcarrier at DC too.
    """
    ofdm, count, tuning = link.ofdm, len(known) * link.block_samples, lock.tuning
    sent = sounding.spread(known, link.num_tx)

    def unexplained(samples: Array) -> Array:
        grid = ofdm.to_grid(samples)
        response = (grid[:, None] * sent.conj()).sum(axis=2) / (power(sent).sum(axis=1) + TINY)
        if len(known) == 1:  # any response fits one block, so allow only paths inside the prefix
            response = scipy.fft.fft(scipy.fft.ifft(response) * paths.expected_delays(ofdm))
        return (grid - (response[:, :, None] * sent).sum(axis=1)).reshape(len(grid), -1)

    rest = unexplained(lock.read(0, count))
    shape = unexplained(lock.baseband.dc_response(lock.start - lock.lead, count, tuning)[None])[0]
    if (energy := float(power(shape).sum())) < 1:  # it lies outside the band
        return np.asarray(tuning.dc)
    left = (rest @ shape.conj() / energy)[:, None].astype(complex)
    variance = power(rest - left * shape).mean(axis=1, keepdims=True) / energy
    dc = tuning.dc / lock.amplitude + (left.conj() if tuning.swapped else left)
    return dc * lock.amplitude * (power(dc) > DC_THRESHOLD * variance)
