"""Fading as a convolution in time, and additive noise."""

from dataclasses import dataclass

import numba
import numpy as np
import scipy.fft

from semlink.arrays import Array
from semlink.channel.profiles import Profile
from semlink.phy.ofdm import NUM_SUBCARRIERS

NUM_RAYS = 16
KNOT_SAMPLES = 43
"""Moving taps are computed this far apart, and joined by straight lines."""


def complex_normal(rng: np.random.Generator, shape: tuple[int, ...], variance: float = 1.0) -> Array:
    """Circular Gaussian complex64 values: half of `variance` on each axis."""
    pairs = rng.standard_normal((*shape, 2), np.float32)
    pairs *= np.float32((variance / 2) ** 0.5)
    return pairs.view(np.complex64)[..., 0]


def noise_variance(snr_db: float) -> float:
    """Per complex sample, and so per subcarrier, for an Es/N0 of `snr_db`."""
    return 10 ** (-snr_db / 10)


def ebn0_to_snr_db(ebn0_db: float, information_bits_per_symbol: float) -> float:
    return ebn0_db + 10 * float(np.log10(information_bits_per_symbol))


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

    @classmethod
    def draw(
        cls, profile: Profile, antennas: tuple[int, int], doppler: float, rng: np.random.Generator
    ) -> "Fade":
        """`antennas` is (rx, tx), and `doppler` the largest shift in cycles a sample."""
        start = complex_normal(rng, (*antennas, len(profile.fixed), 1))
        if not doppler:
            return cls(profile, start, None)
        # Independent rays, given that they sum to `start`: Doppler does not change where a fade begins.
        rays = complex_normal(rng, (*start.shape[:-1], NUM_RAYS), 1 / NUM_RAYS)
        rays += (start - rays.sum(axis=-1, keepdims=True)) / NUM_RAYS
        return cls(profile, rays, doppler * np.cos(rng.uniform(0, 2 * np.pi, rays.shape)))

    def taps(self, times: Array) -> Array:
        """Impulse responses [rx, tx, times, taps] at times in samples. A still channel gives one time."""
        if self.shifts is None:
            gains = self.amplitudes.swapaxes(2, 3)
        else:
            gains = np.zeros((*self.shifts.shape[:2], len(times), self.shifts.shape[2]), complex)
            for ray in range(NUM_RAYS):
                turns = self.shifts[:, :, None, :, ray] * times[:, None]
                gains += self.amplitudes[:, :, None, :, ray] * np.exp(2j * np.pi * turns)
        paths = self.profile.fixed + self.profile.scattered * gains
        return (paths @ self.profile.filters).astype(np.complex64)

    def response(self, times: Array) -> Array:
        """The frequency response of `taps`: [rx, tx, times, 272]."""
        return scipy.fft.fft(self.taps(times), NUM_SUBCARRIERS)

    def apply(self, samples: Array, start: float) -> Array:
        """[tx, n] samples, the first sent at time `start`, to the [rx, n] that arrive meanwhile."""
        knots = 1 if self.shifts is None else samples.shape[1] // KNOT_SAMPLES + 2
        return _convolve(samples, self.taps(start + KNOT_SAMPLES * np.arange(knots)))


@numba.njit(cache=True, nogil=True, fastmath=True)
def _convolve(samples: Array, taps: Array) -> Array:
    num_rx, num_tx, knots, length = taps.shape
    count = samples.shape[1]
    arrived = np.zeros((num_rx, count), np.complex64)
    for rx in range(num_rx):
        for tx in range(num_tx):
            for delay in range(min(length, count)):
                tap = taps[rx, tx, :, delay]
                source, target = samples[tx, : count - delay], arrived[rx, delay:]
                if knots == 1 and tap[0] != 0:
                    gain = tap[0]
                    for n in range(len(target)):
                        target[n] += gain * source[n]
                elif knots > 1 and tap.any():
                    for n in range(len(target)):
                        knot, step = divmod(n + delay, KNOT_SAMPLES)
                        slope = (tap[knot + 1] - tap[knot]) * np.float32(step / KNOT_SAMPLES)
                        target[n] += (tap[knot] + slope) * source[n]
    return arrived
