"""A LaTeX table of curves against the swept field, for one column of a two-column paper. It needs booktabs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from string import ascii_letters

from semlink.escapes import escape_controls
from semlink.metrics.costs import FIRST_COST_RANK
from semlink.trials import tex
from semlink.trials.cost_axis import QUALITY, RATIO_WITH_PILOTS, default_cost, mean_cost
from semlink.trials.gains import better
from semlink.trials.intervals import Interval
from semlink.trials.labels import COST_AXES, axis_title, place_label, plain_name
from semlink.trials.published import RATIO
from semlink.trials.record import Trial
from semlink.trials.results import (
    PARTLY_MEASURED,
    Coordinate,
    PointResult,
    Results,
    picture_caption,
    size_notes,
)
from semlink.trials.tables import shown_metrics, uses_in_words
from semlink.trials.tex import Tex

COLUMN_PT = 252
"""IEEEtran's."""
LEAST_WIDTH_PT, NAMES_PT, HEADING_PT, GAP_PT, MARK_PT = 170, 84, 52, 5, 9
"""The narrowest table; the widest name and heading before they wrap; the least gap; and room for a note's mark."""
SAME_RATIO = 0.05
"""A ratio this near one that the reader knows already needs no rows of its own."""
MISSING, EMPTY = Tex("--", 5), Tex("", 0)
Key = tuple[str, Coordinate]
"""A curve, and a place along the axis."""


@dataclass(frozen=True)
class Cell:
    value: Tex = MISSING
    interval: Tex = EMPTY
    is_best: bool = False


@dataclass(frozen=True)
class Section:
    title: str
    rows: dict[str, list[Cell]]
    """By curve, with a cell for each heading."""


def paper_table(
    trial: Trial, metrics: str | Sequence[str] | None = None, intervals: bool = True, costs: bool = True
) -> str:
    """A section for each metric, by default those of the summary. Columns that do not fit go on in a table below.

    A sweep of `quality` begins with its bandwidth, and has no best, as its curves' bandwidths differ.
    Losses follow the first metric that they lower, and with `costs` a table of the bandwidth comes last.
    """
    results = trial.results
    names = [metrics] if metrics and isinstance(metrics, str) else list(metrics or shown_metrics(results))
    for name in names:
        results.require_metric(name)
    cost = default_cost(results, next(iter(names), None))
    axis = [name for name in results.metrics if name == cost and name not in names]
    points = [point for point in results.points if point.frames]
    curves, places = list(dict.fromkeys(p.curve for p in points)), list(dict.fromkeys(p.x for p in points))
    common, own = _idealisations(points, curves)
    groups = [_quantities(results, points, axis, False, own)]
    groups[0] += _quantities(results, points, list(dict.fromkeys(names)), intervals, own)
    groups += [_costs(points, axis + names)] if costs and points else []
    if len(places) > 1:
        corner, headings = axis_title(results.x), [_place(results.x, x) for x in places]
        grids = [
            [_section(title, curves, [(cells, x) for x in places]) for title, cells in g] for g in groups
        ]
    else:
        corner = f"{axis_title(results.x)}: {_place(results.x, places[0])}" if results.x and places else ""
        quantities = [quantity for group in groups for quantity in group] if places else []
        headings = [title for title, _ in quantities] or [""]
        grids = [[_section("", curves, [(cells, places[0]) for _, cells in quantities])]]
    sections = [section for grid in grids for section in grid]
    marks = dict(zip(dict.fromkeys(filter(None, own.values())), ascii_letters, strict=False))
    labels = {curve: _label(name, marks.get(own[curve])) for curve, name in _names(points).items()}
    notes = [tex.text(note, LEAST_WIDTH_PT).code for note in _notes(trial, points, sections, common)]
    notes += [
        rf"\textsuperscript{{{mark}}}{tex.text(f'Idealised: {words}.', LEAST_WIDTH_PT).code}"
        for words, mark in marks.items()
    ]
    comments = [trial.name, f"Seed {trial.spec.seed}.", *results.notes]
    lines = [f"% {escape_controls(comment)}" for comment in comments if comment]
    lines += [r"\begingroup\fontsize{8}{9.5}\selectfont\setlength{\tabcolsep}{0pt}%"]
    lines += _tables(corner, headings, grids, labels, " ".join(notes))
    return "\n".join([*lines, r"\endgroup", ""])


def _section(title: str, curves: list[str], columns: list[tuple[dict[Key, Cell], Coordinate]]) -> Section:
    return Section(
        title, {curve: [cells.get((curve, x), Cell()) for cells, x in columns] for curve in curves}
    )


def _place(field: str | None, x: Coordinate) -> str:
    return x if isinstance(x, str) else place_label(field, x).replace("-", "−")


