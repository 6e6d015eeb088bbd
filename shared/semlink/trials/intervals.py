"""95% intervals from sums over independent groups of transmissions.

Every function takes float64 [groups, 2]: each group's total, and its weight in transmissions or bits. The
estimate is the ratio of their sums, and its variance comes from how the groups differ. So the bits of one
transmission, or the repeats of one image, never count as independent evidence.
"""

import math

import numpy as np
from pydantic import BaseModel
from scipy.special import betaincinv, stdtrit

from semlink.arrays import Array
from semlink.trials.measures import Metric

TAIL = 0.025


class Interval(BaseModel):
    mean: float
    low: float | None = None
    high: float | None = None


def estimate(sums: Array, metric: Metric, units: int) -> Interval:
    """`units` is the number of independent draws: transmissions, or images if they were sent repeatedly."""
    mean, residuals = _linearise(sums)
    groups, weight = int(np.count_nonzero(sums[:, 1])), sums[:, 1].sum()
    if groups < 2:
        return Interval(mean=mean)
    variance = _variance(residuals, groups)
    if metric.kind == "mean":
        half = _student(groups) * math.sqrt(variance)
        return Interval(mean=mean, low=max(mean - half, 0), high=min(mean + half, metric.most))
    # Clopper and Pearson's interval, for as many independent draws as would give this variance. Where the
    # groups show none, as when no error was seen, each unit is taken to stand or fall as one.
    size = float(units)
    if variance > 0 and weight > units:
        size = min(weight, mean * (1 - mean) / variance * (_student(weight) / _student(groups)) ** 2)
    hits, misses = mean * size, (1 - mean) * size
    low = betaincinv(hits, misses + 1, TAIL) if hits else 0
    high = betaincinv(hits + 1, misses, 1 - TAIL) if misses else 1
    return Interval(mean=mean, low=float(low), high=float(high))


def difference(sums: Array, baseline: Array, metric: Metric, units: int) -> Interval:
    """The first less the baseline. Both hold the same items in each group, so what they share cancels."""
    (mean, residuals), (base_mean, base_residuals) = _linearise(sums), _linearise(baseline)
    mean -= base_mean
    groups = int(min(np.count_nonzero(sums[:, 1]), np.count_nonzero(baseline[:, 1])))
    if groups < 2:
        return Interval(mean=mean)
    variance = _variance(residuals - base_residuals, groups)
    if metric.kind == "share" or (metric.kind == "bit_rate" and variance == 0):
        variance += 2 / units**2  # one more disagreement each way, since seeing none proves little
    half = _student(groups) * math.sqrt(variance)
    return Interval(mean=mean, low=max(mean - half, -metric.most), high=min(mean + half, metric.most))


def _linearise(sums: Array) -> tuple[float, Array]:
    """The ratio, and each group's part in its error."""
    total, weight = sums.sum(axis=0)
    mean = float(total / weight)
    return mean, (sums[:, 0] - mean * sums[:, 1]) / weight


def _variance(residuals: Array, groups: int) -> float:
    return float(np.square(residuals).sum()) * groups / (groups - 1)


def _student(count: float) -> float:
    return float(stdtrit(count - 1, 1 - TAIL))
