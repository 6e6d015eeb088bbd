"""All that a trial remembers. Its size depends on the points and metrics alone, and saving it loses nothing."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel

from semlink.core.arrays import NPZ_ERRORS, Array
from semlink.errors import ConflictError
from semlink.trials import decibels, intervals
from semlink.trials.intervals import Interval, Mean, Sample
from semlink.trials.measures import Batch, MetricInfo
from semlink.trials.spec import Stop

GROUPS = 251
"""Transmissions are split into this many groups, by their image, and only each group's sums are kept."""
TRANSMISSIONS_BEFORE_WIDTH = 32
"""With fewer transmissions, a stopping rule would favour the runs whose spread is small by luck."""
MAX_NAMED = 100


class DamagedTallyError(ConflictError):
    """Stored bytes are not the tally that was saved."""


@dataclass
class MetricSums:
    """One metric at every point."""

    info: MetricInfo
    sums: Array
    """float64 [points, groups, 2]: each group's total and weight."""
    rare: Array
    """float64 [points, 4]: a rare transmission's lowest and highest value, its weight, and its highest rate."""
    arrived: Array
    """float64 [points, 2]: the total and weight of the transmissions not lost; NaN where they are not kept."""

    @classmethod
    def empty(cls, info: MetricInfo, points: int) -> Self:
        rare = np.tile([np.inf, -np.inf, 0, 0], (points, 1))
        return cls(info, np.zeros((points, GROUPS, 2)), rare, np.zeros((points, 2)))


class _Header(BaseModel):
    """A saved tally, but for its arrays."""

    format_version: Literal[3, 4] = 4
    """Format 4 adds the metrics whose `pooling` is not the mean."""
    images: int
    finished: list[bool]
    idealised: list[list[str]]
    used: list[dict[str, list[str]]]
    max_loss_rates: list[float]
    next_item: int
    unreadable: list[str]
    oversized: list[str]
    metrics: dict[str, MetricInfo]