def _idealisations(points: list[PointResult], curves: list[str]) -> tuple[list[str], dict[str, str]]:
    """Those of every curve, and each curve's others in words."""
    sets = {curve: {name for p in points if p.curve == curve for name in p.idealised} for curve in curves}
    common = set.intersection(*sets.values()) if sets else set()
    return sorted(common), {curve: ", ".join(sorted(names - common)) for curve, names in sets.items()}


def _quantities(
    results: Results, points: list[PointResult], names: list[str], intervals: bool, idealised: dict[str, str]
) -> list[tuple[str, dict[Key, Cell]]]:
    quantities, has_losses = [], False
    for name in names:
        info, own = results.info(name), [point for point in points if name in point.metrics]
        means = {
            (p.curve, p.x): p.metrics[name] if intervals else Interval(mean=p.metrics[name].mean) for p in own
        }
        sign = better(name) if info.rank < FIRST_COST_RANK and results.x != QUALITY else 0
        rivals = {curve for curve, words in idealised.items() if not words}
        quantities.append((info.title, _cells(means, info.logarithmic, sign, rivals)))
        arrived = {
            (p.curve, p.x): Interval(mean=m) for p in own if (m := p.metrics[name].arrived) is not None
        }
        is_main = any(name == next(iter(point.metrics)) for point in own)
        if not has_losses and (arrived or is_main) and any(point.loss_rate for point in own):
            has_losses = True
            rates = {(p.curve, p.x): p.loss_rate for p in own if p.loss_rate is not None}
            quantities.append(
                ("Lost (%)", {key: Cell(tex.text(f"{100 * r:.3g}")) for key, r in rates.items()})
            )
            quantities += [(f"{info.title}, if not lost", _cells(arrived, info.logarithmic))] * bool(arrived)
    return quantities


def _costs(points: list[PointResult], shown: list[str]) -> list[tuple[str, dict[Key, Cell]]]:
    """The channel uses, the bandwidth ratio unless it is its budget, and the ratio with pilots if that differs."""
    costs = [_uses(points)]
    for name, known in ((RATIO, _budget), (RATIO_WITH_PILOTS, lambda point: mean_cost(point, RATIO) or 0)):
        ratios = [(point, point.metrics[name].mean) for point in points if name in point.metrics]
        if name not in shown and not all(math.isclose(r, known(p), rel_tol=SAME_RATIO) for p, r in ratios):
            costs.append((COST_AXES[name], {(p.curve, p.x): Cell(tex.text(f"{r:#.4g}")) for p, r in ratios}))
    return costs


def _uses(points: list[PointResult]) -> tuple[str, dict[Key, Cell]]:
    if not any(mean_cost(point, "pilot_uses") for point in points):
        uses = {(p.curve, p.x): Cell(tex.text(f"{p.metrics['channel_uses'].mean:,.0f}")) for p in points}
        return "Channel uses (no pilots)", uses
    sums = {(point.curve, point.x): uses_in_words(point) for point in points}
    room_pt = max(tex.text(f"{words.rpartition(' ')[2]} +").width_pt for words in sums.values()) + 1
    return "Data + pilot uses", {key: Cell(tex.boxed(s, room_pt, r"\centering")) for key, s in sums.items()}


def _budget(point: PointResult) -> float:
    return float(point.settings.get(RATIO, 0))


def _cells(
    means: dict[Key, Interval], logarithmic: bool = False, sign: int = 0, rivals: set[str] | None = None
) -> dict[Key, Cell]:
    """At each place, the best of the `rivals` is bold, with any that prints the same, unless all of them do."""
    number = tex.number_format([found.mean for found in means.values()], logarithmic)
    contest: dict[Coordinate, list[float]] = {}
    for (curve, x), found in means.items():
        if sign and curve in (rivals or ()):
            contest.setdefault(x, []).append(sign * found.mean)
    ends = {x: (number(sign * max(scores)), number(sign * min(scores))) for x, scores in contest.items()}
    best = {x: first for x, (first, last) in ends.items() if first != last}
    cells = {}
    for (curve, x), found in means.items():
        value, interval = number(found.mean), EMPTY
        if found.low is not None and found.high is not None and found.low < found.high:
            low, high = number(found.low), number(found.high)
            width_pt = tex.SCRIPT * (low.width_pt + high.width_pt + tex.text("[, ]").width_pt)
            interval = Tex(rf"\fontsize{{7}}{{8}}\selectfont[{low.code},\,{high.code}]", width_pt)
        is_best = curve in (rivals or ()) and value == best.get(x)
        cells[curve, x] = Cell(tex.bold(value) if is_best else value, interval, is_best)
    return cells


