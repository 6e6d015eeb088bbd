"""A measured cost along a plot's x axis, in place of the swept field."""

from collections.abc import Sequence

from semlink.errors import InvalidInputError
from semlink.trials.labels import COST_AXES, MEASURED
from semlink.trials.published import RATIO, SNR
from semlink.trials.results import PointResult, Results

WITH_PILOTS = {RATIO: "bandwidth_ratio_with_pilots", "max_channel_uses": "total_uses"}
"""For each budget that may be swept, the cost that stands for it with the pilots counted."""


def mean_cost(point: PointResult, cost: str) -> float | None:
    """A trial stored by 0.4.0 or before has no `total_uses`, but has its two parts."""
    parts = ("channel_uses", "pilot_uses") if cost == "total_uses" else (cost,)
    return sum(point.metrics[part].mean for part in parts) if point.metrics.keys() >= set(parts) else None


def bandwidth_costs(points: Sequence[PointResult]) -> tuple[str, str]:
    """The bandwidth without and with pilots: as ratios if every point has them, and else as channel uses."""
    has_ratios = all(point.metrics.keys() >= {RATIO, WITH_PILOTS[RATIO]} for point in points)
    return (RATIO, WITH_PILOTS[RATIO]) if has_ratios else ("channel_uses", "total_uses")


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
    if quoted and (results.x == SNR or cost not in (RATIO, WITH_PILOTS[RATIO])):
        raise InvalidInputError(f"a quoted curve has no {cost} here")
    points = []
    for point in results.points:
        if metric in point.metrics:
            if (place := mean_cost(point, cost)) is None:
                raise InvalidInputError(f"the curve {point.curve} has no {cost}")
            points.append(point.model_copy(update={"x": place}))
    return results.model_copy(update={"x": MEASURED + cost, "points": points, "differences": []})
