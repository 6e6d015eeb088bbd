"""Real numbers sent as they are: their gain at tx, and their estimate at rx. Each has a slot of mean energy 1."""

import math
from typing import NamedTuple

import numpy as np

from semlink.arrays import Array

GAIN_BITS = 8
GAIN_STEPS_AN_OCTAVE, LOWEST_GAIN = 32, 2.0**-7
TINY = 1e-9


class Received(NamedTuple):
    values: Array
    snr: Array
    """Each value's noise has the inverse of this as its variance."""

    def part(self, start: int, count: int) -> "Received":
        return Received(self.values[start : start + count], self.snr[start : start + count])

    def lmmse(self, gains: Array, sizes: Array) -> tuple[Array, Array]:
        """The estimate of what was sent at these gains, if it has this RMS; and the variance that it explains."""
        own_snr = np.square(gains * sizes) * self.snr
        trust = own_snr / (1 + own_snr)
        return trust * self.values / gains, trust * np.square(sizes)


def energy(values: Array) -> float:
    return float(np.square(values, dtype=float).sum())


def gain(step: float) -> float:
    return LOWEST_GAIN * 2 ** (float(step) / GAIN_STEPS_AN_OCTAVE)


def gain_step(values: Array, allowed: float) -> int:
    """The largest step whose gain keeps the values within the allowed energy, or the nearest that there is."""
    octaves = math.log2(max(allowed, TINY) / (energy(values) + TINY)) / 2 - math.log2(LOWEST_GAIN)
    return min(max(math.floor(octaves * GAIN_STEPS_AN_OCTAVE), 0), (1 << GAIN_BITS) - 1)


def amplified(values: Array, step: int, allowed: float) -> Array:
    """If they are too large even so, they are scaled down further, and the picture arrives paler."""
    return values * min(gain(step), math.sqrt(max(allowed, 0) / (energy(values) + TINY)))
