"""/trials and /datasets."""

import threading
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from starlette.datastructures import UploadFile

from semlink.errors import ConflictError, InvalidInputError, UnavailableError, validated
from semlink.service.app import as_json
from semlink.trials import example_figure, kept, plots, rows, tables
from semlink.trials.comparison import MAX_TRIALS, combine, dataset_names
from semlink.trials.complexity import MAX_REPEATS, REPEATS, trial_complexity
from semlink.trials.complexity_table import Complexity
from semlink.trials.conditions import Contrast
from semlink.trials.examples import Choice, Examples
from semlink.trials.items import LocalItems
from semlink.trials.labels import COST_AXES
from semlink.trials.paper_table import paper_table
from semlink.trials.plan import kind_of_dataset
from semlink.trials.published import QuotedCurve, quoted_curves
from semlink.trials.record import Trial, TrialSummary
from semlink.trials.spec import MetricName, TrialSpec
from semlink_tx.trials.datasets import Offered, Uploaded
from semlink_tx.trials.store import DAMAGED_TALLY
from semlink_tx.trials.unpacking import MAX_FILES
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
FILES = {
    "type": "array",
    "items": {"type": "string", "format": "binary"},
    "description": "Images, or zip archives.",
}
TITLE = {"type": "string", "description": "Its name for people; by default that of its files or folder."}
KIND = {"type": "string", "description": "The kind of source to keep; else the first found.", "example": ""}
UPLOAD_FORM = {
    "requestBody": {
        "required": True,
        "content": {
            "multipart/form-data": {
                "schema": {"type": "object", "properties": {"files": FILES, "title": TITLE, "kind": KIND}}
            }
        },
    }
}
Baseline = Annotated[
    str | None, Query(description="The curve that the differences subtract; else the first.")
]
Subtracted = Annotated[
    str | None, Query(description="Draw each curve less this one, paired by transmission.")
]
Metric = Annotated[MetricName | None, Query(description="By default, the first of the trial's metrics.")]
Others = Annotated[
    tuple[str, ...],
    Query(alias="with", max_length=MAX_TRIALS - 1, description="The id of a trial whose curves to add."),
]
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


def _name_of(file: UploadFile) -> str:
    """A form sends a quotation mark in a file's name as %22, by the HTML standard."""
    return (file.filename or "unnamed").replace("%22", '"')


def _compared(trials: Sequence[Trial], baseline: str | None) -> Trial:
    if len(trials) > 1 and baseline:
        raise InvalidInputError("curves of different trials are not paired, so they take no baseline")
    return trials[0].model_copy(update={"results": combine(trials)})


