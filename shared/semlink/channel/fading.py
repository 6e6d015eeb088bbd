"""Fading as a convolution in time, and additive noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numba
import numpy as np
import scipy.fft

from semlink.channel.profiles import Profile
from semlink.core.arrays import Array, read_only
from semlink.core.cancellation import stop_if_abandoned
from semlink.core.randomness import FADING, complex_normal, generator
from semlink.phy.batches import phasors
from semlink.phy.mimo import correlated

NUM_RAYS = 16
KNOT_SAMPLES = 43
"""Moving taps are computed this far apart, and joined by straight lines."""
CHUNK_KNOTS = 256
"""A moving channel of up to 2 × 2 antennas is worked out for this many instants at a time, which bounds its memory."""


def noise_variance(snr_db: float) -> float:
    """Per complex sample, and so per subcarrier, for an Es/N0 of `snr_db`."""
    return 10 ** (-snr_db / 10)


def ebn0_to_snr_db(ebn0_db: float, information_bits_per_symbol: float) -> float:
    return ebn0_db + 10 * float(np.log10(information_bits_per_symbol))


def first_amplitudes(antennas: tuple[int, int], num_paths: int, rng: np.random.Generator) -> Array:
    """[rx, tx, path, 1]: where a fade begins, and where a still one stays."""
    return complex_normal(rng, (*antennas, num_paths, 1))


@lru_cache(maxsize=1024)
def still_amplitudes(
    antennas: tuple[int, int], num_paths: int, seed: int, item: int, transmitter: int
) -> Array:
    """A transmission's sounding, its rounds and a sweep's points all meet the same."""
    return read_only(first_amplitudes(antennas, num_paths, generator(seed, FADING, item, transmitter)))


@dataclass(frozen=True)
class Fade:
    """One draw of a profile, for every pair of antennas and all time.

    A moving path is a sum of rays with Gaussian amplitudes and uniform angles of arrival. So it is exactly
    Rayleigh at each instant, and over draws its autocorrelation is Clarke's J0(2π f_d τ).
    """

    profile: Profile
    amplitudes: Array
    """[rx, tx, paths, rays]"""
    shifts: Array | None
    """Each ray's Doppler shift in cycles a sample, or None for a channel that stands still."""
    correlation: float = 0.0
    """Between neighbouring antennas at each end. The amplitudes are independent, and are mixed where they are used."""

    @classmethod
    def draw(
        cls,
        profile: Profile,
        antennas: tuple[int, int],
        doppler: float,
        rng: np.random.Generator,
        correlation: float = 0,
    ) -> "Fade":
        """`antennas` is (rx, tx), and `doppler` the largest shift in cycles a sample."""
        start = first_amplitudes(antennas, len(profile.fixed), rng)
        if not doppler:
            return cls(profile, start, None, correlation)
        # Independent rays, given that they sum to `start`: Doppler does not change where a fade begins.
        rays = complex_normal(rng, (*start.shape[:-1], NUM_RAYS), 1 / NUM_RAYS)
        rays += (start - rays.sum(axis=-1, keepdims=True)) / NUM_RAYS
        return cls(profile, rays, doppler * np.cos(rng.uniform(0, 2 * np.pi, rays.shape)), correlation)

    def taps(self, times: Array) -> Array:
        """Impulse responses [rx, tx, times, taps] at times in samples. A still channel gives one time."""
        gains = self.amplitudes.swapaxes(2, 3) if self.shifts is None else self._gains(self._turns(times), 0)
        return self._filtered(gains, self.profile.filters)

    def response(self, times: Array, size: int) -> Array:
        """The frequency response of `taps` on `size` subcarriers: [rx, tx, times, size]."""
        parts = []
        for first in range(0, 1 if self.shifts is None else len(times), self._chunk):
            parts.append(_spectrum(self.taps(times[first : first + self._chunk]), size))
        return np.concatenate(parts, axis=2)

    def apply(self, samples: Array, start: float) -> Array:
        """[tx, n] samples, the first sent at time `start`, to the [rx, n] that arrive meanwhile."""
        count, (delays, filters) = samples.shape[1], self.profile.sparse_filters
        arrived = np.zeros((len(self.amplitudes), count), np.complex64)
        if self.shifts is None:
            _convolve(samples, self._still_taps, delays, 0, arrived)
            return arrived
        turns = self._turns(KNOT_SAMPLES * np.arange(min(count // KNOT_SAMPLES + 1, self._chunk) + 1))
        for first in range(0, count, self._chunk * KNOT_SAMPLES):
            stop_if_abandoned()
            _convolve(
                samples, self._filtered(self._gains(turns, start + first), filters), delays, first, arrived
            )
        return arrived

    @property
    def _chunk(self) -> int:
        return 4 * CHUNK_KNOTS // max(self.amplitudes.shape[0] * self.amplitudes.shape[1], 4)

    @cached_property
    def _still_taps(self) -> Array:
        """At the delays of the profile's `sparse_filters`."""
        return self._filtered(self.amplitudes.swapaxes(2, 3), self.profile.sparse_filters[1])

    def _turns(self, times: Array) -> Array:
        """Each ray's phasor after these times: [rx, tx, paths, rays, times]."""
        return phasors(2 * np.pi * np.multiply.outer(np.asarray(self.shifts), times))

    def _gains(self, turns: Array, start: float) -> Array:
        """Each path's Rayleigh part, at the times of `turns` counted from `start`: [rx, tx, times, paths]."""
        rays = self.amplitudes * phasors(2 * np.pi * start * np.asarray(self.shifts))
        return (rays[..., None, :] @ turns)[..., 0, :].swapaxes(2, 3)

    def _filtered(self, gains: Array, filters: Array) -> Array:
        if self.correlation:
            matrices = np.moveaxis(gains, (-4, -3), (-2, -1))
            mixed = correlated(matrices, self.correlation, self.correlation)
            gains = np.ascontiguousarray(np.moveaxis(mixed, (-2, -1), (-4, -3)))
        paths = (self.profile.fixed + self.profile.scattered * gains).astype(np.complex64)
        return paths @ filters.astype(np.complex64, copy=False)


def responses(fades: Sequence[Fade], times: Array, size: int) -> Array:
    """Each fade's `response` at its own [fade, time]: [fade, rx, tx, time, size]. They share one profile."""
    if fades[0].shifts is None:
        gains = np.array([fade.amplitudes for fade in fades]).swapaxes(3, 4)
        return _spectrum(fades[0]._filtered(gains, fades[0].profile.filters), size)
    return np.array([fade.response(own, size) for fade, own in zip(fades, times, strict=True)])


def _spectrum(taps: Array, size: int) -> Array:
    """Taps beyond `size` alias, as they do for a symbol of that length."""
    folds = -(-taps.shape[-1] // size)
    return scipy.fft.fft(taps, folds * size)[..., ::folds]


@numba.njit(inline="always")
def _product(real: np.float32, imag: np.float32, value: np.complex64) -> complex:
    """numba compiles its own complex product only once, so `fastmath` on it would reach other kernels."""
    return complex(real * value.real - imag * value.imag, real * value.imag + imag * value.real)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _convolve(samples: Array, taps: Array, delays: Array, first: int, arrived: Array) -> None:
    """Add to `arrived`, from sample `first` on, for as long as the knots last; or to the end, if there is one knot."""
    num_rx, num_tx, knots, _ = taps.shape
    count = samples.shape[1]
    for rx in range(num_rx):
        for tx in range(num_tx):
            for knot in range(max(knots - 1, 1)):
                begin = first + knot * KNOT_SAMPLES
                end = count if knots == 1 else min(begin + KNOT_SAMPLES, count)
                for index, delay in enumerate(delays):
                    low, gain = max(begin, delay), taps[rx, tx, knot, index]
                    if low >= end:
                        break
                    source, target = samples[tx, low - delay : end - delay], arrived[rx, low:end]
                    if knots == 1:
                        for n in range(len(target)):
                            target[n] += _product(gain.real, gain.imag, source[n])
                        continue
                    slope = _product(
                        np.float32(1 / KNOT_SAMPLES), np.float32(0), taps[rx, tx, knot + 1, index] - gain
                    )
                    for n in range(len(target)):
                        step = np.float32(n + low - begin)
                        target[n] += _product(
                            gain.real + slope.real * step, gain.imag + slope.imag * step, source[n]
                        )
