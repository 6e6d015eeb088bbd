"""/trials/{id}/…: the tables, figures and files that a trial gives."""

import threading
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from semlink.errors import UnavailableError, validated
from semlink.service.app import as_json
from semlink.trials import example_figure, gains, kept, plots, rows, tables
from semlink.trials.comparison import combine, dataset_names
from semlink.trials.complexity import MAX_REPEATS, REPEATS, trial_complexity
from semlink.trials.conditions import Contrast
from semlink.trials.examples import Choice, Examples
from semlink.trials.items import LocalItems
from semlink.trials.labels import COST_AXES
from semlink.trials.paper_table import paper_table
from semlink.trials.plan import kind_of_dataset
from semlink.trials.published import SNR, QuotedCurve, quoted_curves
from semlink.trials.record import Trial
from semlink.trials.spec import MetricName
from semlink_tx.trials.reading import Baseline, Others, compared, exported, with_others
from semlink_tx.trials.reports import ComplexityReport, Exports
from semlink_tx.trials.worker import Worker

MEDIA_TYPES = {
    "csv": "text/csv",
    "tex": "text/plain",
    "svg": "image/svg+xml",
    "png": "image/png",
    "pdf": "application/pdf",
    "jsonl": "application/jsonl",
    "tar": "application/x-tar",
}
INERT = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'",
    "X-Content-Type-Options": "nosniff",
}
Subtracted = Annotated[
    str | None, Query(description="Draw each curve less this one, paired by transmission.")
]
Metric = Annotated[MetricName | None, Query(description="By default, the first of the trial's metrics.")]
Anchor = Annotated[str | None, Query(description="A curve, or a published one; else the first curve.")]
WithPilots = Annotated[bool, Query(description="Count the pilots in a BD-rate's bandwidth.")]
Quoted = Annotated[
    tuple[str, ...], Query(description="The name of a published curve to add, from /trials/{id}/quoted.")
]
Intervals = Annotated[bool, Query(description="Show the 95% intervals.")]
Costs = Annotated[bool, Query(description="Add the channel uses and the bandwidth ratios.")]
CostAxis = Annotated[
    MetricName | None,
    Query(description=f"A cost to draw against, in place of the swept field: {', '.join(COST_AXES)}."),
]
Sources = Annotated[
    tuple[str, ...],
    Query(alias="source", description="A picture to show; by default the first three that were sent."),
]
Place = Annotated[str | None, Query(description="A value of the swept field; by default the middle one.")]
Curves = Annotated[tuple[str, ...], Query(alias="curve", description="A curve to show; by default all.")]
Crops = Annotated[
    tuple[str, ...],
    Query(
        alias="crop",
        description="LEFT,TOP,WIDTH,HEIGHT: once, or for each picture. Empty is where curves differ most.",
    ),
]
Scores = Annotated[
    tuple[MetricName, ...], Query(alias="metric", description="A score to write beneath each.")
]
Repeats = Annotated[int, Query(ge=1, le=MAX_REPEATS, description="Each time is the median of so many runs.")]


def _giving(kind: str) -> dict[str, Any]:
    return {"response_class": Response, "responses": {200: {"content": {MEDIA_TYPES[kind]: {}}}}}


def _file(content: str | bytes | Iterable[str | bytes], trial: Trial, name: str) -> Response:
    """Named after the trial's id, so that no user's text reaches a header."""
    headers = INERT | {"Content-Disposition": f'inline; filename="{trial.id}-{name}"'}
    respond: Any = Response if isinstance(content, str | bytes) else StreamingResponse
    return respond(content, media_type=MEDIA_TYPES[name.rpartition(".")[2]], headers=headers)


