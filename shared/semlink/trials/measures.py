"""What a trial takes from the replies of one point."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from semlink.core.arrays import Array, groups
from semlink.core.reply import Reply, ReplyPart
from semlink.metrics.base import CUSTOM_RANK, Kind, Metric, Pooling, Risks, SetMetric
from semlink.session.measuring import features_of, measure_all
from semlink.sources.kind import SourceKind
from semlink.sources.source import Source
from semlink.trials.decibels import as_error

GUESSED_ITEMS = 4
"""A metric is also taken of a lost source, once for each span that begins among this many first items."""


class MetricInfo(BaseModel, frozen=True):
    """What reading a metric's numbers needs. It is stored with them, so that they outlive a plug-in."""

    title: str
    kind: Kind = "mean"
    pooling: Pooling = Field(
        "mean",
        description="A point's figure is the mean, the decibels of the mean error, or of the whole set.",
    )
    weighted: bool = Field(False, description="Transmissions differ in how much they count.")
    least: float | None = None
    most: float | None = None
    logarithmic: bool = False
    by_image: bool = False
    rank: int = Field(CUSTOM_RANK, description="Metrics are listed by rank.")


@cache
def describe_metric(metric: type[Metric]) -> MetricInfo:
    return MetricInfo(
        title=metric.label or metric.name,
        kind=metric.kind,
        pooling=metric.pooling,
        weighted=metric.sample_size is not Metric.sample_size,
        least=metric.least if math.isfinite(metric.least) else None,
        most=metric.most if math.isfinite(metric.most) else None,
        logarithmic=metric.logarithmic,
        by_image=metric.by_image,
        rank=metric.rank,
    )


@dataclass(frozen=True)
class Measures:
    """One metric over a batch."""

    info: MetricInfo
    sums: Array
    """float64 [items, 2]: each transmission's total and weight. One without a value weighs 0."""
    extremes: tuple[float, ...] = ()
    """The values that a rare transmission may take."""
    rare_rate: float = 1.0
    """At most this share of transmissions does."""
    arrived: Array | None = None
    """bool [items]: which were not lost, for a metric that scores a lost one as a guess."""


@dataclass(frozen=True)
class Batch:
    """One point's share of a block."""

    items: list[int]
    measures: dict[str, Measures]
    idealised: list[str]
    used: dict[str, list[str]]
    """The distinct values of `code`, `modulation`, and what the kind of source describes."""
    max_loss_rate: float = 1.0
    arrived: Array = field(default_factory=lambda: np.empty(0, bool))
    """bool [items]: which were not lost."""
    features: dict[str, list[Array]] = field(default_factory=dict)
    """For each metric of the whole set."""


def measure_batch(
    sources: dict[int, Source],
    replies: list[Reply],
    metrics: list[Metric],
    risks_of: Callable[[list[Reply]], Risks],
    kind: SourceKind,
    span_items: int | None = None,
) -> Batch:
    """`sources` are by item, in the order of their replies.

    What a rare transmission may be is judged from each span of `span_items` by itself, so it does not depend on how
    many spans a batch holds. By default the batch is one span.
    """
    items, columns = list(sources), measure_all(metrics, replies, kind.name)
    parts = [part for reply in replies if isinstance(part := getattr(reply, kind.name, None), ReplyPart)]
    arrived = np.array([not part.lost for part in parts] or list(map(_has_arrived, replies)))
    spans, if_lost = [], []
    for positions in groups(span_items and item // span_items for item in items).values():
        some = [replies[position] for position in positions]
        spans.append((positions, risks := risks_of(some)))
        if parts and risks.loss_rate and items[positions[0]] < GUESSED_ITEMS:
            if_lost.append(_if_lost(some[:GUESSED_ITEMS], metrics, kind))
    measures = {}
    for metric in metrics:
        values = np.array(columns[metric.name], float)
        if (weights := _weights(metric, replies, ~np.isnan(values))).any():
            extremes, rare_rate = _rare(metric, values, weights.tolist(), replies, spans)
            extremes.update(lost[metric.name] for lost in if_lost if metric.name in lost)
            if metric.pooling == "error_db":
                values, extremes = as_error(values), {0, *map(as_error, extremes)}
            totals = np.where(weights, values * weights, 0)
            measures[metric.name] = Measures(
                describe_metric(type(metric)),
                np.stack([totals.round() if metric.kind == "bit_rate" else totals, weights], axis=1),
                tuple(extremes),
                rare_rate,
                arrived if metric.scores_a_guess() else None,
            )
    notes = [{"code": reply.link.code, "modulation": reply.link.modulation} for reply in replies]
    notes += map(kind.describe, sources.values(), parts)
    max_loss_rate = max(risks.loss_rate for _, risks in spans)
    features = {
        one.name: features_of(one, replies, kind.name) for one in metrics if isinstance(one, SetMetric)
    }
    return Batch(items, measures, replies[0].idealised, _distinct(notes), max_loss_rate, arrived, features)


def _rare(
    metric: Metric,
    values: Array,
    weights: list[int],
    replies: list[Reply],
    spans: list[tuple[list[int], Risks]],
) -> tuple[set[float], float]:
    """The values that a rare transmission may take, and the highest rate of such transmissions."""
    extremes, rate = set[float](), 0.0
    for positions, risks in spans:
        if present := [position for position in positions if weights[position]]:
            seen = values[present]
            extremes.update(metric.extremes(seen, replies[present[seen.argmax()]], risks))
            rate = max(rate, metric.rare_rate(risks))
    return extremes, rate


def _weights(metric: Metric, replies: list[Reply], has_value: Array) -> Array:
    if type(metric).sample_size is Metric.sample_size:
        return has_value
    pairs = zip(replies, has_value.tolist(), strict=True)
    return np.array([metric.sample_size(reply) if has else 0 for reply, has in pairs])


def _has_arrived(reply: Reply) -> bool:
    """Where no source is rebuilt: the class, or else all that was sent."""
    return reply.prediction.label is not None if reply.prediction else not reply.failed


def _if_lost(replies: list[Reply], metrics: list[Metric], kind: SourceKind) -> dict[str, float]:
    """What the kind's metrics would be, had the source that is farthest from its guess been lost."""
    parts = (kind.as_if_lost(getattr(reply, kind.name).compared[0]) for reply in replies)
    reply, part = max(zip(replies, parts, strict=True), key=lambda pair: _squared_error(*pair[1].compared))
    lost = reply.model_copy(update={"failed": True, kind.name: part})
    columns = measure_all([metric for metric in metrics if metric.needs == kind.name], [lost], kind.name)
    return {name: value for name, (value,) in columns.items() if value is not None}


def _squared_error(sent: Any, guess: Any) -> float:
    if not (isinstance(sent, np.ndarray) and isinstance(guess, np.ndarray) and sent.shape == guess.shape):
        return 0
    with np.errstate(over="ignore"):
        return float(
            np.square(np.abs(np.subtract(sent, guess, dtype=np.result_type(sent, np.float32)))).mean()
        )


def _distinct(notes: list[dict[str, str | None]]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, value in dict.fromkeys(pair for note in notes for pair in note.items()):
        found.setdefault(name, []).extend([value] if value else [])
    return found
