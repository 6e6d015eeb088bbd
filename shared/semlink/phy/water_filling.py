"""Water-filling: the powers that give parallel Gaussian channels their greatest capacity."""

import numpy as np

from semlink.core.arrays import Array


def water_filling(snr: Array, peak: float = np.inf) -> Array:
    """Powers of mean 1, each clip(level − 1/snr, 0, peak), for channels of these linear SNRs at unit power."""
    floors = 1 / np.maximum(np.asarray(snr, float), 1e-9)
    floors -= floors.min()
    # The total power is linear in the level between the points at which a channel opens or reaches the peak.
    peak = min(peak, len(floors))
    levels = np.concatenate([floors, floors + peak])
    order = np.argsort(levels, kind="stable")
    filling = np.where(order < len(floors), 1, -1).cumsum()
    totals = np.append(0, (filling[:-1] * np.diff(levels[order])).cumsum())
    return np.clip(np.interp(len(floors), totals, levels[order]) - floors, 0, peak)


def capacity(snr: Array) -> float:
    """The mean bits a use of these channels, under water-filling."""
    return float(np.log2(1 + water_filling(snr) * snr).mean())
