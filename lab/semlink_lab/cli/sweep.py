"""`semlink sweep`."""

import itertools
import re
import shlex
import sys
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from semlink.errors import InvalidInputError, SemlinkError
from semlink_lab.cli.fields import with_transmit_fields

if TYPE_CHECKING:
    from semlink.trials.record import Trial
    from semlink.trials.spec import TrialSpec

NUMBER = r"([+-]?(?:\d+\.?\d*|\.\d+))"
WHOLE_FIELDS = {"taps"}
"""Their values hold commas and colons."""
SHOWN_METRICS = 2
SERIES_HELP = 'A variant to compare, such as "name=paper allocator=dppo". FIELD= unsets one. Repeat it.'


@with_transmit_fields
def sweep(
    file: Annotated[
        Path | None, typer.Argument(help="A TOML file with the keys of POST /trials; options override it.")
    ] = None,
    dataset: Annotated[str | None, typer.Option(help="A folder of images, or a data set's name.")] = None,
    payload_bits: Annotated[str | None, typer.Option(help="Send a random payload of this length.")] = None,
    series: Annotated[list[str] | None, typer.Option(help=SERIES_HELP)] = None,
    frames: Annotated[int | None, typer.Option(help="Transmissions a point, at most.")] = None,
    errors: Annotated[int | None, typer.Option(help="End a point at this many errors.")] = None,
    width: Annotated[float | None, typer.Option(help="End a point once its interval is this narrow.")] = None,
    seed: Annotated[int | None, typer.Option(help="Fixes every number; fresh when not given.")] = None,
    name: Annotated[str | None, typer.Option(help="The plots' title.")] = None,
    x: Annotated[str | None, typer.Option("--x", help="The field along the plots' axis.")] = None,
    baseline: Annotated[str | None, typer.Option(help="The curve that paired differences subtract.")] = None,
    url: Annotated[str | None, typer.Option(help="Run on the stack whose tx is at this address.")] = None,
    scheduler: Annotated[str | None, typer.Option(help="Run on the Dask cluster at this address.")] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="A folder for the JSON, CSVs and plots.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole trial, not a table.")] = False,
    **fields: Any,
) -> None:
    """Measure curves. A field with several values, as in --snr-db=0,5,10 or --snr-db=-4:20:4, is swept."""
    from semlink_lab import sweeping

    if url and scheduler:
        raise InvalidInputError("give --url or --scheduler, not both")
    keys: dict[str, Any] = {"dataset": dataset, "frames": frames, "seed": seed, "name": name}
    keys |= {"x": x and x.replace("-", "_"), "series": list(map(_series, series)) if series else None}
    spec = _spec(file, keys, {"errors": errors, "width": width}, fields | {"payload_bits": payload_bits})
    if out:
        if spec.dataset and out.resolve().is_relative_to(Path(spec.dataset).resolve()):
            raise InvalidInputError("--out lies in the data set, where the plots would pass for its images")
        out.mkdir(parents=True, exist_ok=True)
    trial = (
        sweeping.run_on_stack(spec, url, baseline) if url else sweeping.run_here(spec, scheduler, baseline)
    )
    if out:
        _save(trial, out)
    if as_json:
        print(trial.model_dump_json(indent=1))
    else:
        _print_table(trial)
    if trial.state != "done":
        raise SemlinkError(trial.detail or "the sweep was cancelled; these are the points so far")


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _spec(
    file: Path | None, keys: dict[str, Any], stop: dict[str, Any], fields: dict[str, Any]
) -> "TrialSpec":
    from semlink.trials.spec import TrialSpec, read_toml

    base = TrialSpec.model_validate(read_toml(file) if file else {}).model_dump()
    if file and base["dataset"] and (beside := file.parent / base["dataset"]).is_dir():
        base["dataset"] = str(beside)
    for name, text in _given(fields).items():
        base["fields"].pop(name, None)
        base["grid"].pop(name, None)
        values = [text] if name in WHOLE_FIELDS else _values(text)
        base["grid" if len(values) > 1 else "fields"][name] = values if len(values) > 1 else values[0]
    base["stop"] = (base["stop"] or {}) | _given(stop) or None
    return TrialSpec.model_validate(base | _given(keys))


