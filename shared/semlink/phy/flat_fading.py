"""The law of a flat fade: h = √(K / (K + 1)) + w / √(K + 1), for a unit Gaussian w. K = 0 is Rayleigh's."""

import math
import struct
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np
from scipy.special import chndtrix

from semlink.core.arrays import Array

LAYOUT = struct.Struct("<dd?")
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
        if not self.fades:
            return np.full(len(shares), self.snr_db)
        return self.snr_db + 10 * np.log10(chndtrix(shares, 2, 2 * self.k_factor) / (2 + 2 * self.k_factor))

    def typical_snr_db(self, count: int) -> Array:
        """The middles of `count` equally likely classes of fade, from the best down."""
        return self.snr_db_at((np.arange(count, 0, -1) - 0.5) / count)

    def to_bytes(self) -> bytes:
        return LAYOUT.pack(*astuple(self))

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls(*LAYOUT.unpack(content))
