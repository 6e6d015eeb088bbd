"""What a curve saves over a baseline at equal quality: bandwidth (BD-rate), or SNR.

Both are Bjøntegaard's delta (VCEG-M33). Each curve's cost, which is the logarithm of its bandwidth or else its SNR in
dB, is interpolated as a function of its quality by PCHIP. The delta is the mean difference between the two, over the
qualities that both reach. A plateau spans no quality, so it adds nothing.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from semlink.core.arrays import Array
from semlink.errors import InvalidInputError
from semlink.metrics.base import Metric
from semlink.metrics.costs import FIRST_COST_RANK
from semlink.trials.conditions import Contrast
from semlink.trials.cost_axis import RATIO_WITH_PILOTS, bandwidth_costs, mean_cost
from semlink.trials.labels import find_curve, place_label
from semlink.trials.published import RATIO, SNR, QuotedCurve, choose_quoted, quoted_curves
from semlink.trials.results import PointResult, Results, size_notes, some_of

MIN_POINTS = 3
MAX_LOSS_RATE = 0.1
"""Past this, a mean says more about the guess at a lost source than about what arrives."""
MAX_DIP, MAX_STEP = 0.05, 0.8
"""As shares of a curve's range of quality: a fall that may be noise, and a rise between two points that is no cliff."""
MIN_OVERLAP, GOOD_OVERLAP = 0.25, 0.5
"""The qualities that both curves reach: as a share of the shorter curve's, and of those that either reaches."""
SAME_BANDWIDTH = 1.05
"""Bandwidths within this factor count as one."""


@dataclass(frozen=True)
class Gain:
    value: float | None
    """None if the curves cannot give one."""
    notes: list[str] = field(default_factory=list)
    """Why there is no value, or what a reader of it must know."""
    qualities: tuple[float, float] | None = None
    """The range of the metric over which it is a mean."""


class NoGainError(Exception):
    """Two curves give no figure that can be trusted."""


def better(metric: str) -> int:
    """1 if a higher value is better, −1 if a lower one is, and 0 if the metric does not say."""
    kind = Metric.registry.all().get(metric)
    return {"higher": 1, "lower": -1, None: 0}[kind.better if kind else None]


def bd_rate(
    results: Results,
    metric: str | None = None,
    baseline: str | None = None,
    with_pilots: bool = False,
    datasets: Mapping[str, str] | None = None,
) -> dict[str, Gain]:
    """The percentage of bandwidth that each other curve uses beyond the baseline's. Negative is a saving.

    The bandwidth is each point's measured mean. It includes the pilots if asked, or if either curve counts them.
    """
    if results.x in (None, SNR):
        raise InvalidInputError(
            "a BD-rate needs a sweep whose x changes the bandwidth, such as bandwidth_ratio or quality, "
            f"and this one's x is {results.x or 'nothing'}"
        )
    found = _deltas(results, metric, baseline, with_pilots, datasets or {})
    return {
        c: g if g.value is None else replace(g, value=100 * math.expm1(g.value)) for c, g in found.items()
    }


def snr_gain(
    results: Results,
    metric: str | None = None,
    baseline: str | None = None,
    datasets: Mapping[str, str] | None = None,
) -> dict[str, Gain]:
    """The dB of SNR that each other curve needs less than the baseline. Positive is a saving."""
    if results.x != SNR:
        raise InvalidInputError(
            f"an SNR gain needs a sweep whose x is snr_db, and this one's x is {results.x or 'nothing'}"
        )
    found = _deltas(results, metric, baseline, False, datasets or {})
    return {c: g if g.value is None else replace(g, value=0 - g.value) for c, g in found.items()}


def remarks(results: Results) -> list[str]:
    """For a summary: the gains on the first metric, if the trial is finished and any curve has one."""
    if len(results.curves) < 2 or not (results.x and results.metrics and results.finished):
        return []
    metric, baseline = results.metrics[0], results.baseline
    found = (snr_gain if results.x == SNR else bd_rate)(results, metric, baseline)
    has_any = any(gain.value is not None for gain in found.values())
    return _in_words(results, metric, baseline, found) if has_any else []


def against_quoted(results: Results, name: str, datasets: Mapping[str, str]) -> list[str]:
    """Each curve's gain in PSNR over a published one, in words."""
    choose_quoted(results, [name], "psnr_db")
    gain_of = snr_gain if results.x == SNR else bd_rate
    found = gain_of(results, "psnr_db", name, datasets=datasets) if results.x else {}
    return _in_words(results, "psnr_db", name, found)


