"""Results as curves with their intervals. Names are drawn as they are, never read as mathtext."""

import io
import textwrap
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

import numpy as np

from semlink.errors import InvalidInputError
from semlink.trials.measures import METRICS
from semlink.trials.results import PointResult, Results

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Format = Literal["svg", "png"]
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "semlink",
    "font.size": 9,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.alpha": 0.3,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
MARKERS = "osD^vPX"
DASHES = ("-", "--", ":", "-.")
AXIS_TITLES = {
    "snr_db": "SNR (dB)",
    "crossover": "Crossover probability",
    "budget_bits": "Source bits",
    "num_paths": "Paths",
    "num_pilots": "Pilots",
    "payload_bits": "Payload bits",
    "max_channel_uses": "Channel uses, at most",
}
_drawing = threading.Lock()  # matplotlib's settings belong to the process


@contextmanager
def new_figure(width_in: float, height_in: float) -> Iterator["Figure"]:
    import matplotlib
    from matplotlib.figure import Figure

    with _drawing, matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield Figure((width_in, height_in), layout="constrained")


def render(figure: "Figure", kind: Format, dpi: int = 120) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=dpi, metadata={"Date": None} if kind == "svg" else None)
    return buffer.getvalue()


def plot(results: Results, metric: str | None, title: str, kind: Format) -> bytes:
    """By default, the first metric. A trial that has no points yet gives empty axes."""
    metric = metric or next(iter(results.metrics), "fer")
    if metric not in (results.metrics or METRICS):
        raise InvalidInputError(f"metric must be one of {', '.join(results.metrics or METRICS)}")
    with new_figure(7, 4.2 + 0.17 * len(results.curves)) as figure:
        axes = figure.subplots()
        draw(axes, results, metric)
        axes.set_title(textwrap.fill(title, 70), parse_math=False)
        add_legend(figure, results)
        return render(figure, kind)


def draw(axes: "Axes", results: Results, metric: str) -> None:
    """On a logarithmic axis, a point with no errors is a hollow triangle at its interval's upper end."""
    measured = [point for point in results.points if metric in point.metrics]
    places = list(dict.fromkeys(point.x for point in results.points))
    numeric = all(isinstance(place, int | float) for place in places)
    logarithmic = METRICS[metric].logarithmic and any(point.metrics[metric].mean for point in measured)
    for number, curve in enumerate(results.curves):
        style = _style(number)
        shift = 0 if numeric else 0.6 * ((number + 0.5) / len(results.curves) - 0.5)
        rows = [
            [point.x if numeric else places.index(point.x), *vars(point.metrics[metric]).values()]
            for point in measured
            if point.curve == curve
        ]
        x, mean, low, high = np.array(sorted(rows), float).reshape(-1, 4).T
        if logarithmic:
            unseen = mean == 0
            axes.plot(x[unseen] + shift, high[unseen], "v", color=style["color"], fillstyle="none")
            mean[unseen] = np.nan
            low = np.maximum(low, mean / 100)
        errors = np.maximum([mean - low, high - mean], 0)
        style |= {} if numeric else {"linestyle": "none"}
        axes.errorbar(x + shift, mean, errors, elinewidth=0.8, capsize=2, **style)
    if logarithmic:
        axes.set_yscale("log")
    if not numeric:
        labels = [textwrap.shorten(str(place or ""), 24, placeholder="…") for place in places]
        axes.set_xticks(range(len(places)), labels, parse_math=False)
        axes.set_xlim(-0.5, len(places) - 0.5)
    axes.set_xlabel(AXIS_TITLES.get(results.x or "", results.x or ""))
    axes.set_ylabel(METRICS[metric].title)


def add_legend(figure: "Figure", results: Results, columns: int = 1) -> None:
    """Below the axes. It gives each curve's idealisations, and its mean channel and pilot uses."""
    from matplotlib.lines import Line2D

    handles = [Line2D([], [], **_style(number)) for number in range(len(results.curves))]
    legend = figure.legend(handles, ["x"] * len(handles), loc="outside lower center", ncols=columns)
    legend.set_frame_on(False)
    for text, curve in zip(legend.get_texts(), results.curves, strict=True):
        points = [point for point in results.points if point.curve == curve and point.frames]
        idealised = sorted({name for point in points for name in point.idealised})
        facts = (
            [f"{_span(points, 'channel_uses')} data + {_span(points, 'pilot_uses')} pilot uses"]
            if points
            else []
        )
        facts += [f"idealised: {', '.join(idealised)}"] if idealised else []
        text.set(
            text=textwrap.fill(curve, 70) + (f"  ({'; '.join(facts)})" if facts else ""), parse_math=False
        )


def _span(points: list[PointResult], metric: str) -> str:
    means = [point.metrics[metric].mean for point in points]
    ends = (f"{mean / 1000:,.0f}k" if mean >= 10_000 else f"{mean:,.0f}" for mean in (min(means), max(means)))
    return "–".join(dict.fromkeys(ends))


def _style(number: int) -> dict:
    return {
        "color": COLOURS[number % len(COLOURS)],
        "marker": MARKERS[number % len(MARKERS)],
        "linestyle": DASHES[number // len(COLOURS) % len(DASHES)],
        "markersize": 4,
        "linewidth": 1.3,
    }
