"""Power-delay profiles: the standard ones, and how any profile becomes taps at a sample rate."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from semlink.arrays import Array
from semlink.errors import InvalidInputError

STANDARD = json.loads(Path(__file__).with_name("profiles.json").read_text(encoding="utf-8"))
"""By name: the source, the unit of delay, and each path's delay, power in dB and linear K factor."""
MAX_DELAY_SAMPLES = 128
SINC_HALF_WIDTH = 8


@dataclass(frozen=True)
class Profile:
    """Paths of mean total power 1."""

    filters: Array
    """Each path's impulse response: [paths, taps]."""
    fixed: Array
    """Each path's line-of-sight amplitude: [paths]."""
    scattered: Array
    """The standard deviation of each path's Rayleigh part: [paths]."""

    @classmethod
    def build(cls, delays: Array, powers_db: Array, k_factors: Array) -> "Profile":
        """From delays in samples. An infinite K factor makes a path that does not fade."""
        if delays.max() > MAX_DELAY_SAMPLES:
            raise InvalidInputError(
                f"the channel's longest delay is {delays.max():.0f} samples; the limit is {MAX_DELAY_SAMPLES}, "
                "so lower sample_rate_hz"
            )
        powers = 10 ** (powers_db / 10)
        scattered = powers / (1 + k_factors)
        fixed = np.sqrt(powers - scattered)
        filters = _delay_filters(delays)
        scale = np.sqrt(scattered.sum() + np.sum((fixed @ filters) ** 2))
        return cls(filters, fixed / scale, np.sqrt(scattered) / scale)


def _delay_filters(delays: Array) -> Array:
    """Unit-energy filters. If any delay is fractional, all are windowed sincs, 8 samples late to be causal."""
    whole = np.rint(delays)
    if np.allclose(delays, whole, rtol=0, atol=1e-6):
        return (np.arange(whole.max() + 1) == whole[:, None]).astype(float)
    distance = np.arange(np.ceil(delays.max()) + 2 * SINC_HALF_WIDTH) - SINC_HALF_WIDTH - delays[:, None]
    window = np.cos(np.pi / 2 * distance / SINC_HALF_WIDTH) ** 2 * (np.abs(distance) < SINC_HALF_WIDTH)
    filters = np.sinc(distance) * window
    return filters / np.linalg.norm(filters, axis=1, keepdims=True)
