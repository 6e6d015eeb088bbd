"""A trial's folder of results, and the files that a sweep starts from."""

import itertools
import json
import logging
import tempfile
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from semlink.errors import InvalidInputError, PeerError, SemlinkError, validated
from semlink.escapes import escape_lines
from semlink.metrics.base import Metric
from semlink.metrics.costs import FIRST_COST_RANK
from semlink.sources.datasets import is_dataset
from semlink.trials import example_figure, kept, plots, rows, tables
from semlink.trials.comparison import dataset_names
from semlink.trials.complexity_table import Complexity
from semlink.trials.cost_axis import WITH_PILOTS, default_cost, mean_cost
from semlink.trials.examples import Choice
from semlink.trials.interrupts import uninterrupted
from semlink.trials.items import Items
from semlink.trials.paper_table import paper_table
from semlink.trials.record import FORMAT_VERSION, Trial
from semlink.trials.spec import TrialSpec

PLOT_FORMATS: tuple[plots.Format, ...] = ("png", "svg", "pdf")
TABLE_FILES = ("trial.json", "points.csv", "differences.csv", "table.tex")
ROWS_FILE, EXAMPLES_FILE = "items.csv", "examples.pdf"
COMPLEXITY_FILES = ("complexity.json", "complexity.tex")
PLOTTED_COSTS = ("channel_uses", "total_uses")
WITH_PILOTS_SUFFIX = "-with-pilots"
QUOTED_PLOT = "psnr_db-quoted"
log = logging.getLogger("semlink")


def save_tables(trial: Trial, folder: Path, intervals: bool = True) -> Path | None:
    """Write the trial and its tables, whole even after Ctrl-C. Gives where an earlier sweep's files moved to."""
    with uninterrupted():
        folder.mkdir(parents=True, exist_ok=True)
        aside = _move_aside(folder, trial.results.metrics)
        texts = (
            escape_lines(trial.model_dump_json(indent=1)),
            tables.points_csv(trial),
            tables.differences_csv(trial),
            paper_table(trial, intervals=intervals),
        )
        for name, text in zip(TABLE_FILES, texts, strict=True):
            (folder / name).write_text(text, "utf-8")
    return aside


def save_plots(trial: Trial, folder: Path, quoted: Sequence[str] = (), intervals: bool = True) -> None:
    """Where a budget is swept, the main metric is also drawn against the cost with pilots."""
    results = trial.results

    def save(stem: str, metric: str, x: str | None = None, quoted: Sequence[str] = ()) -> None:
        datasets, x = dataset_names([trial]) if quoted else None, x or default_cost(results, metric)
        for kind in PLOT_FORMATS:
            figure = plots.plot(results, metric, trial.name, kind, False, quoted, datasets, x, intervals)
            (folder / f"{stem}.{kind}").write_bytes(figure)

    for metric in results.metrics:
        if metric in PLOTTED_COSTS or results.info(metric).rank < FIRST_COST_RANK:
            save(metric, metric)
    if cost := WITH_PILOTS.get(results.x or ""):
        begun = [point for point in results.points if point.metrics]
        for metric in dict.fromkeys(next(iter(point.metrics)) for point in begun):
            if all(mean_cost(point, cost) is not None for point in begun if metric in point.metrics):
                save(metric + WITH_PILOTS_SUFFIX, metric, cost)
    if quoted:
        save(QUOTED_PLOT, "psnr_db", quoted=quoted)


def save_items(trial: Trial, items: Items, folder: Path) -> None:
    """The rows, and any kept files with their examples. Each appears once it is whole.

    It comes after `save_tables`, and before `save_plots`, which is slow and may refuse a quoted curve.
    """
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder) as name:
        scratch = Path(name).resolve()
        try:
            with (scratch / ROWS_FILE).open("w", encoding="utf-8") as file:
                file.writelines(rows.to_csv(trial, items.rows(trial)))
        except SemlinkError as error:
            if trial.spec.keep:
                raise
            return log.warning("No %s: %s.", ROWS_FILE, error)
        (scratch / ROWS_FILE).replace(folder / ROWS_FILE)
        if not trial.spec.keep:
            return None
        for relative, content in items.files(trial):
            if not (path := (scratch / relative).resolve()).is_relative_to(scratch / kept.FOLDER):
                raise PeerError(f"tx gave a file outside {kept.FOLDER}/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        (scratch / kept.FOLDER).rename(folder / kept.FOLDER)
    with suppress(InvalidInputError):  # its sources are no pictures, or too large to show without a choice
        figure = example_figure.make_figure(trial.results, items.examples(trial, Choice()))
        (folder / EXAMPLES_FILE).write_bytes(plots.render(figure, "pdf"))
    return None


def save_complexity(found: Complexity, folder: Path) -> None:
    texts = escape_lines(found.model_dump_json(indent=1)), found.to_latex()
    for name, text in zip(COMPLEXITY_FILES, texts, strict=True):
        (folder / name).write_text(text, "utf-8")


def require_outside(folder: Path, spec: TrialSpec) -> None:
    if spec.dataset and folder.resolve().is_relative_to(Path(spec.dataset).resolve()):
        raise InvalidInputError(f"{folder} lies in the data set, where the plots would pass for its images")


def _move_aside(folder: Path, metrics: list[str]) -> Path | None:
    """So that an earlier sweep's files are neither lost nor mixed with the new."""
    plotted = {*metrics, *Metric.registry.all()}
    with suppress(OSError, InvalidInputError):  # its metrics may come from a plug-in that is gone
        plotted |= set(validated(Trial, _read(folder / "trial.json")).results.metrics)
    plotted |= {metric + WITH_PILOTS_SUFFIX for metric in plotted} | {QUOTED_PLOT}
    names = {*TABLE_FILES, *COMPLEXITY_FILES, ROWS_FILE, EXAMPLES_FILE, kept.FOLDER}
    names |= {f"{metric}.{kind}" for metric in plotted for kind in PLOT_FORMATS}
    if not (earlier := [path for path in folder.iterdir() if path.name in names]):
        return None
    aside = next(path for n in itertools.count(1) if not (path := folder / f"earlier-{n}").exists())
    aside.mkdir()
    for path in earlier:
        path.rename(aside / path.name)
    return aside


def read_start(file: Path) -> tuple[TrialSpec, Trial | None]:
    """The specification in a TOML or JSON file, and the trial too if the file is a saved one.

    A data set's folder is looked for beside the file. For a saved trial it is looked for here first, then
    beside the folder of results.
    """
    content, trial, places = _read(file), None, [file.parent]
    if isinstance(content, dict) and "spec" in content:
        if content.get("format_version", 1) not in range(1, FORMAT_VERSION + 1):
            raise InvalidInputError(f"{file} comes from a newer semlink; upgrade to replay it")
        trial, places = validated(Trial, content), [Path(), file.resolve().parent.parent]
    spec = trial.spec if trial else validated(TrialSpec, content)
    if spec.dataset and (found := [path for place in places if is_dataset(path := place / spec.dataset)]):
        spec = spec.model_copy(update={"dataset": str(found[0])})
    return spec, trial


def _read(file: Path) -> Any:
    is_json = file.suffix.lower() == ".json"
    try:
        return json.loads(file.read_bytes()) if is_json else tomllib.loads(file.read_text("utf-8-sig"))
    except ValueError as error:
        raise InvalidInputError(
            f"{file} is not a {'JSON' if is_json else 'UTF-8 TOML'} file: {error}"
        ) from error
