"""Results as CSV, and as a summary in text and HTML. A user's name stays text in each."""

import csv
import html
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from semlink.core import notebook
from semlink.escapes import escape_controls
from semlink.metrics.base import CUSTOM_RANK
from semlink.trials import gains
from semlink.trials.cost_axis import RATIO_WITH_PILOTS
from semlink.trials.intervals import Interval
from semlink.trials.labels import COST_AXES, FRACTIONS, MEASURED, axis_title, place_label
from semlink.trials.record import Trial
from semlink.trials.results import PointResult, Results, picture_caption, picture_size

FORMULA_STARTS = ("=", "+", "-", "@")
LEADING_METRICS = 2


def to_csv(rows: Iterable[dict[str, Any]], columns: Sequence[str] = ()) -> str:
    """The columns are `columns`, then the rows' other keys as they first appear."""
    rows, text = list(rows), io.StringIO()
    names = list(dict.fromkeys([*columns, *(name for row in rows for name in row)]))
    writer = csv.DictWriter(text, names, lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: csv_cell(value) for name, value in row.items()} for row in rows)
    return text.getvalue()


def csv_cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.8g}"
    if isinstance(value, str):
        return "'" * value.startswith(FORMULA_STARTS) + escape_controls(value)
    return value


def _metric_cells(
    metrics: Mapping[str, Interval],
    names: Sequence[str],
    taken: Sequence[str],
    arrived: Mapping[str, float | None],
) -> dict[str, Any]:
    """A metric that shares its name with a field, as `bandwidth_ratio` does, has the prefix `measured_`."""
    cells: dict[str, float | None] = {}
    for name in names:
        found, column = metrics.get(name), MEASURED + name if name in taken or name in FRACTIONS else name
        values = (found.mean, found.low, found.high) if found else (None, None, None)
        cells.update(zip((column, f"{column}_low", f"{column}_high"), values, strict=True))
        if name in arrived:
            cells[f"{column}_arrived"] = arrived[name]
    return cells


def _arrived(point: PointResult, name: str) -> float | None:
    return point.metrics[name].arrived if name in point.metrics else None


def _with_arrived(results: Results) -> list[str]:
    """The metrics that have a mean over what arrived."""
    return [n for n in results.metrics if any(_arrived(point, n) is not None for point in results.points)]


def point_rows(results: Results, name: str = "", **origin: Any) -> list[dict[str, Any]]:
    """`origin` gives columns that every row shares, such as the seed."""
    fields = list(dict.fromkeys(field for point in results.points for field in point.fields | point.settings))
    has_pictures = any(point.picture_sizes for point in results.points)
    has_losses = any(point.loss_rate is not None for point in results.points)
    with_arrived, rows = _with_arrived(results), []
    for point in results.points:
        row: dict[str, Any] = {"trial": name, "curve": point.curve}
        row |= {field: point.fields.get(field, point.settings.get(field)) for field in fields}
        row |= {results.x: point.x} if results.x else {}
        row |= {"scheme": point.scheme, "profile": point.profile} | origin
        row |= {"codes_used": " ".join(point.codes), "modulations_used": " ".join(point.modulations)}
        if has_pictures:
            row |= {"picture_size": picture_size([point]), "scaled_down": point.scaled_down}
        row |= {"idealised": " ".join(point.idealised), "frames": point.frames, "finished": point.finished}
        if has_losses:
            row |= {"loss_rate": point.loss_rate, "max_loss_rate": point.max_loss_rate}
        arrived = {name: _arrived(point, name) for name in with_arrived}
        rows.append(row | _metric_cells(point.metrics, results.metrics, list(row), arrived))
    return rows


def difference_rows(results: Results, name: str = "", **origin: Any) -> list[dict[str, Any]]:
    points = {(point.curve, point.x): point for point in results.points}
    rows = []
    for pair in results.differences:
        both = points[pair.curve, pair.x], points[pair.baseline, pair.x]
        row: dict[str, Any] = {"trial": name, "curve": pair.curve, "baseline": pair.baseline}
        row |= ({results.x: pair.x} if results.x else {}) | origin
        row |= {"idealised": " ".join(sorted({*both[0].idealised, *both[1].idealised}))}
        row |= {"frames": pair.frames, "paired": pair.paired, "finished": all(p.finished for p in both)}
        rows.append(row | _metric_cells(pair.metrics, results.metrics, list(row), {}))
    return rows


def trial_rows(trial: Trial) -> list[dict[str, Any]]:
    """The rows of points.csv."""
    return point_rows(trial.results, trial.name, seed=trial.spec.seed, dataset=trial.spec.dataset)


def points_csv(trial: Trial) -> str:
    return to_csv(trial_rows(trial))


