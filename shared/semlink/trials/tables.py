"""Results as CSV. A name never becomes a formula in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

from semlink.trials.intervals import Interval
from semlink.trials.results import Results

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def to_csv(rows: Iterable[dict[str, Any]], columns: Sequence[str] = ()) -> str:
    """The columns are `columns`, then the rows' other keys as they first appear."""
    rows, text = list(rows), io.StringIO()
    names = list(dict.fromkeys([*columns, *(name for row in rows for name in row)]))
    writer = csv.DictWriter(text, names, lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _cell(value) for name, value in row.items()} for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.8g}"
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value


def _cells(metrics: dict[str, Interval], names: Sequence[str]) -> dict[str, float | None]:
    cells: dict[str, float | None] = {}
    for name in names:
        found = metrics.get(name)
        values = (found.mean, found.low, found.high) if found else (None, None, None)
        cells.update(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))
    return cells


def point_rows(results: Results, name: str = "") -> list[dict[str, Any]]:
    fields = list(dict.fromkeys(field for point in results.points for field in point.fields))
    return [
        {"trial": name, "curve": point.curve}
        | {field: point.fields.get(field) for field in fields}
        | ({results.x: point.x} if results.x else {})
        | {"scheme": point.scheme, "profile": point.profile}
        | {"idealised": " ".join(point.idealised), "frames": point.frames, "finished": point.finished}
        | _cells(point.metrics, results.metrics)
        for point in results.points
    ]


def difference_rows(results: Results, name: str = "") -> list[dict[str, Any]]:
    idealised = {(point.curve, point.x): point.idealised for point in results.points}
    return [
        {"trial": name, "curve": pair.curve, "baseline": pair.baseline}
        | ({results.x: pair.x} if results.x else {})
        | {"idealised": " ".join(sorted({*idealised[pair.curve, pair.x], *idealised[pair.baseline, pair.x]}))}
        | {"frames": pair.frames, "paired": pair.paired}
        | _cells(pair.metrics, results.metrics)
        for pair in results.differences
    ]


def points_csv(results: Results, name: str = "") -> str:
    return to_csv(point_rows(results, name))


def differences_csv(results: Results, name: str = "") -> str:
    return to_csv(difference_rows(results, name), ["trial", "curve", "baseline"])
