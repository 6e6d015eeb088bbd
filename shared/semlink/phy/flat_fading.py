"""The distribution of a flat fade: h = √(K / (K + 1)) + w / √(K + 1), for a unit Gaussian w. K = 0 is Rayleigh's."""

import math
import struct
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np
from scipy.special import chndtrix

from semlink.core.arrays import Array
from semlink.phy.paths import MAX_SNR

LAYOUT = struct.Struct("<dd?")
MAX_SNR_DB = 10 * math.log10(MAX_SNR)
LEAST_GAIN = 1e-12
"""Gives a null a finite SNR."""
MAX_K_FACTOR = 1e4
CAPACITY_POINTS = 4096
"""So many quantiles give the ergodic capacity to 10⁻⁴ bits."""


def line_of_sight_and_scatter(k_factor: float) -> tuple[float, float]:
    """The amplitude of h's fixed part, and the standard deviation of the rest. An infinite K does not fade."""
    scattered = 1 / (1 + k_factor)
    return math.sqrt(1 - scattered), math.sqrt(scattered)


@dataclass(frozen=True)
class FlatFading:
    """What tx and rx are told of the plain channel."""

    snr_db: float
    """The mean over the fades."""
    k_factor: float = math.inf
    is_fast: bool = False
    """Each symbol has an h of its own."""

    @property
    def fades(self) -> bool:
        return math.isfinite(self.k_factor)

    def snr_db_at(self, shares: Array) -> Array:
        """The SNRs that these shares of the fades fall below. 2(K + 1)|h|² is a noncentral χ² of two degrees."""
        twice_k = 2 * self.k_factor
        gains = chndtrix(shares, 2, twice_k) / (2 + twice_k) if self.fades else np.ones(len(shares))
        return self.snr_db_of(gains)

    def snr_db_of(self, gains: Array) -> Array:
        """At these values of |h|². rx takes no SNR to be above `MAX_SNR`, so no rate or capacity may."""
        return np.minimum(self.snr_db + 10 * np.log10(np.maximum(gains, LEAST_GAIN)), MAX_SNR_DB)

    def typical_snr_db(self, count: int) -> Array:
        """`count` evenly spaced quantiles of the SNR, from the best down."""
        return self.snr_db_at((np.arange(count, 0, -1) - 0.5) / count)

    def to_bytes(self) -> bytes:
        return LAYOUT.pack(*astuple(self))

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls(*LAYOUT.unpack(content))
