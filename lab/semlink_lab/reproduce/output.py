"""A figure's files: NAME.png, NAME.pdf, NAME.csv, and NAME-paired.csv."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from PIL import Image

from semlink.trials import plots, tables
from semlink.trials.published import QuotedCurve
from semlink.trials.results import Results
from semlink_lab.reproduce.bench import write

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ALWAYS_SAVED = ["fer", "payload_fer", "undetected", "source_bits", "side_bits", "channel_uses", "pilot_uses"]


class Panel(NamedTuple):
    results: Results
    metric: str
    title: str = ""
    quoted: Sequence[QuotedCurve] = ()


def main_metric(results: Results) -> str:
    """Accuracy, or agreement if the images are not labelled for the task."""
    return "accuracy" if "accuracy" in results.metrics else "agreement"


def save_png(path: Path, figure: "Figure") -> None:
    """With a palette, which makes a plot a third the size."""
    picture, buffer = Image.open(io.BytesIO(plots.render(figure, "png", dpi=100))), io.BytesIO()
    picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(buffer, "PNG", optimize=True)
    write(path, buffer.getvalue())


def save(
    stem: Path,
    title: str,
    panels: list[Panel],
    also_paired: tuple[Results, ...] = (),
    also_saved: Sequence[str] = (),
) -> None:
    """The panels share their curves, and so one legend."""
    sets = list({id(panel.results): panel.results for panel in panels}.values())
    curves = sets[0].curves
    with plots.new_figure(9, 3.8 + 0.19 * len(curves)) as figure:
        drawn = []
        for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
            drawn.append(plots.draw(axes, panel.results, panel.metric, quoted=panel.quoted))
            axes.set_title(panel.title)
        figure.suptitle(title)
        plots.add_legend(figure, curves, drawn)
        save_png(stem.with_suffix(".png"), figure)
    write(stem.with_suffix(".pdf"), _for_a_paper(curves, panels))
    save_tables(stem, sets, [*(panel.metric for panel in panels), *also_saved], also_paired)


def _for_a_paper(curves: list[str], panels: list[Panel]) -> bytes:
    """One column wide, with the panels one above another."""
    page = plots.COLUMN
    with plots.new_figure(page.width_in, page.height_in, page.font_pt) as figure:
        drawn = []
        for axes, panel in zip(figure.subplots(len(panels), squeeze=False)[:, 0], panels, strict=True):
            drawn.append(plots.draw(axes, panel.results, panel.metric, page=page, quoted=panel.quoted))
            axes.set_title(panel.title, fontsize="medium")
        figure.set_figheight(len(panels) * page.height_in + plots.add_legend(figure, curves, drawn, page))
        return plots.render(figure, "pdf")


def save_tables(
    stem: Path, sets: list[Results], metrics: list[str], also_paired: tuple[Results, ...] = ()
) -> None:
    def keeping(results: Results, names: list[str]) -> Results:
        return results.model_copy(
            update={"metrics": [n for n in dict.fromkeys(names) if n in results.metrics]}
        )

    points = [
        row for part in sets for row in tables.point_rows(keeping(part, metrics + ALWAYS_SAVED), stem.name)
    ]
    write(stem.with_suffix(".csv"), tables.to_csv(points))
    pairs = [
        row | {"channel": part.points[0].fields.get("channel", "sui5")}
        for part in (*sets, *also_paired)
        for row in tables.difference_rows(keeping(part, metrics), stem.name)
    ]
    write(stem.with_name(f"{stem.name}-paired.csv"), tables.to_csv(pairs))