@dataclass
class Tally:
    images: int
    finished: list[bool]
    idealised: list[list[str]]
    used: list[dict[str, list[str]]]
    max_loss_rates: list[float]
    """The most that each point's link can lose; 1 where no bound is known."""
    metrics: dict[str, MetricSums] = field(default_factory=dict)
    next_item: int = 0
    unreadable: list[str] = field(default_factory=list)
    oversized: list[str] = field(default_factory=list)
    """The images that did not fit some point's budget."""

    @classmethod
    def empty(cls, points: int, images: int) -> Self:
        each = range(points)
        return cls(images, [False] * points, [[] for _ in each], [{} for _ in each], [0.0] * points)

    def to_bytes(self) -> bytes:
        infos = {name: metric.info for name, metric in self.metrics.items()}
        header, buffer = _Header(**vars(self) | {"metrics": infos}), io.BytesIO()
        np.savez_compressed(
            buffer,
            header=np.frombuffer(header.model_dump_json().encode(), np.uint8),
            sums=np.array([metric.sums for metric in self.metrics.values()]),
            rare=np.array([metric.rare for metric in self.metrics.values()]),
            arrived=np.array([metric.arrived for metric in self.metrics.values()]),
        )
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """The archive's checksums find any damage, which raises `DamagedTallyError`."""
        try:
            with np.load(io.BytesIO(data)) as stored:
                header = _Header.model_validate_json(stored["header"].tobytes())
                parts = zip(
                    header.metrics.items(), stored["sums"], stored["rare"], stored["arrived"], strict=True
                )
                metrics = {name: MetricSums(info, *arrays) for (name, info), *arrays in parts}
        except NPZ_ERRORS as error:
            raise DamagedTallyError("the stored results are damaged") from error
        return cls(**header.model_dump(exclude={"format_version", "metrics"}), metrics=metrics)

    def take(self, point: int) -> "Tally":
        """One point, as a tally of its own."""
        alone = Tally.empty(1, self.images)
        alone.put(0, self, point)
        return alone

    def put(self, point: int, other: "Tally", other_point: int = 0) -> None:
        for name in other.applying(other_point):
            given = other.metrics[name]
            metric = self._metric(name, given.info)
            metric.sums[point], metric.rare[point] = given.sums[other_point], given.rare[other_point]
            metric.arrived[point] = given.arrived[other_point]
        self.finished[point], self.idealised[point] = (
            other.finished[other_point],
            other.idealised[other_point],
        )
        self.used[point] = dict(other.used[other_point])
        self.max_loss_rates[point] = other.max_loss_rates[other_point]
        self.note(other.unreadable, other.oversized)

    def add(self, point: int, batch: Batch) -> None:
        """Rounding depends on the order of additions, so items must come in order."""
        items = np.array(batch.items)
        groups = (items % self.images if self.images > 1 else items) % GROUPS
        for name, measures in batch.measures.items():
            metric = self._metric(name, measures.info)
            np.add.at(metric.sums[point], groups, measures.sums)
            low, high, weight, rate = metric.rare[point]
            metric.rare[point] = (
                min((low, *measures.extremes)),
                max((high, *measures.extremes)),
                max(weight, measures.sums[:, 1].max()),
                max(rate, measures.rare_rate),
            )
            if measures.arrived is None:
                metric.arrived[point] = math.nan
            else:
                rows = np.vstack([metric.arrived[point], measures.sums[measures.arrived]])
                metric.arrived[point] = rows.cumsum(axis=0)[-1]
        self.idealised[point] = batch.idealised
        self.max_loss_rates[point] = max(self.max_loss_rates[point], batch.max_loss_rate)
        for name, values in batch.used.items():
            self.used[point][name] = _merged(self.used[point].get(name, []), values)

    def add_figure(self, point: int, name: str, info: MetricInfo, figure: float) -> None:
        """That of a metric of the whole set. It is the only group, and so has no interval."""
        metric = self._metric(name, info)
        metric.sums[point, 0], metric.arrived[point] = (figure, 1), math.nan

    def note(self, unreadable: Sequence[str] = (), oversized: Sequence[str] = ()) -> None:
        self.unreadable = _merged(self.unreadable, unreadable)
        self.oversized = _merged(self.oversized, oversized)

    def transmissions(self, point: int) -> int:
        """The transmissions made. Each has a verdict, so they are the weight of `fer`."""
        return int(self.metrics["fer"].sums[point, :, 1].sum()) if "fer" in self.metrics else 0

    def applying(self, point: int) -> list[str]:
        """The metrics that have a value here, by rank."""
        names = [name for name, metric in self.metrics.items() if metric.sums[point, :, 1].any()]
        return sorted(names, key=lambda name: (self.metrics[name].info.rank, name))

    def estimate(self, point: int, name: str) -> Interval:
        metric = self.metrics[name]
        if metric.info.kind == "share" and self._repeats(point) == 1:
            return intervals.binomial(*metric.sums[point].sum(axis=0))
        estimate = decibels.estimate if metric.info.pooling == "error_db" else intervals.estimate
        return estimate(self._sample(point, name))

    def mean(self, point: int, name: str) -> Mean:
        total, weight = self.metrics[name].arrived[point]
        arrived = total / weight if weight > 0 else None
        if arrived and self.metrics[name].info.pooling == "error_db":
            arrived = decibels.as_db(arrived)
        return Mean(**vars(self.estimate(point, name)), arrived=arrived)

    def loss_rate(self, point: int) -> float | None:
        """The share of the pictures, or else of the classes or features, that was lost."""
        for metric in (self.metrics[name] for name in self.applying(point)):
            if not math.isnan(arrived := metric.arrived[point, 1]):
                weight = metric.sums[point, :, 1].sum()
                return float((weight - arrived) / weight)
        return None

    def difference(self, point: int, baseline: int, name: str) -> Interval:
        in_db = self.metrics[name].info.pooling == "error_db"
        difference = decibels.difference if in_db else intervals.difference
        return difference(self._sample(point, name), self._sample(baseline, name))

    def meets(self, point: int, stop: Stop) -> bool:
        if not (names := self.applying(point)):
            return False
        if stop.errors is not None and self._errors(point, names) >= stop.errors:
            return True
        watched = stop.metric or names[0]
        if (
            stop.width is None
            or watched not in names
            or self.transmissions(point) < TRANSMISSIONS_BEFORE_WIDTH
        ):
            return False
        interval = self.estimate(point, watched)
        return interval.low is not None and (interval.high or 0) - interval.low <= stop.width

    def _errors(self, point: int, names: list[str]) -> float:
        """Wrong classes, or else failed transmissions."""
        name = next(name for name in ("accuracy", "agreement", "fer") if name in names)
        total, weight = self.metrics[name].sums[point].sum(axis=0)
        return total if name == "fer" else weight - total

    def _metric(self, name: str, info: MetricInfo) -> MetricSums:
        if name not in self.metrics:
            self.metrics[name] = MetricSums.empty(info, len(self.finished))
        return self.metrics[name]

    def _repeats(self, point: int) -> float:
        """How often each image was sent. A lone image's repeats count as independent."""
        return max(self.transmissions(point) / self.images, 1) if self.images > 1 else 1

    def _sample(self, point: int, name: str) -> Sample:
        metric = self.metrics[name]
        info, (low, high, weight, rate) = metric.info, metric.rare[point]
        return Sample(
            sums=metric.sums[point],
            least=-math.inf if info.least is None else info.least,
            most=math.inf if info.most is None else info.most,
            rare_low=low,
            rare_high=high,
            rare_weight=weight * (self._repeats(point) if info.by_image else 1),
            rare_rate=rate,
        )


def _merged(known: list[str], new: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*known, *new]))[:MAX_NAMED]
