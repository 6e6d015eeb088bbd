"""A picture as its spectrum, with gains that suit any photograph, so that rx needs no digital bit to read it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft

from semlink.core.arrays import Array
from semlink.schemes.picture.values import Received, energy

SIZES, SLOPE = (380.0, 90.0, 38.0), 1.1
"""In photographs, the RMS of each colour axis's spectrum at one half cycle a block, and the power of its fall."""
FREQUENCY_OF_MEAN = 0.35
"""The picture's mean is as large as that law makes this many half cycles a picture."""
STRIP_ASPECT = 2
"""In a picture that is longer than this, the longest waves fit along one side only, and so have less energy."""
RANKS_AN_OCTAVE = 8
LEAST_CONTRAST = 0.1


@dataclass(frozen=True)
class Spectrum:
    rows: int
    columns: int
    num_values: int
    samples_a_block: int = 1
    """Along a block's side: 1 for the blocks' means, and `BLOCK` for pixels."""
    snr: float = math.inf
    """Only the values go that water-filling would give any power at this linear SNR."""
    strip: bool = False
    """Allow for a picture that is longer than `STRIP_ASPECT`."""

    @cached_property
    def _falls(self) -> Array:
        """The law at each frequency, for a size of 1: [rows, columns]."""
        frequencies = np.hypot(*np.ix_(*(np.arange(side) / side for side in (self.rows, self.columns))))
        frequencies = np.maximum(frequencies, FREQUENCY_OF_MEAN / max(self.rows, self.columns))
        falls = (self.samples_a_block * frequencies) ** -SLOPE
        if not self.strip:
            return falls
        least_plane_wave = FREQUENCY_OF_MEAN / (STRIP_ASPECT * min(self.rows, self.columns))
        return falls * np.sqrt(np.minimum(frequencies / least_plane_wave, 1))

    @cached_property
    def _sent(self) -> tuple[Array, Array]:
        """The places in the spectrum that are sent, largest first, and their RMS in a usual photograph."""
        sizes = np.multiply.outer(self._falls, SIZES).ravel()
        ranks = np.rint(-RANKS_AN_OCTAVE * np.log2(sizes)).astype(np.int16)  # these sort alike on every CPU
        places = np.argsort(ranks, kind="stable")[: self.num_values]
        levels = np.cumsum(sizes[places]) / (self.num_values * self.snr + np.arange(1, len(places) + 1))
        places = places[: int((sizes[places] > levels).sum()) or 1].copy()
        return places, sizes[places]

    @property
    def usual_sizes(self) -> Array:
        """Of the values, largest first: their energy in a usual photograph, and their coefficients' RMS."""
        return self._sent[1]

    def values(self, planes: Array) -> Array:
        """[rows, columns, 3] on the orthogonal colour axes, to what is sent, but for its gain."""
        places, sizes = self._sent
        return fft.dctn(planes, axes=(0, 1), norm="ortho").ravel()[places] / np.sqrt(sizes)

    def total_size(self, values: Array) -> float:
        """About the sum of this picture's coefficients' RMS, to which their best share of the power is proportional."""
        return math.sqrt(energy(values) * self.usual_sizes.sum())

    def estimate(self, received: Received, gain: float) -> tuple[Array, float]:
        """The planes, and their expected mean square error. Each colour axis's contrast is measured on what arrived."""
        places, sizes = self._sent
        powers, axes = gain**2 * sizes, places % 3
        trust = np.square(
            powers * received.snr / (1 + powers * received.snr)
        )  # the evidence's inverse variance
        evidence = (np.square(received.values, dtype=float) - 1 / np.maximum(received.snr, 1e-12)) / powers
        sums, counts = (np.bincount(axes, part, 3) for part in (trust * evidence, trust))
        contrasts = np.sqrt(np.maximum((sums + 1) / (counts + 1), LEAST_CONTRAST**2))
        spectrum = np.zeros((self.rows, self.columns, 3), np.float32)
        spectrum.reshape(-1)[places], explained = received.lmmse(
            gain / np.sqrt(sizes), sizes * contrasts[axes]
        )
        left = energy(self._falls) * energy(contrasts * SIZES) - explained.sum()
        return fft.idctn(spectrum, axes=(0, 1), norm="ortho"), left / spectrum.size
