"""95% intervals from sums over independent groups of transmissions.

The estimate is a ratio of sums, and its error comes from how the groups differ. So the bits of one transmission,
or the repeats of one image, never count as independent evidence.

A sample may hold none of the rare transmissions that move its mean, such as deep fades and lost pictures. So each
end of an interval is found with one more observation, as extreme as may occur on that side: it is the quantile of
the mean under Dirichlet weights (Gaffke's bound), here from three moments. For zeros and ones that bound is
Clopper and Pearson's.

That observation stands for about 3.7 in n transmissions. Where the link is known to have fewer, an end lies no
further out than Student's, plus their rate times their distance from the mean.
"""

import math
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, Field
from scipy.special import betaincinv, gammaincinv, ndtri, stdtrit

from semlink.core.arrays import Array

TAIL = 0.025
SIDES = (-1, 1)
NEGLIGIBLE_SKEW = 1e-3
MAX_SKEW_WIDENING = 0.45
"""Skew, seen or unseen, may widen Student's interval by this share."""
UNSEEN_SKEW = 1.6
"""Outliers that a sample of n missed widen Student's interval by about this share over √n.

Where one photo in 40 lies eight deviations from the rest, as in real comparisons of schemes, Student's interval
covers 87% at n = 24, and the widened one about 94%.
"""
MAX_TILT, CLEAR_SKEWNESS = 0.75, 0.3
"""Up to this share of that widening moves to the side of the sample's longer tail, once its skewness is past this."""


class Interval(BaseModel):
    mean: float
    low: float | None = None
    high: float | None = None


class Mean(Interval):
    arrived: float | None = Field(
        None, description="For a metric of a source, classes or features: the mean over those not lost."
    )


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
    rare_rate: float
    """At most this share of observations is rare."""

    def linearised(self) -> "Errors":
        total, weight = self.sums.sum(axis=0)
        mean, share = float(total / weight), self.rare_weight / weight
        residuals = (self.sums[:, 0] - mean * self.sums[:, 1]) / weight
        distances = np.maximum([mean - self.rare_low, self.rare_high - mean], 0)
        mean_margin = ndtri(1 - TAIL) * np.linalg.norm(residuals)  # the true mean may be so much further
        farthest = distances + (distances > 0) * mean_margin
        return Errors(
            mean=mean,
            residuals=residuals,
            shares=self.sums[:, 1] / weight,
            groups=int(np.count_nonzero(self.sums[:, 1])),
            rare_residuals=distances * share,
            rare_share=share,
            max_biases=farthest * self.rare_rate,
        )


@dataclass(frozen=True)
class Errors:
    """A mean, and what each group, or one rare observation, adds to its error."""

    mean: float
    residuals: Array
    shares: Array
    """Each group's share of the weight."""
    groups: int
    rare_residuals: Array
    """[2]: how far one rare observation moves the mean down, and up."""
    rare_share: float
    max_biases: Array
    """[2]: how far all the rare observations that the link can have move it."""

    def margins(self, at_limit: tuple[bool, bool] = (False, False)) -> Array:
        """From the mean to the lower and the upper end.

        Each is Gaffke's bound, cut to Student's margin plus the larger of the allowances for skew and for losses.
        None is under Student's, except on a side where the rare value is `at_limit` of the metric's own range.
        """
        student = self.student_margin()
        rare = [(float(residual), self.rare_share) for residual in self.rare_residuals]
        unseen = student * self._unseen_skew()
        least = np.where(at_limit, 0, student + unseen)
        unbounded = np.maximum(list(map(self.gaffke_margin, SIDES, rare)), least)
        skew = np.maximum([self.gaffke_margin(side) - student for side in SIDES], unseen)
        if skew.sum() > (most := 2 * student * MAX_SKEW_WIDENING):
            skew *= most / skew.sum()
        return np.minimum(unbounded, student + np.maximum(skew, self.max_biases))

    def _unseen_skew(self) -> Array:
        """What each side adds for outliers that the sample missed. Most goes to the side of its longer tail."""
        spread = float(np.linalg.norm(self.residuals)) or 1
        skewness = float(((self.residuals / spread) ** 3).sum()) * math.sqrt(self.groups)
        tilt = MAX_TILT * math.tanh(skewness / CLEAR_SKEWNESS)
        # With few groups, Student's quantile is far above the normal one, and already allows for much.
        discount = (ndtri(1 - TAIL) / stdtrit(self.groups - 1, 1 - TAIL)) ** 2
        return UNSEEN_SKEW * discount / math.sqrt(self.groups) * (1 + tilt * np.array(SIDES))

    def student_margin(self) -> float:
        variance = float(np.square(self.residuals).sum()) * self.groups / (self.groups - 1)
        return float(stdtrit(self.groups - 1, 1 - TAIL)) * math.sqrt(variance)

    def gaffke_margin(self, side: int, rare: tuple[float, float] = (0, 0)) -> float:
        """From the mean to the upper (1) or lower (−1) end. The added observation is the rare one, given by its
        residual and share, or else one more group like the most extreme."""
        residuals = side * self.residuals
        extreme = int(residuals.argmax())
        added, share = max(rare, (float(residuals[extreme]), float(self.shares[extreme])))
        shift = added / (1 + share)
        parts = np.append(residuals - shift * self.shares, added - shift * share) / (1 + share)
        if not (spread := float(np.linalg.norm(parts))):
            return shift
        return max(shift + spread * _upper_quantile(2 * float(((parts / spread) ** 3).sum())), 0)


def estimate(sample: Sample) -> Interval:
    errors = sample.linearised()
    if errors.groups < 2:
        return Interval(mean=errors.mean)
    below, above = errors.margins((sample.rare_low <= sample.least, sample.rare_high >= sample.most))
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
        rare_residuals=ours.rare_residuals + theirs.rare_residuals[::-1],
        rare_share=min(ours.rare_share, theirs.rare_share),
        max_biases=ours.max_biases + theirs.max_biases[::-1],
    )
    if errors.groups < 2:
        return Interval(mean=errors.mean)
    (below, above), span = errors.margins(), sample.most - sample.least
    return Interval(
        mean=errors.mean, low=max(errors.mean - below, -span), high=min(errors.mean + above, span)
    )


def _upper_quantile(skew: float) -> float:
    """Of the gamma distribution, shifted and scaled to mean 0, variance 1 and this skewness."""
    if abs(skew) < NEGLIGIBLE_SKEW:
        return float(ndtri(1 - TAIL))
    shape = 4 / skew**2
    return float(gammaincinv(shape, 1 - TAIL if skew > 0 else TAIL) - shape) * skew / 2