def trial_routes(worker: Worker) -> APIRouter:
    router = APIRouter(prefix="/trials", tags=["trials"])
    measuring = threading.Lock()

    def exported(trial_id: str, baseline: str | None = None) -> Trial:
        if (trial := worker.report(trial_id, baseline)).detail == DAMAGED_TALLY:
            raise ConflictError(f"trial {trial.id}: {DAMAGED_TALLY}")
        return trial

    def with_others(trial: Trial, others: Sequence[str]) -> list[Trial]:
        return [trial, *(exported(other) for other in dict.fromkeys(others) if other != trial.id)]

    @router.post("", status_code=202, response_model=Trial)
    def start_trial(spec: TrialSpec) -> Response:
        """Check every point, and queue the trial."""
        trial_id = worker.submit(spec)
        response = read_trial(trial_id)
        response.status_code, response.headers["Location"] = 202, f"/trials/{trial_id}"
        return response

    @router.get("")
    def list_trials(
        response: Response,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
        offset: Annotated[int, Query(ge=0, le=1 << 31)] = 0,
    ) -> list[TrialSummary]:
        """Newest first. `X-Total-Count` has the number of trials, and `Link` the next page, if there is one."""
        response.headers["X-Total-Count"] = str(count := worker.store.count())
        if offset + limit < count:
            response.headers["Link"] = f'</trials?limit={limit}&offset={offset + limit}>; rel="next"'
        return list(map(worker.as_now, worker.store.newest(limit, offset)))

    @router.get("/{trial_id}", response_model=Trial)
    def read_trial(trial_id: str, baseline: Baseline = None, others: Others = ()) -> Response:
        """Its state and progress, and the points so far."""
        trials = with_others(worker.report(trial_id, baseline), others)
        return as_json(_compared(trials, baseline))

    @router.get("/{trial_id}/quoted")
    def list_quoted(trial_id: str, others: Others = ()) -> list[QuotedCurve]:
        """The published curves that fit its axes."""
        trials = with_others(worker.report(trial_id), others)
        results, datasets = combine(trials), dataset_names(trials, worker.datasets.title)
        curves = quoted_curves(results)
        for curve in curves:
            curve.differs_in = Contrast.of(results, curve.metric, datasets, [curve]).names
        return curves

    @router.post("/{trial_id}/cancel", response_model=Trial)
    def cancel_trial(trial_id: str) -> Response:
        """Stop it, and keep the points so far. One that has ended stays as it is."""
        worker.store.mark(trial_id, "cancelled")
        return read_trial(trial_id)

    @router.post("/{trial_id}/resume", response_model=Trial)
    def resume_trial(trial_id: str) -> Response:
        """Queue a cancelled or failed trial again. It goes on from where it stopped."""
        worker.resume(trial_id)
        return read_trial(trial_id)

    @router.delete("/{trial_id}", status_code=204)
    def delete_trial(trial_id: str) -> None:
        """Stop it, and remove it with its results."""
        worker.store.remove(trial_id)

    @router.get("/{trial_id}/points.csv", **_giving("csv"))
    def points_csv(trial_id: str, others: Others = ()) -> Response:
        trials = with_others(exported(trial_id), others)
        rows: list[dict[str, Any]] = []
        for trial in trials:
            names = {"trial_id": trial.id, "dataset_title": worker.datasets.title(trial.spec.dataset)}
            rows += [row | names for row in tables.trial_rows(trial)]
        return _file(tables.to_csv(rows), trials[0], "points.csv")

    @router.get("/{trial_id}/differences.csv", **_giving("csv"))
    def differences_csv(trial_id: str, baseline: Baseline = None) -> Response:
        trial = exported(trial_id, baseline)
        return _file(tables.differences_csv(trial), trial, "differences.csv")

    @router.get("/{trial_id}/table.tex", **_giving("tex"))
    def table_tex(
        trial_id: str, metric: Metric = None, intervals: Intervals = True, costs: Costs = True
    ) -> Response:
        trial = exported(trial_id)
        return _file(paper_table(trial, metric, intervals, costs), trial, "table.tex")

    def items_of(trial: Trial) -> LocalItems:
        return LocalItems(worker.store.items(trial.id))

    def chosen(trial: Trial, sources: Sequence[str], x: str | None, curves: Sequence[str]) -> Examples:
        choice = validated(Choice, {"sources": list(sources), "x": x, "curves": list(curves)})
        return items_of(trial).examples(trial, choice)

    @router.get("/{trial_id}/items.csv", **_giving("csv"))
    def items_csv(trial_id: str) -> Response:
        """A row for each transmission so far."""
        trial = exported(trial_id)
        return _file(rows.to_csv(trial, items_of(trial).rows(trial)), trial, "items.csv")

    @router.get("/{trial_id}/items.jsonl", **_giving("jsonl"))
    def items_jsonl(trial_id: str) -> Response:
        """The same, unrounded. Each line has some of one point's transmissions, as columns."""
        trial = exported(trial_id)
        return _file(map(rows.Rows.to_line, items_of(trial).rows(trial)), trial, "items.jsonl")

    @router.get("/{trial_id}/kept.tar", **_giving("tar"))
    def kept_tar(trial_id: str) -> Response:
        """With `keep`: a folder of what arrived for each point, and one of the sources."""
        trial = exported(trial_id)
        return _file(kept.to_tar(items_of(trial).files(trial)), trial, "kept.tar")

    @router.get("/{trial_id}/examples", response_model=Examples)
    def read_examples(trial_id: str, sources: Sources = (), x: Place = None, curves: Curves = ()) -> Response:
        """With `keep`: a few pictures as each curve received them, with their metrics."""
        return as_json(chosen(exported(trial_id), sources, x, curves))

    @router.post("/{trial_id}/complexity")
    def measure_complexity(trial_id: str, at: Place = None, repeats: Repeats = REPEATS) -> Complexity:
        """Measure each curve's parameters, multiply-adds and time. tx runs both ends, for one request at a time."""
        trial = exported(trial_id)
        dataset = worker.datasets.open(trial.spec.dataset, kind_of_dataset(trial.spec))
        if not measuring.acquire(blocking=False):
            raise UnavailableError("tx is timing another trial; try again shortly")
        try:
            return trial_complexity(trial, dataset, at, repeats)
        finally:
            measuring.release()

    @router.post("/{trial_id}/complexity.tex", **_giving("tex"))
    def complexity_tex(trial_id: str, at: Place = None, repeats: Repeats = REPEATS) -> Response:
        return _file(
            measure_complexity(trial_id, at, repeats).to_latex(), exported(trial_id), "complexity.tex"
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
            trial = exported(trial_id)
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
            trial = _compared(trials := with_others(exported(trial_id, baseline), others), baseline)
            datasets = dataset_names(trials, worker.datasets.title) if quoted or len(trials) > 1 else None
            figure = plots.plot(
                trial.results, metric, trial.name, kind, bool(baseline), quoted, datasets, x, intervals
            )
            return _file(figure, trial, f"plot.{kind}")

    for kind in get_args(plots.Format):
        add_figures(kind)
    return router


def dataset_routes(worker: Worker) -> APIRouter:
    router = APIRouter(prefix="/datasets", tags=["trials"])

    @router.get("", response_model_exclude_none=True)
    def list_datasets() -> list[Offered]:
        """The names that a trial's `dataset` takes."""
        return worker.datasets.offered()

    @router.post("", status_code=201, openapi_extra=UPLOAD_FORM)
    async def upload_dataset(request: Request) -> Uploaded:
        """A sub-folder in a file's name is its class."""
        async with request.form(max_files=MAX_FILES, max_fields=10) as form:
            files = [file for file in form.getlist("files") if isinstance(file, UploadFile)]
            title, kind = form.get("title", ""), form.get("kind", "")
            if (
                not files
                or not (isinstance(title, str) and isinstance(kind, str))
                or len(files) + ("title" in form) + ("kind" in form) != len(form.multi_items())
            ):
                raise InvalidInputError(
                    "/datasets takes only files, a title and a kind, as in curl -F files=@images.zip"
                )
            named = [(_name_of(file), file.file) for file in files]
            return await run_in_threadpool(worker.datasets.add, named, title, kind or None)

    @router.delete("/{name}", status_code=204)
    def delete_dataset(name: str) -> None:
        """Remove an upload. The results of its trials remain."""
        if name in worker.store.active().values():
            raise ConflictError("a trial that has not ended needs this data set")
        worker.datasets.remove(name)

    return router