def export_routes(worker: Worker) -> APIRouter:
    router = APIRouter(prefix="/trials", tags=["trials"])
    measuring = threading.Lock()

    @router.get("/{trial_id}/exports")
    def list_exports(trial_id: str) -> Exports:
        """What it has to give besides its points."""
        return Exports.of(worker.report(trial_id), worker.store.items(trial_id))

    @router.get("/{trial_id}/gains")
    def read_gains(
        trial_id: str, metric: Metric = None, baseline: Anchor = None, with_pilots: WithPilots = False
    ) -> dict[str, gains.Gain]:
        """Each other curve's SNR gain in dB if `snr_db` is swept, and else its BD-rate in per cent."""
        trial = exported(worker, trial_id)
        datasets = dataset_names([trial], worker.datasets.title)
        if trial.results.x == SNR:
            return gains.snr_gain(trial.results, metric, baseline, datasets)
        return gains.bd_rate(trial.results, metric, baseline, with_pilots, datasets)

    @router.get("/{trial_id}/quoted")
    def list_quoted(trial_id: str, others: Others = ()) -> list[QuotedCurve]:
        """The published curves that fit its axes."""
        trials = with_others(worker, worker.report(trial_id), others)
        results, datasets = combine(trials), dataset_names(trials, worker.datasets.title)
        curves = quoted_curves(results)
        for curve in curves:
            curve.differs_in = Contrast.of(results, curve.metric, datasets, [curve]).names
        return curves

    @router.get("/{trial_id}/points.csv", **_giving("csv"))
    def points_csv(trial_id: str, others: Others = ()) -> Response:
        trials = with_others(worker, exported(worker, trial_id), others)
        rows: list[dict[str, Any]] = []
        for trial in trials:
            names = {"trial_id": trial.id, "dataset_title": worker.datasets.title(trial.spec.dataset)}
            rows += [row | names for row in tables.trial_rows(trial)]
        return _file(tables.to_csv(rows), trials[0], "points.csv")

    @router.get("/{trial_id}/differences.csv", **_giving("csv"))
    def differences_csv(trial_id: str, baseline: Baseline = None) -> Response:
        trial = exported(worker, trial_id, baseline)
        return _file(tables.differences_csv(trial), trial, "differences.csv")

    @router.get("/{trial_id}/table.tex", **_giving("tex"))
    def table_tex(
        trial_id: str, metric: Metric = None, intervals: Intervals = True, costs: Costs = True
    ) -> Response:
        trial = exported(worker, trial_id)
        return _file(paper_table(trial, metric, intervals, costs), trial, "table.tex")

    def items_of(trial: Trial) -> LocalItems:
        return LocalItems(worker.store.items(trial.id))

    def chosen(trial: Trial, sources: Sequence[str], x: str | None, curves: Sequence[str]) -> Examples:
        choice = validated(Choice, {"sources": list(sources), "x": x, "curves": list(curves)})
        return items_of(trial).examples(trial, choice)

    @router.get("/{trial_id}/items.csv", **_giving("csv"))
    def items_csv(trial_id: str) -> Response:
        """A row for each transmission so far."""
        trial = exported(worker, trial_id)
        return _file(rows.to_csv(trial, items_of(trial).rows(trial)), trial, "items.csv")

    @router.get("/{trial_id}/items.jsonl", **_giving("jsonl"))
    def items_jsonl(trial_id: str) -> Response:
        """The same, unrounded. Each line has some of one point's transmissions, as columns."""
        trial = exported(worker, trial_id)
        return _file(map(rows.Rows.to_line, items_of(trial).rows(trial)), trial, "items.jsonl")

    @router.get("/{trial_id}/kept.tar", **_giving("tar"))
    def kept_tar(trial_id: str) -> Response:
        """With `keep`: a folder of what arrived for each point, and one of the sources."""
        trial = exported(worker, trial_id)
        return _file(kept.to_tar(items_of(trial).files(trial)), trial, "kept.tar")

    @router.get("/{trial_id}/examples", response_model=Examples)
    def read_examples(trial_id: str, sources: Sources = (), x: Place = None, curves: Curves = ()) -> Response:
        """With `keep`: a few pictures as each curve received them, with their metrics."""
        return as_json(chosen(exported(worker, trial_id), sources, x, curves))

    @router.post("/{trial_id}/complexity")
    def measure_complexity(trial_id: str, at: Place = None, repeats: Repeats = REPEATS) -> ComplexityReport:
        """Measure each curve's parameters, multiply-adds and time. tx runs both ends, for one request at a time."""
        trial = exported(worker, trial_id)
        dataset = worker.datasets.open(trial.spec.dataset, kind_of_dataset(trial.spec))
        if not measuring.acquire(blocking=False):
            raise UnavailableError("tx is timing another trial; try again shortly")
        try:
            return ComplexityReport(**vars(trial_complexity(trial, dataset, at, repeats)))
        finally:
            measuring.release()

    @router.post("/{trial_id}/complexity.tex", **_giving("tex"))
    def complexity_tex(trial_id: str, at: Place = None, repeats: Repeats = REPEATS) -> Response:
        return _file(
            measure_complexity(trial_id, at, repeats).to_latex(), exported(worker, trial_id), "complexity.tex"
        )

    def add_figures(kind: plots.Format) -> None:
        @router.get(f"/{{trial_id}}/examples.{kind}", name=f"examples_{kind}", **_giving(kind))
        def examples(
            trial_id: str,
            sources: Sources = (),
            x: Place = None,
            curves: Curves = (),
            crops: Crops = (),
            metrics: Scores = (),
        ) -> Response:
            trial = exported(worker, trial_id)
            boxes = example_figure.read_crops([crop.split(",") if crop else None for crop in crops])
            figure = example_figure.make_figure(
                trial.results, chosen(trial, sources, x, curves), boxes, metrics
            )
            return _file(plots.render(figure, kind, example_figure.SCREEN_DPI), trial, f"examples.{kind}")

        @router.get(f"/{{trial_id}}/plot.{kind}", name=f"plot_{kind}", **_giving(kind))
        def plot(
            trial_id: str,
            metric: Metric = None,
            baseline: Subtracted = None,
            others: Others = (),
            quoted: Quoted = (),
            x: CostAxis = None,
            intervals: Intervals = True,
        ) -> Response:
            trial = compared(
                trials := with_others(worker, exported(worker, trial_id, baseline), others), baseline
            )
            datasets = dataset_names(trials, worker.datasets.title) if quoted or len(trials) > 1 else None
            figure = plots.plot(
                trial.results, metric, trial.name, kind, bool(baseline), quoted, datasets, x, intervals
            )
            return _file(figure, trial, f"plot.{kind}")

    for kind in get_args(plots.Format):
        add_figures(kind)
    return router