def differences_csv(trial: Trial) -> str:
    rows = difference_rows(trial.results, trial.name, seed=trial.spec.seed, dataset=trial.spec.dataset)
    return to_csv(rows, ["trial", "curve", "baseline"])


def shown_metrics(results: Results) -> list[str]:
    """Each point's leading metrics, those that its field `metrics` asked for, and any custom ones."""
    wanted = set()
    for point in results.points:
        asked = str(point.fields.get("metrics", "")).split(",")
        wanted |= {name.strip().lower() for name in (*list(point.metrics)[:LEADING_METRICS], *asked)}
    return [n for n in results.metrics if n.lower() in wanted or results.info(n).rank == CUSTOM_RANK]


@dataclass(frozen=True)
class Summary:
    """A trial as a short table for people: each point's `shown_metrics` and its cost."""

    title: str
    header: list[str]
    titles: list[str]
    """The header in words."""
    rows: list[list[str]]
    remarks: list[str]

    @classmethod
    def of(cls, trial: Trial) -> "Summary":
        results = trial.results
        points = [point for point in results.points if point.frames]
        columns = [("curve", "Curve", [point.curve for point in points])]
        if results.x:
            columns.append((results.x, axis_title(results.x), [place_label(results.x, p.x) for p in points]))
        columns.append(("frames", "Transmissions", [f"{point.frames:,}" for point in points]))
        main = {next(iter(point.metrics)) for point in points}
        for name in shown_metrics(results):
            columns.append((name, results.info(name).title, [_interval(p.metrics.get(name)) for p in points]))
            if name in main:
                columns += _loss_columns(points, name)
        columns.append(("data + pilot uses", "Data + pilot uses", list(map(uses_in_words, points))))
        if any(map(_ratio_with_pilots, points)):
            ratios = list(map(_ratio_with_pilots, points))
            columns.append(("ratio with pilots", COST_AXES[RATIO_WITH_PILOTS], ratios))
        if len({(picture_size([point]), point.scaled_down) for point in points if point.picture_sizes}) > 1:
            sizes = [picture_caption([point]).removeprefix("Pictures: ") for point in points]
            columns.append(("pictures", "Pictures", sizes))
        if any(marks := list(map(_marks, points))):
            columns.append(("", "", marks))
        header, titles, cells = zip(*columns, strict=True)
        remarks = [f"Seed {trial.spec.seed}; the intervals are 95%."]
        remarks += [f"{caption}."] if (caption := picture_caption(points)) else []
        remarks += [] if results.finished else [f"The trial is unfinished ({trial.state})."]
        rows = [_escaped(row) for row in zip(*cells, strict=True)]
        title, remarks = (
            escape_controls(trial.name),
            _escaped(remarks + results.notes + gains.remarks(results)),
        )
        return cls(title, _escaped(header), _escaped(titles), rows, remarks)

    def text(self) -> str:
        rows = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    def html(self) -> str:
        def tags(tag: str, texts: list[str]) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        head = f"{tags('caption', [self.title] if self.title else [])}<tr>{tags('th', self.titles)}</tr>"
        body = "".join(f"<tr>{tags('td', row)}</tr>" for row in self.rows)
        return notebook.block(f"<table>{head}{body}</table>", tags("p", [" ".join(self.remarks)]))


def _escaped(texts: Iterable[str]) -> list[str]:
    return list(map(escape_controls, texts))


def _loss_columns(points: list[PointResult], name: str) -> list[tuple[str, str, list[str]]]:
    """The loss rate and the mean over what arrived, for a metric that scores a loss as a guess."""
    means = [_arrived(point, name) for point in points]
    if all(mean is None for mean in means) and not any(
        p.loss_rate == 1 and name == next(iter(p.metrics)) for p in points
    ):
        return []
    rates = [point.loss_rate if name in point.metrics else None for point in points]
    return [
        ("lost", "Lost", ["" if rate is None else f"{100 * rate:.3g}%" for rate in rates]),
        ("arrived", "Mean if not lost", ["" if mean is None else f"{mean:.4g}" for mean in means]),
    ]


def _interval(found: Interval | None) -> str:
    if found is None:
        return ""
    return f"{found.mean:.4g}" + (f" [{found.low:.4g}, {found.high:.4g}]" if found.low is not None else "")


def uses_in_words(point: PointResult) -> str:
    data, pilots = (round(point.metrics[name].mean) for name in ("channel_uses", "pilot_uses"))
    return f"{data:,} + {pilots:,} = {data + pilots:,}"


def _ratio_with_pilots(point: PointResult) -> str:
    found = point.metrics.get(RATIO_WITH_PILOTS)
    return f"{found.mean:.4g}" if found else ""


def _marks(point: PointResult) -> str:
    idealised = [f"idealised: {', '.join(point.idealised)}"] if point.idealised else []
    return "; ".join(idealised + ["unfinished"] * (not point.finished))
