"""95% intervals from sums over independent groups of transmissions.

The estimate is a ratio of sums, and its error comes from how the groups differ. So the bits of one transmission,
or the repeats of one image, never count as independent evidence.

A sample may hold none of the rare transmissions that move its mean, such as deep fades and lost pictures. So each
end of an interval is found with one more observation, as extreme as may occur on that side: it is the quantile of
the mean under Dirichlet weights (Gaffke's bound), here from three moments. For zeros and ones that bound is
Clopper and Pearson's.
"""

import math
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel
from scipy.special import betaincinv, gammaincinv, ndtri, stdtrit

from semlink.arrays import Array

TAIL = 0.025
NEGLIGIBLE_SKEW = 1e-3


class Interval(BaseModel):
    mean: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Sample:
    """What is known of one metric at one point."""

    sums: Array
    """float64 [groups, 2]: each group's total, and its weight in transmissions or bits."""
    least: float
    most: float
    """The metric's own range."""
    rare_low: float
    rare_high: float
    """The values that a rare observation may take; +inf and −inf where none is expected."""
    rare_weight: float

    def linearised(self) -> "Errors":
        total, weight = self.sums.sum(axis=0)
        mean, share = float(total / weight), self.rare_weight / weight
        return Errors(
            mean=mean,
            residuals=(self.sums[:, 0] - mean * self.sums[:, 1]) / weight,
            shares=self.sums[:, 1] / weight,
            groups=int(np.count_nonzero(self.sums[:, 1])),
            rare_fall=max(mean - self.rare_low, 0) * share,
            rare_rise=max(self.rare_high - mean, 0) * share,
            rare_share=share,
        )


@dataclass(frozen=True)
class Errors:
    """A mean, and what each group, or one rare observation, adds to its error."""

    mean: float
    residuals: Array
    shares: Array
    """Each group's share of the weight."""
    groups: int
    rare_fall: float
    rare_rise: float
    rare_share: float

    def student_margin(self) -> float:
        variance = float(np.square(self.residuals).sum()) * self.groups / (self.groups - 1)
        return float(stdtrit(self.groups - 1, 1 - TAIL)) * math.sqrt(variance)

    def gaffke_margin(self, side: int) -> float:
        """From the mean to the upper (1) or lower (−1) end. The added observation is the rare one, or else one
        more group like the most extreme."""
        residuals = side * self.residuals
        extreme = int(residuals.argmax())
        rare = (self.rare_rise if side > 0 else self.rare_fall, self.rare_share)
        added, share = max(rare, (float(residuals[extreme]), float(self.shares[extreme])))
        shift = added / (1 + share)
        parts = np.append(residuals - shift * self.shares, added - shift * share) / (1 + share)
        if not (spread := float(np.linalg.norm(parts))):
            return shift
        return max(shift + spread * _upper_quantile(2 * float(((parts / spread) ** 3).sum())), 0)


def estimate(sample: Sample) -> Interval:
    """Student's interval is the least, except on a side where the rare value is the metric's own limit."""
    errors = sample.linearised()
    if errors.groups < 2:
        return Interval(mean=errors.mean)
    student = errors.student_margin()
    below = max(errors.gaffke_margin(-1), student * (sample.rare_low > sample.least))
    above = max(errors.gaffke_margin(1), student * (sample.rare_high < sample.most))
    low, high = max(errors.mean - below, sample.least), min(errors.mean + above, sample.most)
    return Interval(mean=errors.mean, low=low, high=high)


def binomial(hits: float, count: float) -> Interval:
    """Clopper and Pearson's interval, for a share of independent transmissions."""
    if count < 2:
        return Interval(mean=hits / count)
    misses = count - hits
    low = betaincinv(hits, misses + 1, TAIL) if hits else 0
    high = betaincinv(hits + 1, misses, 1 - TAIL) if misses else 1
    return Interval(mean=hits / count, low=float(low), high=float(high))


def difference(sample: Sample, baseline: Sample) -> Interval:
    """The first less the baseline. Both hold the same items in each group, so what they share cancels."""
    ours, theirs = sample.linearised(), baseline.linearised()
    errors = Errors(
        mean=ours.mean - theirs.mean,
        residuals=ours.residuals - theirs.residuals,
        shares=(ours.shares + theirs.shares) / 2,
        groups=min(ours.groups, theirs.groups),
        rare_fall=ours.rare_fall + theirs.rare_rise,
        rare_rise=ours.rare_rise + theirs.rare_fall,
        rare_share=min(ours.rare_share, theirs.rare_share),
    )
    if errors.groups < 2:
        return Interval(mean=errors.mean)
    student, span = errors.student_margin(), sample.most - sample.least
    below, above = (max(errors.gaffke_margin(side), student) for side in (-1, 1))
    return Interval(
        mean=errors.mean, low=max(errors.mean - below, -span), high=min(errors.mean + above, span)
    )


def _upper_quantile(skew: float) -> float:
    """Of the gamma distribution, shifted and scaled to mean 0, variance 1 and this skewness."""
    if abs(skew) < NEGLIGIBLE_SKEW:
        return float(ndtri(1 - TAIL))
    shape = 4 / skew**2
    return float(gammaincinv(shape, 1 - TAIL if skew > 0 else TAIL) - shape) * skew / 2
