"""The blocks' means, sent so that they need no digital bit: the picture that is left in the deepest fade.

They go as the spectrum of the small picture that they form, with gains that suit any photograph. The one factor
that depends on the picture goes as the phase of a few symbols.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft

from semlink.arrays import Array
from semlink.link.slots import Observation
from semlink.schemes.picture.values import GAIN_BITS, Received, energy, gain

SIZES, SLOPE = (380.0, 90.0, 38.0), 1.1
"""In photographs, the RMS of each colour axis's spectrum at one half cycle a block, and the power of its fall."""
FREQUENCY_OF_MEAN = 0.35
"""The picture's mean is as large as that law makes this many half cycles a picture."""
RANKS_AN_OCTAVE = 8
LEAST_CONTRAST = 0.1
MIDDLE_STEP, PHASE_A_STEP = 1 << GAIN_BITS - 1, 0.9 * math.tau / (1 << GAIN_BITS)
UNSIGNALLED_STEP = 32
"""The gain's step where there are too few channel uses to tell it."""


@dataclass(frozen=True)
class Thumbnail:
    rows: int
    columns: int
    num_values: int

    @cached_property
    def _sent(self) -> tuple[Array, Array]:
        """The places in the spectrum that are sent, largest first, and their RMS in a usual photograph."""
        frequencies = np.hypot(*np.ix_(*(np.arange(side) / side for side in (self.rows, self.columns))))
        frequencies = np.maximum(frequencies, FREQUENCY_OF_MEAN / max(self.rows, self.columns))
        sizes = np.multiply.outer(frequencies**-SLOPE, SIZES).ravel()
        ranks = np.rint(-RANKS_AN_OCTAVE * np.log2(sizes))  # whole numbers sort alike on every CPU
        places = np.argsort(ranks, kind="stable")[: self.num_values]
        return places, sizes[places]

    def values(self, means: Array) -> Array:
        """[rows, columns, 3] to what is sent, but for its gain."""
        places, sizes = self._sent
        return fft.dctn(means, axes=(0, 1), norm="ortho").ravel()[places] / np.sqrt(sizes)

    def total_size(self, values: Array) -> float:
        """About the sum of this picture's coefficients' RMS, to which their best share of the power is proportional."""
        return math.sqrt(energy(values) * self._sent[1].sum())

    def estimate(self, received: Received, step: float) -> Array:
        """The means. Each colour axis's contrast is measured on what arrived."""
        places, sizes = self._sent
        powers, axes = gain(step) ** 2 * sizes, places % 3
        trust = np.square(
            powers * received.snr / (1 + powers * received.snr)
        )  # the evidence's inverse variance
        evidence = (np.square(received.values, dtype=float) - 1 / np.maximum(received.snr, 1e-12)) / powers
        sums, counts = (np.bincount(axes, part, 3) for part in (trust * evidence, trust))
        contrasts = np.sqrt(np.maximum((sums + 1) / (counts + 1), LEAST_CONTRAST**2))
        spectrum = np.zeros((self.rows, self.columns, 3), np.float32)
        spectrum.reshape(-1)[places] = received.lmmse(gain(step) / np.sqrt(sizes), sizes * contrasts[axes])[0]
        return fft.idctn(spectrum, axes=(0, 1), norm="ortho")


def step_as_phase(step: int, num_uses: int) -> Array:
    return np.full(num_uses, np.exp(1j * PHASE_A_STEP * (step - MIDDLE_STEP)))


def step_from_phase(slots: Observation) -> float:
    if not len(slots.symbols):
        return UNSIGNALLED_STEP
    return MIDDLE_STEP + float(np.angle(np.sum(slots.symbols * slots.snr))) / PHASE_A_STEP