def _in_words(results: Results, metric: str, baseline: str, gains: Mapping[str, Gain]) -> list[str]:
    what, form = ("SNR gain", "{:+.2f} dB") if results.x == SNR else ("BD-rate", "{:+.1f}%")
    lines = []
    for curve, gain in gains.items():
        figure = "none"
        if gain.qualities:
            figure = f"{form.format(gain.value)}, at {metric} from {_span(gain.qualities)}"
        lines.append(f"{what} of {curve} against {baseline}: {'; '.join([figure, *gain.notes])}.")
    return lines


def _deltas(
    results: Results, metric: str | None, baseline: str | None, with_pilots: bool, datasets: Mapping[str, str]
) -> dict[str, Gain]:
    metric = metric or next(iter(results.metrics), "fer")
    results.require_metric(metric)
    base = _baseline(results, metric, baseline or results.baseline)
    if not (curves := [curve for curve in results.curves if curve != base]):
        raise InvalidInputError("this sweep has one curve, so its baseline must be a quoted one")
    gains = {}
    for curve in curves:
        try:
            gains[curve] = _delta(results, metric, curve, base, with_pilots, datasets)
        except NoGainError as error:
            gains[curve] = Gain(None, [str(error)])
    return gains


def _baseline(results: Results, metric: str, name: str) -> str | QuotedCurve:
    """One of the trial's curves, or else a quoted one."""
    if curve := find_curve(results.curves, name):
        return curve
    quoted = {one.name: one for one in quoted_curves(results) if one.metric == metric}
    if name not in quoted:
        raise InvalidInputError(f"baseline must be one of: {'; '.join([*results.curves, *quoted])}")
    return quoted[name]


def _delta(
    results: Results,
    metric: str,
    curve: str,
    base: str | QuotedCurve,
    with_pilots: bool,
    datasets: Mapping[str, str],
) -> Gain:
    """The curve's mean cost less the baseline's."""
    if results.x != SNR and results.info(metric).rank >= FIRST_COST_RANK:
        raise NoGainError(f"{metric} is a cost, and a BD-rate compares at equal quality")
    notes: list[str] = []
    measured = {c: _usable(results, metric, c, notes) for c in (curve, base) if isinstance(c, str)}
    points = [point for own in measured.values() for point in own]
    costs = (RATIO, RATIO_WITH_PILOTS) if isinstance(base, QuotedCurve) else bandwidth_costs(points)
    cost = costs[with_pilots or any(point.counts_pilots for point in points)]
    tables = {
        name: [(p.x if results.x == SNR else mean_cost(p, cost), p.metrics[metric].mean) for p in own]
        for name, own in measured.items()
    }
    if isinstance(base, QuotedCurve):
        tables[base.name] = list(base.points)
        alone = results.model_copy(update={"curves": [curve], "points": points})
        if differing := Contrast.of(alone, metric, datasets, [base]).names:
            notes.append(f"not like for like, as the curves differ in {', '.join(differing)}")
        caveat = next(quoted.caveat for quoted in [*quoted_curves(alone), base] if quoted.name == base.name)
        notes += [caveat[0].lower() + caveat[1:]] if caveat else []
    else:
        notes += _unlike(measured[curve], measured[base], cost if results.x == SNR else None)
    notes += ["the trial is unfinished"] * (not all(point.finished for point in points))

    logarithmic = results.info(metric).logarithmic
    ours, theirs = (_axes(name, rows, results.x != SNR, logarithmic) for name, rows in tables.items())
    sign = better(metric) or (1 if theirs[1, -1] > theirs[1, 0] else -1)
    ours[1], theirs[1] = (
        _rising(name, sign * qualities, notes)
        for name, (_, qualities) in zip(tables, (ours, theirs), strict=True)
    )
    low, high = _overlap(ours[1], theirs[1], notes)
    ends = sorted(10 ** (sign * end) if logarithmic else sign * end for end in (low, high))
    return Gain((_area(ours, low, high) - _area(theirs, low, high)) / (high - low), notes, (ends[0], ends[1]))


