"""Power-delay profiles: the standard ones, and how any profile becomes taps at a sample rate."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import scipy.fft
from scipy.special import erfc

from semlink.core.arrays import Array

STANDARD = json.loads(Path(__file__).with_name("profiles.json").read_text(encoding="utf-8"))
"""By name: the source, the unit of delay, and each path's delay, power in dB and linear K factor."""
FILTER_REACH = 8
"""How many samples a fractional delay's filter has on each side of its peak."""
MIN_FILTER_REACH = 4
EDGE_WIDTH = 0.42
"""The standard deviation of the band edge's transition, in cycles a sample, times the filter's reach."""
DESIGN_POINTS = 256


@dataclass(frozen=True, eq=False)
class Profile:
    """Paths of mean total power 1."""

    filters: Array
    """Each path's impulse response: [paths, taps]."""
    fixed: Array
    """Each path's line-of-sight amplitude: [paths]."""
    scattered: Array
    """The standard deviation of each path's Rayleigh part: [paths]."""

    @cached_property
    def sparse_filters(self) -> tuple[Array, Array]:
        """The delays at which any path has a tap, and the filters at those delays."""
        delays = np.flatnonzero(self.filters.any(axis=0))
        return delays, self.filters[:, delays].astype(np.complex64)

    @classmethod
    def build(cls, delays: Array, powers_db: Array, k_factors: Array, reach: int = FILTER_REACH) -> "Profile":
        """From delays in samples. An infinite K factor makes a path that does not fade."""
        powers = 10 ** (powers_db / 10)
        scattered = powers / (1 + k_factors)
        fixed = np.sqrt(powers - scattered)
        filters = _delay_filters(delays, reach)
        scale = np.sqrt(scattered.sum() + np.sum((fixed @ filters) ** 2))
        return cls(filters, fixed / scale, np.sqrt(scattered) / scale)


def filter_reach(prefix: int) -> int:
    """The filters make every path this many samples late, so under a short cyclic prefix they are shorter."""
    return min(max(prefix // 3, MIN_FILTER_REACH), FILTER_REACH)


def _delay_filters(delays: Array, reach: int) -> Array:
    """Unit-energy, all-pass filters. If any delay is fractional, all are `reach` samples late, to be causal.

    A true fractional delay's phase jumps at half the sample rate, which no short filter can follow without a notch.
    Here the delay eases to the nearest whole one at the band's edge, so that the gain is flat everywhere.
    """
    whole = np.rint(delays).astype(int)
    if np.allclose(delays, whole, rtol=0, atol=1e-6):
        return (np.arange(whole.max() + 1) == whole[:, None]).astype(float)
    frequencies = scipy.fft.rfftfreq(DESIGN_POINTS)
    eased = frequencies - erfc((0.5 - frequencies) * reach / (EDGE_WIDTH * 2**0.5)) / 2
    spectra = np.exp(-2j * np.pi * ((delays - whole)[:, None] * eased + reach * frequencies))
    kernels = scipy.fft.irfft(spectra)[:, : 2 * reach + 1]
    filters = np.zeros((len(delays), whole.max() + 2 * reach + 1))
    np.put_along_axis(filters, whole[:, None] + np.arange(2 * reach + 1), kernels, axis=1)
    return filters / np.linalg.norm(filters, axis=1, keepdims=True)