def _values(text: str) -> list[str]:
    """Values between commas, of which START:STOP:STEP is a range with both its ends."""
    from semlink.trials.spec import MAX_POINTS

    values = []
    for part in map(str.strip, text.split(",")):
        if match := re.fullmatch(f"{NUMBER}:{NUMBER}(?::{NUMBER})?", part):
            start, stop, step = (Decimal(number or 1) for number in match.groups())
            if not step or not 0 <= (stop - start) / step < MAX_POINTS:
                raise InvalidInputError(
                    f"the range {part} must be START:STOP:STEP, with 1 to {MAX_POINTS} values"
                )
            values += [str(start + i * step) for i in range(int((stop - start) / step) + 1)]
        else:
            values.append(part)
    return values


def _series(text: str) -> dict[str, str]:
    try:
        pairs = [word.split("=", 1) for word in shlex.split(text)]
        return {name.replace("-", "_"): value for name, value in pairs}
    except ValueError as error:
        raise InvalidInputError(
            f"--series takes FIELD=VALUE pairs with spaces between, not {text}"
        ) from error


def _save(trial: "Trial", folder: Path) -> None:
    from semlink.trials import plots, tables
    from semlink.wire.reply import Cost

    _move_aside(folder)
    results = trial.results
    (folder / "trial.json").write_text(trial.model_dump_json(indent=1), "utf-8")
    (folder / "points.csv").write_text(tables.points_csv(results, trial.name), "utf-8")
    (folder / "differences.csv").write_text(tables.differences_csv(results, trial.name), "utf-8")
    for metric in results.metrics:
        if metric == "channel_uses" or metric not in Cost.model_fields:
            (folder / f"{metric}.png").write_bytes(plots.plot(results, metric, trial.name, "png"))
            (folder / f"{metric}.svg").write_bytes(plots.plot(results, metric, trial.name, "svg"))


def _move_aside(folder: Path) -> None:
    """An earlier sweep's files go into a sub-folder, so that they are neither lost nor mixed with the new."""
    from semlink.trials.measures import METRICS

    plots = [f"{metric}.{kind}" for metric in METRICS for kind in ("png", "svg")]
    names = ["trial.json", "points.csv", "differences.csv", *plots]
    if earlier := [name for name in names if (folder / name).exists()]:
        aside = next(path for n in itertools.count(1) if not (path := folder / f"earlier-{n}").exists())
        aside.mkdir()
        for name in earlier:
            (folder / name).rename(aside / name)
        print(f"The earlier results in {folder} are now in {aside}.", file=sys.stderr)


def _print_table(trial: "Trial") -> None:
    """Each point's first metrics, and what it cost."""
    results = trial.results
    leading = {name for point in results.points for name in list(point.metrics)[:SHOWN_METRICS]}
    metrics = [name for name in results.metrics if name in leading]
    rows = [["curve", results.x or "", "frames", *metrics, "data + pilot uses", ""]]
    for point in (point for point in results.points if point.frames):
        cells = [point.curve, "" if point.x is None else str(point.x), f"{point.frames:,}"]
        for found in map(point.metrics.get, metrics):
            interval = f" [{found.low:.3g}, {found.high:.3g}]" if found and found.low is not None else ""
            cells.append(f"{found.mean:.4g}{interval}" if found else "")
        uses = " + ".join(f"{point.metrics[name].mean:,.0f}" for name in ("channel_uses", "pilot_uses"))
        rows.append([*cells, uses, f"idealised: {', '.join(point.idealised)}" if point.idealised else ""])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    print(f"Seed {trial.spec.seed}; the intervals are 95%.", *results.notes, sep="\n", file=sys.stderr)