def _names(points: list[PointResult]) -> dict[str, str]:
    """Plain names, unless two curves would then share one."""
    names = {p.curve: p.scheme if p.curve == "default" else plain_name(p.curve) for p in points}
    return names if len(set(names.values())) == len(names) else {curve: curve for curve in names}


def _label(name: str, mark: str | None) -> Tex:
    label = tex.boxed(name, NAMES_PT)
    return Tex(rf"{label.code}\textsuperscript{{{mark}}}", label.width_pt + MARK_PT) if mark else label


def _notes(
    trial: Trial, points: list[PointResult], sections: list[Section], idealised: list[str]
) -> list[str]:
    cells = [cell for section in sections for row in section.rows.values() for cell in row]
    counts = sorted({point.frames for point in points} or {0})
    span = " to ".join(dict.fromkeys(f"{count:,}" for count in (counts[0], counts[-1])))
    notes = [f"Transmissions a point: {span}."]
    notes += [note for note in trial.results.notes if note.startswith(PARTLY_MEASURED)]
    notes += ["Brackets hold 95% intervals."] * any(cell.interval.code for cell in cells)
    if any(cell.is_best for cell in cells):
        has_bounds = any(set(point.idealised) - set(idealised) for point in points)
        notes.append(f"The best mean is bold{', among the curves with no mark' * has_bounds}.")
    notes += [f"{caption}."] if (caption := picture_caption(points)) else []
    notes += size_notes([point for point in points if point.frames == counts[-1]])
    notes += [f"Idealised: {', '.join(idealised)}."] * bool(idealised)
    return notes + [f"The trial is unfinished ({trial.state})."] * (not trial.results.finished)


def _tables(
    corner: str, headings: list[str], grids: list[list[Section]], labels: dict[str, Tex], notes: str
) -> list[str]:
    """One below another, and all of one width."""
    first = tex.boxed(corner, NAMES_PT, edge="b")
    heads = [tex.boxed(heading, HEADING_PT, r"\centering", "b") for heading in headings]
    names_pt = max(label.width_pt for label in (first, *labels.values()))
    parts = [(grid, *part) for grid in grids for part in _split(heads, grid, COLUMN_PT - names_pt)]
    needed_pt = names_pt + max(width_pt + GAP_PT * len(columns) for _, columns, width_pt in parts)
    width = f"{min(max(needed_pt, LEAST_WIDTH_PT), COLUMN_PT):.0f}pt"

    def across(code: str) -> str:
        """A `multicolumn` would give the last column all the spare width."""
        return rf"\makebox[0pt][l]{{\parbox[t]{{{width}}}{{\raggedright\strut{code}\strut}}}} \\"

    lines: list[str] = []
    for sections, columns, _ in parts:
        lines += [r"\end{tabular*}\par\vspace{6pt}"] * bool(lines)
        lines += [
            rf"\noindent\begin{{tabular*}}{{{width}}}{{l@{{\extracolsep{{\fill}}}}{'c' * len(columns)}}}"
        ]
        lines += [r"\toprule", _row(first, [heads[n].code for n in columns])]
        for section in sections:
            lines.append(r"\midrule")
            lines += [across(rf"\itshape {tex.text(section.title, LEAST_WIDTH_PT).code}")] * bool(
                section.title
            )
            for curve, row in section.rows.items():
                if any(cell != Cell() for cell in row):
                    lines.append(_row(labels[curve], [_cell(row[n]) for n in columns]))
        lines.append(r"\bottomrule")
    return [*lines, across(rf"\rule{{0pt}}{{9pt}}{notes}"), r"\end{tabular*}%"]


def _split(heads: list[Tex], sections: list[Section], room_pt: float) -> list[tuple[range, float]]:
    """The fewest runs of columns that fit, with about as many in each, and their widths."""
    rows = [row for section in sections for row in section.rows.values()]
    widths_pt = [
        GAP_PT + max([head.width_pt, *(max(r[n].value.width_pt, r[n].interval.width_pt) for r in rows)])
        for n, head in enumerate(heads)
    ]
    for count in range(1, len(heads) + 1):
        ends = [math.ceil(n * len(heads) / count) for n in range(count + 1)]
        runs = [(range(start, stop), sum(widths_pt[start:stop])) for start, stop in pairwise(ends)]
        if all(width_pt <= room_pt for _, width_pt in runs):
            break
    return runs


def _cell(cell: Cell) -> str:
    """An interval stands under its mean."""
    if not cell.interval.code:
        return cell.value.code
    return (
        rf"\begin{{tabular}}[t]{{c}}{cell.value.code}\\[-1.5pt]{cell.interval.code}\\[1.5pt]\end{{tabular}}"
    )


def _row(first: Tex, cells: list[str]) -> str:
    return " & ".join([first.code, *cells]) + r" \\"
