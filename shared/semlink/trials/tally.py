"""All that a trial remembers. Its size depends on the points alone, and saving it loses nothing."""

import io
import json
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from semlink.arrays import Array
from semlink.trials import intervals
from semlink.trials.intervals import Interval
from semlink.trials.measures import COLUMNS, METRICS
from semlink.trials.spec import Stop

GROUPS = 251
"""Transmissions are dealt into this many groups, by their image, and only each group's sums are kept."""
FRAMES_BEFORE_WIDTH = 32
"""A shorter run may have met none of the rare events, and its interval may be narrow by luck."""
MAX_NAMED = 100


@dataclass
class Tally:
    sums: Array
    """float64 [points, metrics, groups, 2]"""
    images: int
    finished: list[bool]
    idealised: list[list[str]]
    next_item: int = 0
    unreadable: list[str] = field(default_factory=list)

    @classmethod
    def empty(cls, points: int, images: int) -> Self:
        sums = np.zeros((points, len(METRICS), GROUPS, 2))
        return cls(sums, images, [False] * points, [[] for _ in range(points)])

    def to_bytes(self) -> bytes:
        buffer, rest = io.BytesIO(), {name: value for name, value in vars(self).items() if name != "sums"}
        np.savez_compressed(buffer, sums=self.sums, rest=np.frombuffer(json.dumps(rest).encode(), np.uint8))
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with np.load(io.BytesIO(data)) as stored:
            return cls(stored["sums"], **json.loads(stored["rest"].tobytes()))

    def take(self, point: int) -> "Tally":
        """One point, as a tally of its own."""
        only = slice(point, point + 1)
        return replace(
            self, sums=self.sums[only], finished=self.finished[only], idealised=self.idealised[only]
        )

    def put(self, point: int, taken: "Tally") -> None:
        self.sums[point] = taken.sums[0]
        self.finished[point], self.idealised[point] = taken.finished[0], taken.idealised[0]
        self.note_unreadable(taken.unreadable)

    def add(self, point: int, items: list[int], measures: Array) -> None:
        """Rounding depends on the order of additions, so items must come in order."""
        units = np.array(items) % self.images if self.images > 1 else np.array(items)
        np.add.at(self.sums[point].swapaxes(0, 1), units % GROUPS, measures)

    def note_unreadable(self, names: list[str]) -> None:
        self.unreadable = list(dict.fromkeys(self.unreadable + names))[:MAX_NAMED]

    def frames(self, point: int) -> int:
        return int(self.sums[point, COLUMNS["fer"], :, 1].sum())

    def units(self, point: int) -> int:
        return min(self.frames(point), self.images) if self.images > 1 else self.frames(point)

    def metrics(self, point: int) -> list[str]:
        """Those that apply."""
        weights = self.sums[point, :, :, 1].sum(axis=1)
        return [name for name, weight in zip(METRICS, weights, strict=True) if weight]

    def estimate(self, point: int, name: str) -> Interval:
        return intervals.estimate(self.sums[point, COLUMNS[name]], METRICS[name], self.units(point))

    def difference(self, point: int, baseline: int, name: str) -> Interval:
        ours, theirs = self.sums[[point, baseline], COLUMNS[name]]
        return intervals.difference(ours, theirs, METRICS[name], min(self.units(point), self.units(baseline)))

    def meets(self, point: int, stop: Stop) -> bool:
        if not (metrics := self.metrics(point)):
            return False
        classifies = metrics[0] in ("accuracy", "agreement")
        total, weight = self.sums[point, COLUMNS[metrics[0] if classifies else "fer"]].sum(axis=0)
        if stop.errors is not None and (weight - total if classifies else total) >= stop.errors:
            return True
        watched = stop.metric or metrics[0]
        if stop.width is None or watched not in metrics or self.frames(point) < FRAMES_BEFORE_WIDTH:
            return False
        interval = self.estimate(point, watched)
        return interval.low is not None and (interval.high or 0) - interval.low <= stop.width
