"""`semlink.sweep`, and its result."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from semlink.api.complexity import complexity_of
from semlink.api.sweeping import Sweep
from semlink.core.settings import settings_scope
from semlink.errors import InvalidInputError, SemlinkError, validated
from semlink.escapes import escape_controls
from semlink.trials import example_figure, files, gains, plots, rows, tables
from semlink.trials.comparison import dataset_names
from semlink.trials.complexity import REPEATS
from semlink.trials.complexity_table import Complexity
from semlink.trials.cost_axis import QUALITY, default_cost
from semlink.trials.examples import Choice
from semlink.trials.items import Items
from semlink.trials.paper_table import paper_table
from semlink.trials.record import Trial
from semlink.trials.results import Difference, PointResult
from semlink.trials.spec import TrialSpec

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


@dataclass(frozen=True, repr=False)
class SweepResult:
    """The curves that a sweep measured. It prints as a table, and shows as one in a notebook."""

    trial: Trial
    """Everything that trial.json holds: the specification, the provenance, the state and the results."""
    _items: Items | None = field(default=None, compare=False)
    url: str | None = None
    """Of the stack on which it ran."""

    @property
    def points(self) -> list[PointResult]:
        return self.trial.results.points

    @property
    def differences(self) -> list[Difference]:
        """Each curve less the baseline, paired by image and fading."""
        return self.trial.results.differences

    @property
    def notes(self) -> list[str]:
        return self.trial.results.notes

    def to_pandas(self, items: bool = False) -> "DataFrame":
        """One row for each point, with the columns of points.csv; or with `items`, for each transmission."""
        import pandas

        if items:
            return rows.to_pandas(self.trial, self._stored().rows(self.trial))
        return pandas.DataFrame(tables.trial_rows(self.trial))

    def to_latex(
        self, metric: str | Sequence[str] | None = None, *, intervals: bool = True, costs: bool = True
    ) -> str:
        """A booktabs table of the curves against the swept field, for one column of a paper.

        It has `metric`, or several, or else the printed table's. `costs` adds the channel uses and bandwidth ratios.
        """
        return paper_table(self.trial, metric, intervals, costs)

    def bd_rate(
        self, metric: str | None = None, baseline: str | None = None, *, with_pilots: bool = False
    ) -> dict[str, float | None]:
        """The percentage of bandwidth that each other curve uses beyond `baseline` at equal quality.

        Negative is a saving. The baseline may be a published curve. The bandwidth is each point's measured mean, with
        the pilots if asked or counted. A warning gives the reason for a None, and anything else that favours a curve.
        """
        datasets = dataset_names([self.trial])
        return _warned(gains.bd_rate(self.trial.results, metric, baseline, with_pilots, datasets))

    def snr_gain(self, metric: str | None = None, baseline: str | None = None) -> dict[str, float | None]:
        """The dB of SNR that each other curve needs less than `baseline` at equal quality. See `bd_rate`."""
        return _warned(gains.snr_gain(self.trial.results, metric, baseline, dataset_names([self.trial])))

    def plot(
        self,
        metric: str | None = None,
        *,
        x: str | None = None,
        paired: bool = False,
        column: bool = False,
        quoted: str | Sequence[str] = (),
        intervals: bool = True,
    ) -> "Figure":
        """The curves of `metric`, by default the first, with their 95% `intervals`.

        `paired` draws each curve less the baseline. `column` makes the figure for one column of a paper.
        `x` draws each point at the mean of a cost, in place of the swept field: `total_uses` or
        `bandwidth_ratio_with_pilots`, which count the pilots, or `channel_uses`, `bandwidth_ratio` or `duration_ms`.
        A sweep of `quality` is drawn against its bandwidth ratio, unless `x` is "quality".
        `quoted` names published curves to add, such as `NTSCC++ at 10 dB`.
        """
        page = plots.COLUMN if column else plots.SCREEN
        trial, names = self.trial, [quoted] if isinstance(quoted, str) else quoted
        datasets = dataset_names([trial]) if names else None
        if x == QUALITY == trial.results.x:
            x = None
        elif not paired:
            x = x or default_cost(trial.results, metric)
        return plots.make_figure(
            trial.results, metric, trial.name, page, paired, names, datasets, x, intervals
        )

    def examples(
        self,
        sources: str | Iterable[str] = (),
        *,
        x: float | str | Fraction | None = None,
        crop: Sequence[int] | Sequence[Sequence[int] | None] | None = None,
        curves: str | Iterable[str] = (),
        metrics: str | Iterable[str] = (),
    ) -> "Figure":
        """A row for each picture and a column for each curve, with a zoomed crop and the scores. It needs `keep`.

        Args:
            sources: Names in the data set, with or without their suffix. By default, the first three that were sent.
            x: The value of the swept field: by default the middle one.
            crop: Left, top, width and height in the original's pixels, or a list with one or None for each picture.
                By default, where the curves differ most.
            curves: Those to show, in their order: by default all.
            metrics: The scores beneath each picture.
        """
        asked = {"sources": _listed(sources), "curves": _listed(curves), "x": None if x is None else str(x)}
        crops = example_figure.read_crops(_as_json(crop))
        chosen = self._stored().examples(self.trial, validated(Choice, asked))
        return example_figure.make_figure(self.trial.results, chosen, crops, _listed(metrics))

    def complexity(self, at: float | str | Fraction | None = None, repeats: int = REPEATS) -> Complexity:
        """Measure each curve's parameters, multiply-adds and time at tx and rx, on the data set's first source.

        `at` is a value of the swept field, by default the middle one. Each time is the median of `repeats` runs.
        """
        return complexity_of(self.trial, self.url, None if at is None else str(at), repeats)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write what `semlink sweep --out` writes. An earlier sweep's files move into `earlier-N`."""
        files.require_outside(Path(folder), self.trial.spec)
        files.save_tables(self.trial, Path(folder))
        if self._items:
            files.save_items(self.trial, self._items, Path(folder))
        files.save_plots(self.trial, Path(folder))

    def _stored(self) -> Items:
        if self._items is None:
            raise InvalidInputError(
                "trial.json holds no row or file for each transmission; read items.csv beside it, or replay the trial"
            )
        return self._items

    def __repr__(self) -> str:
        summary = tables.Summary.of(self.trial)
        return "\n".join([summary.text(), *summary.remarks])

    def _repr_html_(self) -> str:
        return tables.Summary.of(self.trial).html()


