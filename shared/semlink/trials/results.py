"""A trial's points and paired differences, as users see them."""

from typing import Any

from pydantic import BaseModel, Field

from semlink.errors import InvalidInputError
from semlink.trials.intervals import Interval
from semlink.trials.measures import METRICS
from semlink.trials.tally import MAX_NAMED, Tally

Coordinate = int | float | str | None


class PointLayout(BaseModel):
    curve: str
    x: Coordinate
    fields: dict[str, Any]
    scheme: str
    profile: str


class Layout(BaseModel):
    """What reading a tally needs, so that results outlive their data set and their task."""

    x: str | None
    points: list[PointLayout]
    frames: int
    images: int
    notes: list[str]

    def empty_tally(self) -> Tally:
        return Tally.empty(len(self.points), self.images)


class PointResult(PointLayout):
    idealised: list[str]
    frames: int
    finished: bool
    metrics: dict[str, Interval]


class Difference(BaseModel):
    """`curve` less `baseline`, paired by image and fading."""

    curve: str
    baseline: str
    x: Coordinate
    frames: int = Field(description="The transmissions that both have made.")
    paired: bool = Field(description="False if one has made more. Each mean is then over all of its own.")
    metrics: dict[str, Interval]


class Results(BaseModel):
    x: str | None
    curves: list[str]
    metrics: list[str]
    baseline: str
    notes: list[str]
    points: list[PointResult]
    differences: list[Difference]


class Progress(BaseModel):
    """In transmissions. A point that meets its stopping rule lowers the total."""

    done: int
    total: int

    @classmethod
    def of(cls, layout: Layout, tally: Tally) -> "Progress":
        done = sum(map(tally.frames, range(len(layout.points))))
        return cls(done=done, total=done + tally.finished.count(False) * (layout.frames - tally.next_item))


def some_of(names: list[str]) -> str:
    more = len(names) - 3
    return ", ".join(names[:3]) + (f" and {more:,} more" if more > 0 else "")


def summarise(layout: Layout, tally: Tally, baseline: str | None = None) -> Results:
    curves = list(dict.fromkeys(point.curve for point in layout.points))
    if (baseline := baseline or curves[0]) not in curves:
        raise InvalidInputError(f"baseline must be one of the curves: {'; '.join(curves)}")
    points = [
        PointResult(
            **vars(point),
            idealised=tally.idealised[index],
            frames=tally.frames(index),
            finished=tally.finished[index],
            metrics={name: tally.estimate(index, name) for name in tally.metrics(index)},
        )
        for index, point in enumerate(layout.points)
    ]
    bases = {point.x: index for index, point in enumerate(points) if point.curve == baseline}
    differences = []
    for index, point in enumerate(points):
        base = bases[point.x]
        if index != base and (frames := min(point.frames, points[base].frames)):
            shared = [name for name in point.metrics if name in points[base].metrics]
            metrics = {name: tally.difference(index, base, name) for name in shared}
            differences.append(
                Difference(
                    curve=point.curve,
                    baseline=baseline,
                    x=point.x,
                    frames=frames,
                    paired=point.frames == points[base].frames,
                    metrics=metrics,
                )
            )
    notes = list(layout.notes)
    if tally.unreadable:
        at_least = ", at least" * (len(tally.unreadable) == MAX_NAMED)
        notes.append(f"Left out, as they are damaged or too large: {some_of(tally.unreadable)}{at_least}.")
    return Results(
        x=layout.x,
        curves=curves,
        metrics=[name for name in METRICS if any(name in point.metrics for point in points)],
        baseline=baseline,
        notes=notes,
        points=points,
        differences=differences,
    )
