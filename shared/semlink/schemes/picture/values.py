"""Real numbers sent as they are: their gain at tx, and their estimate at rx. Each has a slot of mean energy 1."""

import math
from typing import NamedTuple

import numpy as np

from semlink.core.arrays import Array
from semlink.link.framing.slots import Observation

GAIN_BITS = 8
GAIN_STEPS_AN_OCTAVE, LOWEST_GAIN = 32, 2.0**-7
MIDDLE_STEP, PHASE_A_STEP = 1 << GAIN_BITS - 1, 0.9 * math.tau / (1 << GAIN_BITS)
UNSIGNALLED_STEP = 32
"""The gain's step where there are too few channel uses to tell it."""
TINY = 1e-9


class Estimate(NamedTuple):
    pixels: Array
    """float32 [H, W, 3]"""
    error: Array
    """The RMS error that rx expects of each pixel: float32 [H, W]. It is 0 where the pixels are final, and uint8."""


class BitCounts(NamedTuple):
    """What a burst's digital part adds to the reply's cost."""

    source: int = 0
    side: int = 0
    coded: int = 0


class Received(NamedTuple):
    values: Array
    snr: Array
    """Each value's noise has the inverse of this as its variance."""

    @classmethod
    def of(cls, slots: Observation) -> "Received":
        """The inverse of `to_symbols`."""
        pairs = np.ascontiguousarray(slots.symbols, np.complex64)
        return cls(np.sqrt(2) * pairs.view(np.float32), slots.snr.repeat(2))

    def part(self, start: int, count: int) -> "Received":
        return Received(self.values[start : start + count], self.snr[start : start + count])

    def lmmse(self, gains: Array, sizes: Array) -> tuple[Array, Array]:
        """The estimate of what was sent at these gains, if it has this RMS; and the variance that it explains."""
        own_snr = np.square(gains * sizes) * self.snr
        trust = own_snr / (1 + own_snr)
        return trust * self.values / gains, trust * np.square(sizes)


def to_symbols(values: Array, count: int) -> Array:
    """Two a slot, with zeros up to `count` values."""
    return np.pad(values / np.sqrt(2), (0, count - len(values))).astype(np.float32).view(np.complex64)


def energy(values: Array) -> float:
    return float(np.square(values, dtype=float).sum())


def gain(step: float) -> float:
    return LOWEST_GAIN * 2 ** (float(step) / GAIN_STEPS_AN_OCTAVE)


def gain_step(values: Array, allowed: float) -> int:
    """The largest step whose gain keeps the values within the allowed energy, or the nearest that there is."""
    octaves = math.log2(max(allowed, TINY) / (energy(values) + TINY)) / 2 - math.log2(LOWEST_GAIN)
    return min(max(math.floor(octaves * GAIN_STEPS_AN_OCTAVE), 0), (1 << GAIN_BITS) - 1)


def amplified(values: Array, factor: float, allowed: float) -> Array:
    """If they are too large even so, they are scaled down further, and the picture arrives paler."""
    return values * min(factor, math.sqrt(max(allowed, 0) / (energy(values) + TINY)))


def phase_of(slots: Observation) -> float:
    """Of the symbol that all of these slots repeat; 0 if there are none."""
    return float(np.angle(np.sum(slots.symbols * slots.snr)))


def step_as_phase(step: int, num_uses: int) -> Array:
    return np.full(num_uses, np.exp(1j * PHASE_A_STEP * (step - MIDDLE_STEP)))


def step_from_phase(slots: Observation) -> float:
    return MIDDLE_STEP + phase_of(slots) / PHASE_A_STEP if len(slots.symbols) else UNSIGNALLED_STEP