def _warned(found: Mapping[str, gains.Gain]) -> dict[str, float | None]:
    for curve, gain in found.items():
        if gain.notes:
            verdict = "has no figure" if gain.value is None else "needs care"
            warnings.warn(escape_controls(f"{curve} {verdict}: {'; '.join(gain.notes)}"), stacklevel=3)
    return {curve: gain.value for curve, gain in found.items()}


class SweepError(SemlinkError):
    """A sweep failed after it had begun. `result` holds the points so far."""

    def __init__(self, result: SweepResult) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return (
            f"{escape_controls(str(self.result.trial.detail))} (this error's `result` has the points so far)"
        )


@settings_scope()
def sweep(
    *,
    dataset: str | os.PathLike[str] | None = None,
    fields: Mapping[str, Any] | None = None,
    series: Iterable[Mapping[str, Any]] = (),
    grid: Mapping[str, Iterable[Any]] | None = None,
    x: str | None = None,
    frames: int | None = None,
    stop: Mapping[str, Any] | None = None,
    seed: int | None = None,
    keep: Literal["received"] | None = None,
    name: str = "",
    baseline: str | None = None,
    url: str | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> SweepResult:
    """Send a data set, or random payloads, through every point of a grid, and measure curves.

    Args:
        dataset: A folder of images or other sources, a .npy file of many arrays, a .txt file with a sentence
            a line, or a name under SEMLINK_DATA_DIR or on the stack.
        fields: Fields of /transmit for every point. `payload_bits` adds a random payload of that length.
        series: The variants to compare, each with its own fields and an optional `name`.
        grid: The values of each swept field, as a list, a range or an array.
        x: The grid's field along the axis: by default `snr_db`, else the first numeric one.
        frames: Transmissions a point, at most: by default one for each item, or 1,000 with no data set.
        stop: Ends a point early, at `errors` errors or once the interval of `metric` is `width` wide.
        seed: Fixes every number; fresh when not given.
        keep: "received" keeps what arrived, for the result's `examples` and as files that its `save` writes.
        name: The plots' title.
        baseline: The curve that the paired differences subtract: by default the first.
        url: Run on the stack whose tx is at this address, not in this process.
        scheduler: Run on the Dask cluster at this address.
        progress: Show a progress bar in terminals and notebooks.

    Returns:
        The result.

    Raises:
        InvalidInputError: A point cannot be honoured; the message names it.
        KeyboardInterrupt: After Ctrl-C. Its `result` has the points so far, or is None before the sweep began.
        SweepError: The sweep failed part-way; its `result` has the points so far.

    >>> import semlink
    >>> result = semlink.sweep(
    ...     fields={"payload_bits": 200, "channel": "awgn"}, grid={"snr_db": [-30, 20]}, frames=20, seed=1
    ... )
    >>> result.to_pandas()[["snr_db", "fer"]]
       snr_db  fer
    0     -30  1.0
    1      20  0.0
    >>> figure = result.plot("ber")
    """
    keys: dict[str, Any] = {
        "dataset": dataset,
        "fields": fields or {},
        "series": series,
        "grid": grid or {},
        "x": x,
    }
    keys |= {"frames": frames, "stop": stop, "seed": seed, "keep": keep, "name": name}
    spec = validated(TrialSpec, _as_json(keys))
    if isinstance(dataset, os.PathLike) and not Path(dataset).exists():
        raise InvalidInputError(f"the data set {dataset} does not exist")
    running = Sweep(spec, url, scheduler, baseline, progress)
    try:
        trial = running.run()
    except KeyboardInterrupt as interrupt:
        # No subclass carries the result, because Python exits by SIGINT only for this very class.
        vars(interrupt)["result"] = running.interrupted and SweepResult(
            running.interrupted, running.items, url
        )
        if running.interrupted:
            interrupt.add_note("This interrupt's `result` has the sweep's points so far.")
        raise
    if trial.state == "failed":
        raise SweepError(SweepResult(trial, running.items, url))
    return SweepResult(trial, running.items, url)


def _listed(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _as_json(value: Any) -> Any:
    """Paths, ranges, fractions and numpy's values, as the plain ones of a specification."""
    if isinstance(value, os.PathLike | Fraction):
        return str(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [_as_json(item) for item in value]
    return value
