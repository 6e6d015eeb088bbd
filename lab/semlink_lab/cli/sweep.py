"""`semlink sweep`."""

import math
import re
import shlex
import sys
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from semlink.errors import InvalidInputError, SemlinkError, validated
from semlink.escapes import escape_controls, escape_lines
from semlink.session.fields import MINUS_SIGNS
from semlink_lab.cli.fields import with_transmit_fields

if TYPE_CHECKING:
    from semlink.trials.items import Items
    from semlink.trials.record import Trial, TrialSummary
    from semlink.trials.spec import TrialSpec

NUMBER = r"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?)"
WHOLE_FIELDS = {"taps", "metrics"}
"""Their values hold commas."""
SERIES_HELP = 'A variant to compare, such as "name=paper allocator=dppo". FIELD= unsets one. Repeat it.'


@with_transmit_fields
def sweep(
    file: Annotated[
        Path | None,
        typer.Argument(
            help="A trial.json to replay, or TOML or JSON with a trial's keys. Options override it."
        ),
    ] = None,
    dataset: Annotated[
        str | None,
        typer.Option(help="A folder of sources, a .npy or .txt file of many, or a data set's name."),
    ] = None,
    payload_bits: Annotated[str | None, typer.Option(help="Send a random payload of this length.")] = None,
    series: Annotated[list[str] | None, typer.Option(help=SERIES_HELP)] = None,
    frames: Annotated[int | None, typer.Option(help="Transmissions a point, at most.")] = None,
    errors: Annotated[int | None, typer.Option(help="End a point at this many errors.")] = None,
    width: Annotated[float | None, typer.Option(help="End a point once its interval is this narrow.")] = None,
    seed: Annotated[int | None, typer.Option(help="Fixes every number; fresh when not given.")] = None,
    keep: Annotated[
        str | None, typer.Option(help="With received, --out also gets what arrived, and examples.pdf.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="The plots' title.")] = None,
    x: Annotated[str | None, typer.Option("--x", help="The field along the plots' axis.")] = None,
    baseline: Annotated[str | None, typer.Option(help="The curve that paired differences subtract.")] = None,
    url: Annotated[str | None, typer.Option(help="Run on the stack whose tx is at this address.")] = None,
    scheduler: Annotated[str | None, typer.Option(help="Run on the Dask cluster at this address.")] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="A folder for the JSON, tables and plots.")
    ] = None,
    quoted: Annotated[
        list[str] | None,
        typer.Option(help='A published curve to compare with, such as "NTSCC++ at 10 dB". Repeat it.'),
    ] = None,
    intervals: Annotated[bool, typer.Option(help="Show the intervals in the plots and table.tex.")] = True,
    complexity: Annotated[
        bool,
        typer.Option("--complexity", help="Then measure each curve's parameters, multiply-adds and time."),
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole trial, not a table.")] = False,
    **fields: Any,
) -> None:
    """Measure curves. A field with several values, as in --snr-db=0,5,10 or --snr-db=-4:20:4, is swept."""
    from semlink.api.sweeping import Sweep
    from semlink.trials import files, published
    from semlink.trials.spec import TrialSpec

    published.require_methods(quoted or [])
    base, saved = files.read_start(file) if file else (TrialSpec(), None)
    keys: dict[str, Any] = {"dataset": dataset, "frames": frames, "seed": seed, "keep": keep, "name": name}
    keys |= {"x": x and x.replace("-", "_"), "series": list(map(_series, series)) if series else None}
    spec = _spec(base, keys, {"errors": errors, "width": width}, fields | {"payload_bits": payload_bits})
    unchanged = {"dataset": base.dataset, "name": base.name, "keep": base.keep}
    replayed = saved if spec.model_copy(update=unchanged) == base else None
    if keep and not (out or url):
        raise InvalidInputError("--keep needs --out, the folder for the files")
    if out:
        files.require_outside(out, spec)
        out.mkdir(parents=True, exist_ok=True)

    def compare(started: "TrialSummary") -> None:
        if saved and (changes := saved.provenance.changes(started.provenance, only_shared=not replayed)):
            _say(f"Different from {file}: {'; '.join(changes)}.")

    baseline = baseline or (replayed.results.baseline if replayed else None)
    running = Sweep(spec, url, scheduler, baseline, on_start=compare)
    try:
        trial = running.run()
    except KeyboardInterrupt:
        if running.interrupted:
            _report(running.interrupted, running.items, as_json, out, [], intervals)
        raise
    _report(trial, running.items, as_json, out, quoted or [], intervals)
    if replayed and replayed.results.finished and trial.results.finished:
        _say(_verdict(replayed, trial, file))
    if trial.state != "done":
        raise SemlinkError(f"{trial.detail or 'the sweep was cancelled'}; these are the points so far")
    if complexity:
        _report_complexity(trial, url, as_json, out)


def _report_complexity(trial: "Trial", url: str | None, as_json: bool, out: Path | None) -> None:
    from semlink.api.complexity import complexity_of
    from semlink.trials import files

    found = complexity_of(trial, url)
    print(f"\n{found}", file=sys.stderr if as_json else sys.stdout)
    if out:
        files.save_complexity(found, out)


def _report(
    trial: "Trial", items: "Items", as_json: bool, out: Path | None, quoted: list[str], intervals: bool
) -> None:
    """Ctrl-C waits until the numbers are printed and saved."""
    from semlink.trials import files, gains
    from semlink.trials.comparison import dataset_names
    from semlink.trials.interrupts import uninterrupted
    from semlink.trials.tables import Summary

    with uninterrupted():
        summary = Summary.of(trial)
        print(escape_lines(trial.model_dump_json(indent=1)) if as_json else summary.text(), flush=True)
        _say(*summary.remarks)
        if out and (aside := files.save_tables(trial, out, intervals)):
            _say(f"The earlier results in {out} are now in {aside}.")
    if out:
        files.save_items(trial, items, out)
        files.save_plots(trial, out, quoted, intervals)
    for name in quoted:
        _say(*gains.against_quoted(trial.results, name, dataset_names([trial])))


def _say(*lines: str) -> None:
    print(*map(escape_controls, lines), sep="\n", file=sys.stderr)


def _verdict(saved: "Trial", now: "Trial", file: Path | None) -> str:
    differing = dict.fromkeys(
        name
        for old, new in zip(saved.results.points, now.results.points, strict=False)
        for name, found in old.metrics.items()
        if name not in new.metrics or not math.isclose(found.mean, new.metrics[name].mean)
    )
    if differing:
        return f"The means of {', '.join(differing)} differ from those in {file}."
    return f"Every mean is the same as in {file}."


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _spec(
    start: "TrialSpec", keys: dict[str, Any], stop: dict[str, Any], fields: dict[str, Any]
) -> "TrialSpec":
    base = start.model_dump()
    for name, text in _given(fields).items():
        base["fields"].pop(name, None)
        base["grid"].pop(name, None)
        values = [text] if name in WHOLE_FIELDS else _values(text)
        base["grid" if len(values) > 1 else "fields"][name] = values if len(values) > 1 else values[0]
    base["stop"] = (base["stop"] or {}) | _given(stop) or None
    return validated(type(start), base | _given(keys))


def _values(text: str) -> list[str]:
    """Values between commas, of which START:STOP:STEP is a range with both its ends."""
    from semlink.trials.spec import MAX_POINTS

    values = []
    for part in map(str.strip, text.translate(MINUS_SIGNS).split(",")):
        if match := re.fullmatch(rf"{NUMBER}\s*:\s*{NUMBER}(?:\s*:\s*{NUMBER})?", part):
            start, stop, step = (Decimal(number or 1) for number in match.groups())
            if not step or not 0 <= (stop - start) / step < MAX_POINTS:
                raise InvalidInputError(
                    f"the range {part} must be START:STOP:STEP, with 1 to {MAX_POINTS} values"
                )
            values += [f"{start + i * step:f}" for i in range(int((stop - start) / step) + 1)]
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
