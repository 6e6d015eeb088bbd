"""Water-filling: the powers that give parallel Gaussian channels their greatest capacity."""

import numba
import numpy as np

from semlink.core.arrays import Array


def water_filling(snr: Array, peak: float = np.inf) -> Array:
    """Powers of mean 1, each clip(level − 1/snr, 0, peak), for channels of these linear SNRs at unit power."""
    floors = 1 / np.maximum(np.asarray(snr, float), 1e-9)
    return _fill(floors, np.sort(floors), float(min(peak, len(floors))))


@numba.njit(cache=True)
def _fill(floors: Array, ascending: Array, peak: float) -> Array:
    """The least 1/SNR is subtracted first, to keep the precision at a low SNR."""
    level = _water_level(ascending - ascending[0], peak)
    return np.minimum(np.maximum(level - (floors - ascending[0]), 0), peak)


@numba.njit(cache=True)
def _water_level(floors: Array, peak: float) -> float:
    """The total power is linear in the level between the points at which a channel opens or reaches the peak."""
    count = len(floors)
    opened, full, level, total = 0, 0, 0.0, 0.0
    while full < count:
        opens = opened < count and floors[opened] <= floors[full] + peak
        point, filling = floors[opened] if opens else floors[full] + peak, opened - full
        if total + filling * (point - level) > count:
            return level + (count - total) / filling
        level, total = point, total + filling * (point - level)
        opened, full = opened + opens, full + (not opens)
    return level


def capacity(snr: Array) -> float:
    """The mean bits a use of these channels, under water-filling."""
    return float(np.log2(1 + water_filling(snr) * snr).mean())
