"""A trial's points and paired differences, as users see them."""

from typing import Any

from pydantic import BaseModel, Field, TypeAdapter

from semlink.errors import InvalidInputError
from semlink.escapes import escape_controls
from semlink.metrics.base import CUSTOM_RANK
from semlink.trials.intervals import Interval, Mean
from semlink.trials.measures import MetricInfo
from semlink.trials.tally import MAX_NAMED, Tally

Coordinate = int | float | str | None
MAX_LISTED_SIZES = 3
PARTLY_MEASURED = "These are means over only the transmissions that have a value"
NO_DIFFERENCE = Interval(mean=0, low=0, high=0)
_BOOLEAN = TypeAdapter(bool)


class PointOutline(BaseModel):
    curve: str
    x: Coordinate
    fields: dict[str, Any] = Field(description="As given.")
    scheme: str
    profile: str
    settings: dict[str, Any] = Field({}, description="The main fields as they ran, with their defaults.")


class Outline(BaseModel):
    """What reading a tally needs, so that results outlive their data set and their task."""

    x: str | None
    points: list[PointOutline]
    frames: int
    images: int
    notes: list[str]
    setups: list[int]
    """A number for each point, which is the same for points that make the same transmissions."""

    def empty_tally(self) -> Tally:
        return Tally.empty(len(self.points), self.images)


class PointResult(PointOutline):
    idealised: list[str]
    frames: int
    finished: bool
    codes: list[str] = Field([], description="The channel codes that were used.")
    modulations: list[str] = []
    picture_sizes: list[str] = Field(
        [], description=f"As sent and scored: the first {MAX_NAMED}, as 768×512."
    )
    scaled_down: bool = Field(False, description="Some picture was sent smaller than its file.")
    loss_rate: float | None = Field(
        None, description="The share of sources, or else of classes or features, that was lost."
    )
    max_loss_rate: float | None = Field(
        None, description="The most that this link can lose, which the intervals allow for. Null if unknown."
    )
    metrics: dict[str, Mean]

    @property
    def counts_pilots(self) -> bool:
        """Whether its budgets and its bandwidth ratio include the pilots."""
        given = self.settings.get("count_pilots", self.fields.get("count_pilots", False))
        return _BOOLEAN.validate_python(given or False)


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
    metric_info: dict[str, MetricInfo] = {}
    baseline: str
    notes: list[str]
    points: list[PointResult]
    differences: list[Difference]

    @property
    def finished(self) -> bool:
        return all(point.finished for point in self.points)

    def info(self, metric: str) -> MetricInfo:
        return self.metric_info.get(metric) or MetricInfo(title=metric)

    def require_metric(self, metric: str) -> None:
        if self.metrics and metric not in self.metrics:
            raise InvalidInputError(f"metric must be one of {', '.join(self.metrics)}")


class Progress(BaseModel):
    """In transmissions. A point that meets its stopping rule lowers the total."""

    done: int
    total: int
    pending: int = Field(0, description="Sent, and not yet in the points or in `done`.")

    @classmethod
    def of(cls, outline: Outline, tally: Tally) -> "Progress":
        done = sum(map(tally.transmissions, range(len(outline.points))))
        return cls(done=done, total=done + tally.finished.count(False) * (outline.frames - tally.next_item))


def some_of(names: list[str]) -> str:
    more = len(names) - 3
    return escape_controls(", ".join(names[:3])) + (f" and {more:,} more" if more > 0 else "")


def picture_size(points: list[PointResult]) -> str:
    """The sizes of these points' pictures in a few words; empty if they sent none."""
    areas = {size: _area(size) for point in points for size in point.picture_sizes}
    sizes = sorted(areas, key=lambda size: (areas[size], size))
    if len(sizes) > MAX_LISTED_SIZES:
        return f"{sizes[0]} to {sizes[-1]}" if len(sizes) < MAX_NAMED else "many sizes"
    return " and ".join(sizes)


def picture_caption(points: list[PointResult]) -> str:
    scaled = any(point.scaled_down for point in points)
    return f"Pictures: {size}{', scaled down' * scaled}" if (size := picture_size(points)) else ""


