"""A measured cost along a plot's x axis, in place of the swept field."""

from collections.abc import Sequence

from semlink.errors import InvalidInputError
from semlink.metrics.costs import FIRST_COST_RANK
from semlink.trials.labels import COST_AXES, MEASURED
from semlink.trials.published import RATIO, SNR
from semlink.trials.results import PointResult, Results

RATIO_WITH_PILOTS = "bandwidth_ratio_with_pilots"
WITH_PILOTS = {"max_channel_uses": "total_uses"} | dict.fromkeys(
    (RATIO, "uses_per_word", "uses_per_second"), RATIO_WITH_PILOTS
)
"""For each budget that may be swept, the cost that stands for it with the pilots counted."""
QUALITY = "quality"
"""A codec's own scale. Curves at one value of it differ in their bandwidth, so they compare only against that."""


def mean_cost(point: PointResult, cost: str) -> float | None:
    """A trial stored by 0.4.0 or before has no `total_uses`, but has its two parts."""
    parts = ("channel_uses", "pilot_uses") if cost == "total_uses" else (cost,)
    return sum(point.metrics[part].mean for part in parts) if point.metrics.keys() >= set(parts) else None


def bandwidth_costs(points: Sequence[PointResult]) -> tuple[str, str]:
    """The bandwidth without and with pilots: as ratios if every point has them, and else as channel uses."""
    has_ratios = all(point.metrics.keys() >= {RATIO, RATIO_WITH_PILOTS} for point in points)
    return (RATIO, RATIO_WITH_PILOTS) if has_ratios else ("channel_uses", "total_uses")


def default_cost(results: Results, metric: str | None) -> str | None:
    """The cost against which a paper draws `metric`, or None for the swept field."""
    if results.x != QUALITY or (metric and results.info(metric).rank >= FIRST_COST_RANK):
        return None
    points = [point for point in results.points if point.metrics]
    return bandwidth_costs(points)[any(point.counts_pilots for point in points)]


def against_cost(
    results: Results, metric: str, cost: str, paired: bool = False, quoted: Sequence[str] = ()
) -> Results:
    """The points that have `metric`, each placed at its mean `cost`. Raises if they cannot be drawn so."""
    if cost not in COST_AXES:
        raise InvalidInputError(f"x must be one of {', '.join(COST_AXES)}")
    if paired:
        raise InvalidInputError(
            f"a paired difference has no one {cost}, so it is drawn against the swept field"
        )
    if quoted and (results.x == SNR or cost not in (RATIO, RATIO_WITH_PILOTS)):
        raise InvalidInputError(f"a quoted curve has no {cost} here")
    points = []
    for point in results.points:
        if metric in point.metrics:
            if (place := mean_cost(point, cost)) is None:
                raise InvalidInputError(f"the curve {point.curve} has no {cost}")
            points.append(point.model_copy(update={"x": place}))
    return results.model_copy(update={"x": MEASURED + cost, "points": points, "differences": []})
