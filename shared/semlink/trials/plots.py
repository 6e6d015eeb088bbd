"""Results as curves with their intervals. Names are drawn as they are, never read as mathtext."""

import io
import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from semlink.errors import InvalidInputError
from semlink.escapes import escape_controls
from semlink.trials.conditions import Contrast
from semlink.trials.cost_axis import WITH_PILOTS, against_cost, mean_cost
from semlink.trials.labels import FRACTIONS, axis_title, place_label, plain_name
from semlink.trials.published import QuotedCurve, choose_quoted
from semlink.trials.results import Difference, PointResult, Results, picture_caption

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Format = Literal["svg", "png", "pdf"]
UNDATED: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
MARKERS = "osD^PX*"
"""The downward triangle is kept for a point with no errors."""
DASHES = ("-", "--", ":", "-.")
QUOTED_COLOUR, QUOTED_MARKERS = "#555555", "x+1234|_"
NO_ERRORS = "No errors seen: the 95% upper limit"
NO_ERRORS_SIZES = (5, 8, 11)
"""Curves with as many frames have the same upper limit, so their triangles nest."""
UNFINISHED = "Unfinished: these are the points so far"
WIDE_RANGE = 50
"""Budgets that span more than this factor go on a logarithmic axis."""
MAX_MARKED_PLACES = 12
CHARACTERS_A_TICK = 5
LEGEND_LINE_SPACING = 1.5


@dataclass(frozen=True)
class Page:
    """A figure's size before its legend, and how many characters fit a line of it."""

    width_in: float
    height_in: float
    font_pt: float
    characters: int
    plain: bool


SCREEN = Page(7, 4.2, 9, 95, plain=False)
COLUMN = Page(3.5, 2.4, 8, 48, plain=True)
"""One column of a two-column paper."""


@dataclass(frozen=True)
class Drawn:
    """What a set of axes shows, for its legend."""

    points: list[PointResult]
    has_no_errors: bool
    quoted: Sequence[QuotedCurve] = ()
    contrast: Contrast = field(default_factory=Contrast)


@contextmanager
def new_figure(width_in: float, height_in: float, font_pt: float = SCREEN.font_pt) -> Iterator["Figure"]:
    from semlink.trials.figures import StyledFigure, styled

    with styled(font_pt):
        yield StyledFigure(width_in, height_in, font_pt)


def render(figure: "Figure", kind: Format, dpi: int = 120) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=dpi, metadata=UNDATED.get(kind))
    return buffer.getvalue()


def plot(
    results: Results,
    metric: str | None,
    title: str,
    kind: Format,
    paired: bool = False,
    quoted: Sequence[str] = (),
    datasets: Mapping[str, str] | None = None,
    x: str | None = None,
    intervals: bool = True,
) -> bytes:
    """A PDF is made for a paper's column, and the others for a screen."""
    page = COLUMN if kind == "pdf" else SCREEN
    return render(make_figure(results, metric, title, page, paired, quoted, datasets, x, intervals), kind)


def make_figure(
    results: Results,
    metric: str | None,
    title: str,
    page: Page,
    paired: bool = False,
    quoted: Sequence[str] = (),
    datasets: Mapping[str, str] | None = None,
    x: str | None = None,
    intervals: bool = True,
) -> "Figure":
    """By default, the first metric, or PSNR beside quoted curves. With no points yet, the axes are empty.

    `quoted` names published curves, and `datasets` each curve's data set. Given either, the curves were not
    measured together, and the legend says how their conditions differ. `x` names a cost, at whose mean each point
    is drawn in place of the swept field. It is the bandwidth ratio if the quoted curves have no other axis here.
    """
    metric = metric or ("psnr_db" if quoted else next(iter(results.metrics), "fer"))
    results.require_metric(metric)
    if paired and len(results.curves) < 2:
        raise InvalidInputError("a paired difference needs two curves, and this trial has one")
    if paired and quoted:
        raise InvalidInputError("a quoted curve has no paired difference")
    published = choose_quoted(results, quoted, metric)
    if published and published[0].x != results.x:
        x = x or published[0].x
    placed = against_cost(results, metric, x, paired, quoted) if x else results
    with new_figure(page.width_in, page.height_in, page.font_pt) as figure:
        axes = figure.subplots()
        drawn = draw(axes, placed, metric, paired, page, published, intervals)
        if published or datasets is not None:
            drawn = replace(drawn, contrast=Contrast.of(results, metric, datasets or {}, published))
        heading = [] if page.plain else textwrap.wrap(escape_controls(title), 70)
        heading += [] if results.finished else [UNFINISHED]
        axes.set_title("\n".join(heading), parse_math=False, fontsize="medium" if page.plain else "large")
        figure.set_figheight(page.height_in + add_legend(figure, results.curves, [drawn], page))
        return figure