def summarise(outline: Outline, tally: Tally, baseline: str | None = None) -> Results:
    curves = list(dict.fromkeys(point.curve for point in outline.points))
    if (baseline := baseline or curves[0]) not in curves:
        raise InvalidInputError(f"baseline must be one of the curves: {'; '.join(curves)}")
    points = [_point(point, tally, index) for index, point in enumerate(outline.points)]
    infos = {name: tally.metrics[name].info for point in points for name in point.metrics}
    metrics = sorted(infos, key=lambda name: (infos[name].rank, name))
    return Results(
        x=outline.x,
        curves=curves,
        metrics=metrics,
        metric_info={name: infos[name] for name in metrics},
        baseline=baseline,
        notes=outline.notes + _notes(tally, points),
        points=points,
        differences=_differences(outline, tally, points, baseline),
    )


def _area(size: str) -> int:
    width, height = size.split("×")
    return int(width) * int(height)


def _point(outline: PointOutline, tally: Tally, index: int) -> PointResult:
    used, max_loss_rate = tally.used[index], tally.max_loss_rates[index]
    return PointResult(
        **vars(outline),
        idealised=tally.idealised[index],
        frames=tally.transmissions(index),
        finished=tally.finished[index],
        codes=sorted(used.get("code", [])),
        modulations=sorted(used.get("modulation", [])),
        picture_sizes=sorted(used.get("picture_size", [])),
        scaled_down=bool(used.get("scaled_down")),
        loss_rate=tally.loss_rate(index),
        max_loss_rate=max_loss_rate if max_loss_rate < 1 and tally.transmissions(index) else None,
        metrics={name: tally.mean(index, name) for name in tally.applying(index)},
    )


def _differences(
    outline: Outline, tally: Tally, points: list[PointResult], baseline: str
) -> list[Difference]:
    bases = {point.x: index for index, point in enumerate(points) if point.curve == baseline}
    differences = []
    for index, point in enumerate(points):
        base = bases[point.x]
        if index != base and (frames := min(point.frames, points[base].frames)):
            shared = [name for name in point.metrics if name in points[base].metrics]
            is_same = outline.setups[index] == outline.setups[base] and point.frames == points[base].frames
            differences.append(
                Difference(
                    curve=point.curve,
                    baseline=baseline,
                    x=point.x,
                    frames=frames,
                    paired=point.frames == points[base].frames,
                    metrics={
                        name: NO_DIFFERENCE if is_same else tally.difference(index, base, name)
                        for name in shared
                    },
                )
            )
    return differences


def _notes(tally: Tally, points: list[PointResult]) -> list[str]:
    named = {
        "Left out, as they are damaged or too large": tally.unreadable,
        "Counted as lost where they do not fit the budget": tally.oversized,
    }
    notes = [
        f"{what}: {some_of(names)}{', at least' * (len(names) == MAX_NAMED)}."
        for what, names in named.items()
        if names
    ]
    notes += _partly_measured(tally, points)
    complete = [point for point in points if point.picture_sizes and point.finished]
    most = max((point.frames for point in complete), default=0)
    return notes + size_notes([point for point in complete if point.frames == most])


def _partly_measured(tally: Tally, points: list[PointResult]) -> list[str]:
    """For the sources' metrics and the user's own, whose means a reader takes to cover every transmission."""
    names = dict.fromkeys(
        name
        for index, point in enumerate(points)
        for name in point.metrics
        if (metric := tally.metrics[name]).info.rank <= CUSTOM_RANK
        and metric.info.pooling == "mean"
        and not metric.info.weighted
        and metric.sums[index, :, 1].sum() < point.frames
    )
    return [f"{PARTLY_MEASURED}: {', '.join(tally.metrics[n].info.title for n in names)}."] * bool(names)


def size_notes(points: list[PointResult]) -> list[str]:
    differ = len({tuple(point.picture_sizes) for point in points if point.picture_sizes}) > 1
    return ["The points' pictures differ in size, so their PSNR and MS-SSIM do not compare."] * differ