def _usable(results: Results, metric: str, curve: str, notes: list[str]) -> list[PointResult]:
    """The curve's points, less those that lost too much, and any with no errors to take a logarithm of."""
    info, kept, left_out, lossy = results.info(metric), [], [], []
    if not (points := [p for p in results.points if p.curve == curve and metric in p.metrics]):
        raise NoGainError(f"{curve} has no {metric}")
    for point in points:
        found, place = point.metrics[metric], place_label(results.x, point.x)
        lost = (point.loss_rate or 0) if info.kind == "mean" else 0  # a rate counts losses as its own errors
        if lost > MAX_LOSS_RATE:
            left_out.append(place)
        elif found.mean > 0 or not info.logarithmic:
            kept.append(point)
            lossy += [place] * (lost > 0)
    if left_out:
        notes.append(
            f"{curve} lost over {MAX_LOSS_RATE:.0%} at {results.x}={some_of(left_out)}, which is left out"
        )
    if lossy:
        notes.append(f"the means of {curve} include losses at {results.x}={some_of(lossy)}")
    if len(kept) < MIN_POINTS:
        why = ["lose too much"] * bool(left_out) + ["saw no errors"] * (
            len(kept) + len(left_out) < len(points)
        )
        others = f" (the others {' or '.join(why)})" if why else ""
        raise NoGainError(f"{MIN_POINTS} points are needed, and {curve} has {len(kept)}{others}")
    return kept


def _unlike(ours: list[PointResult], theirs: list[PointResult], cost: str | None) -> list[str]:
    """What a gain may be owed to. `cost` is the bandwidth, where that ought to be equal."""
    notes = ["the pictures differ in size"] * len(size_notes(ours + theirs))
    first, second = ({name for point in own for name in point.idealised} for own in (ours, theirs))
    notes += [f"only one curve is idealised by {', '.join(sorted(first ^ second))}"] * (first != second)
    if cost:
        used, base = (np.mean([mean_cost(point, cost) or 0 for point in own]) for own in (ours, theirs))
        if base and not 1 / SAME_BANDWIDTH <= used / base <= SAME_BANDWIDTH:
            notes.append(f"it uses {used / base:.3g} times the baseline's bandwidth")
    return notes


def _axes(curve: str, rows: Sequence[tuple[object, float]], is_bandwidth: bool, logarithmic: bool) -> Array:
    """float64 [2, points]: the costs in rising order, and the qualities, as they are interpolated."""
    costs, qualities = np.array(rows, float).T
    if is_bandwidth:
        if not (costs > 0).all():
            raise NoGainError(f"a point of {curve} has no bandwidth")
        if np.ptp(costs := np.log(costs)) < math.log(SAME_BANDWIDTH):
            raise NoGainError(f"the bandwidth of {curve} hardly changes")
    return np.array([costs, np.log10(qualities) if logarithmic else qualities])[
        :, costs.argsort(kind="stable")
    ]


def _rising(curve: str, qualities: Array, notes: list[str]) -> Array:
    """The best quality up to each cost."""
    best = np.maximum.accumulate(qualities)
    if (count := len(np.unique(best))) < MIN_POINTS:
        raise NoGainError(f"{MIN_POINTS} points of rising quality are needed, and {curve} has {count}")
    dips = (best - qualities) / np.ptp(best)
    if dips[: best.argmax()].max() > MAX_DIP:
        raise NoGainError(f"the quality of {curve} falls and rises again")
    if np.diff(best).max() > MAX_STEP * np.ptp(best):
        raise NoGainError(f"{curve} has a cliff between two points, and needs more points there")
    if dips.max() > MAX_DIP:
        notes.append(f"the quality of {curve} falls after its best point, and that part is left out")
    return best


def _overlap(ours: Array, theirs: Array, notes: list[str]) -> tuple[float, float]:
    low, high = float(max(ours[0], theirs[0])), float(min(ours[-1], theirs[-1]))
    if high - low < MIN_OVERLAP * min(np.ptp(ours), np.ptp(theirs)):
        raise NoGainError(
            f"the curves share {'too little' if high > low else 'none'} of their range of quality"
        )
    if (share := (high - low) / np.ptp([*ours, *theirs])) < GOOD_OVERLAP:
        notes.append(f"the curves share only {share:.0%} of their range of quality")
    return low, high


def _area(curve: Array, low: float, high: float) -> float:
    """The integral of cost over quality. Each run between two plateaus is interpolated by itself."""
    from scipy.interpolate import PchipInterpolator

    runs = np.split(curve, np.flatnonzero(np.diff(curve[1]) == 0) + 1, axis=1)
    return sum(
        float(PchipInterpolator(qualities, costs).integrate(*np.clip([low, high], *qualities[[0, -1]])))
        for costs, qualities in runs
        if len(costs) > 1
    )


def _span(ends: tuple[float, float]) -> str:
    return f"{ends[0]:.4g} to {ends[1]:.4g}"