def draw(
    axes: "Axes",
    results: Results,
    metric: str,
    paired: bool = False,
    page: Page = SCREEN,
    quoted: Sequence[QuotedCurve] = (),
    intervals: bool = True,
) -> Drawn:
    """On a logarithmic axis, a point with no errors is a hollow triangle at its interval's upper end."""
    rows: Sequence[PointResult | Difference] = results.differences if paired else results.points
    measured = [row for row in rows if metric in row.metrics]
    places = list(dict.fromkeys(point.x for point in results.points))
    numeric = all(isinstance(place, int | float) for place in places)
    info, means = results.info(metric), [row.metrics[metric].mean for row in measured]
    is_rate = info.kind != "mean"
    logarithmic = info.logarithmic and not paired and bool(means) and (is_rate or min(means) > 0)
    for number, curve in enumerate(results.curves):
        style: dict[str, Any] = _style(number) | ({} if numeric else {"linestyle": "none"})
        shift = 0 if numeric else 0.6 * ((number + 0.5) / len(results.curves) - 0.5)
        own = [(row.x, row.metrics[metric]) for row in measured if row.curve == curve]
        table: list[Any] = [[x if numeric else places.index(x), at.mean, at.low, at.high] for x, at in own]
        if not table:
            continue
        x, mean, low, high = np.array(sorted(table), float).T
        if logarithmic:
            unseen = mean == 0
            limits = np.nan_to_num(high[unseen], nan=1)  # a lone transmission has no interval
            size = NO_ERRORS_SIZES[number % len(NO_ERRORS_SIZES)]
            axes.plot(x[unseen] + shift, limits, "v", color=style["color"], fillstyle="none", markersize=size)
            mean[unseen] = np.nan
            low = np.maximum(low, mean / 100)
        errors = np.maximum([mean - low, high - mean], 0) if intervals else None
        axes.errorbar(x + shift, mean, errors, elinewidth=0.8, capsize=2, **style)
    for number, published in enumerate(quoted):
        axes.plot(*np.transpose(published.points), **_quoted_style(number))
        places += [x for x, _ in published.points if x not in places]
    if logarithmic:
        axes.set_yscale("log")
    if paired:
        axes.axhline(0, color="black", linewidth=0.8)
    _label_places(axes, results.x, places, numeric, page)
    if results.x in WITH_PILOTS and results.points and all(point.counts_pilots for point in results.points):
        axes.set_xlabel(f"{axis_title(results.x)}, pilots counted")
    title = f"{info.title}, less {_curve_name(results.baseline, page)}" if paired else info.title
    axes.set_ylabel(_fill(title, page.characters * 2 // 3 - 2), parse_math=False)
    shown = {(row.curve, row.x) for row in measured}
    points = [point for point in results.points if (point.curve, point.x) in shown]
    if paired:  # a difference rests on whatever its baseline idealises
        bases = {point.x: point.idealised for point in results.points if point.curve == results.baseline}
        points = [p.model_copy(update={"idealised": p.idealised + bases[p.x]}) for p in points]
    return Drawn(points, logarithmic and 0 in means, quoted)


def add_legend(figure: "Figure", curves: list[str], panels: list[Drawn], page: Page = SCREEN) -> float:
    """Below the axes: the curves drawn, their idealisations and, unless plain, their cost. Gives its inches."""
    from matplotlib.lines import Line2D

    points = [point for panel in panels for point in panel.points]
    contrast, entries = panels[0].contrast, []
    for number, curve in enumerate(curves):
        own = [point for point in points if point.curve == curve]
        if own and (label := _legend_label(curve, own, contrast.facts(curve), page)):
            entries.append((Line2D([], [], **_style(number)), _fill(label, page.characters)))
    quoted = [curve for panel in panels for curve in panel.quoted]
    for number, published in enumerate(quoted):
        facts = [*contrast.facts(published.name), "no pilots"] if page.plain else [published.conditions]
        label = f"{published.name} (quoted: {'; '.join(facts)})"
        entries.append((Line2D([], [], **_quoted_style(number)), _fill(label, page.characters)))
    short = all(len(label) <= page.characters // 2 - 6 for _, label in entries)
    if has_no_errors := any(panel.has_no_errors for panel in panels):
        entries.append(
            (Line2D([], [], color="black", marker="v", fillstyle="none", linestyle="none"), NO_ERRORS)
        )
    captions = filter(
        None, [contrast.caption, *dict.fromkeys(q.caveat for q in quoted), picture_caption(points)]
    )
    caption = "\n".join(_fill(text, page.characters) for text in captions)
    if not entries and not caption:
        return 0
    columns = 2 if page.plain and short and not has_no_errors else 1
    handles = [handle for handle, _ in entries]
    legend = figure.legend(
        handles, ["x"] * len(handles), loc="outside lower center", ncols=columns, frameon=False, title=caption
    )
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, parse_math=False)
    lines = math.ceil(sum(label.count("\n") + 1 for _, label in entries) / columns)
    lines += len(caption.splitlines())
    return lines * LEGEND_LINE_SPACING * page.font_pt / 72


def _label_places(axes: "Axes", field: str | None, places: list[Any], numeric: bool, page: Page) -> None:
    if not numeric:
        names = (escape_controls(place_label(field, place)) for place in places)
        labels = [textwrap.shorten(name, 24, placeholder="…") for name in names]
        axes.set_xticks(range(len(places)), labels, parse_math=False)
        axes.set_xlim(-0.5, len(places) - 0.5)
    elif field in FRACTIONS and len(places) <= MAX_MARKED_PLACES:
        spaced = _spaced(sorted(places), np.ptp(places) * CHARACTERS_A_TICK / page.characters)
        marked = [place for place in places if place in spaced]
        axes.set_xticks(marked, [place_label(field, place) for place in marked])
    elif field in WITH_PILOTS and 0 < WIDE_RANGE * min(places, default=0) < max(places):
        axes.set_xscale("log")
    axes.set_xlabel(axis_title(field))


def _spaced(places: list[float], gap: float) -> list[float]:
    """The first and the last, and those between whose labels would not touch another's."""
    kept = places[:1]
    for place in places[1:]:
        if place == places[-1] or min(place - kept[-1], places[-1] - place) >= gap:
            kept.append(place)
    return kept


def _fill(text: str, characters: int) -> str:
    return textwrap.fill(escape_controls(text), characters)


def _curve_name(curve: str, page: Page) -> str:
    return plain_name(curve) if page.plain else curve


def _legend_label(curve: str, points: list[PointResult], conditions: list[str], page: Page) -> str:
    idealised = sorted({name for point in points for name in point.idealised})
    facts = conditions + ([f"idealised: {', '.join(idealised)}"] if idealised else [])
    if page.plain:
        facts += ["pilots counted"] * all(point.counts_pilots for point in points)
        if curve == "default" and not conditions:
            return "; ".join(facts)
        name = points[0].scheme if curve == "default" else _curve_name(curve, page)
        return name + (f" ({'; '.join(facts)})" if facts else "")
    cost = f"{_span(points, 'channel_uses')} data + {_span(points, 'pilot_uses')} pilot uses"
    if all(point.counts_pilots for point in points):
        cost = f"{_span(points, 'total_uses')} uses with pilots"
    return f"{curve}  ({'; '.join([cost, *facts])})"


def _span(points: list[PointResult], metric: str) -> str:
    means = [mean_cost(point, metric) or 0 for point in points]
    ends = (f"{mean / 1000:,.0f}k" if mean >= 10_000 else f"{mean:,.0f}" for mean in (min(means), max(means)))
    return "–".join(dict.fromkeys(ends))


def _quoted_style(number: int) -> dict[str, Any]:
    marker = QUOTED_MARKERS[number % len(QUOTED_MARKERS)]
    return {"color": QUOTED_COLOUR, "marker": marker, "linestyle": "--", "markersize": 6, "linewidth": 1}


def _style(number: int) -> dict[str, Any]:
    return {
        "color": COLOURS[number % len(COLOURS)],
        "marker": MARKERS[number % len(MARKERS)],
        "linestyle": DASHES[number // len(COLOURS) % len(DASHES)],
        "markersize": 4,
        "linewidth": 1.3,
    }
