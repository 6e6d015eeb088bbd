"""A sweep from start to end: in this process, on a Dask cluster, or on a stack."""

import sys
from contextlib import suppress
from pathlib import Path

from semlink.client import Client
from semlink.errors import InvalidInputError, SemlinkError
from semlink.media.datasets import Dataset, read_folder, read_named
from semlink.settings import Settings
from semlink.trials import remote
from semlink.trials.cluster import cluster
from semlink.trials.plan import make_plan
from semlink.trials.record import Trial, TrialSummary
from semlink.trials.results import Progress, some_of, summarise
from semlink.trials.runner import advance, threads
from semlink.trials.spec import TrialSpec
from semlink_lab.progress import progress_bar


def run_here(spec: TrialSpec, scheduler: str | None = None, baseline: str | None = None) -> Trial:
    """Ctrl-C gives the points so far."""
    dataset = _open(spec.dataset) if spec.dataset else None
    plan = make_plan(spec, dataset)
    trial, tally = TrialSummary.of(plan, dataset), plan.layout.empty_tally()
    summarise(plan.layout, tally, baseline)  # a wrong baseline is found before the work
    with (
        cluster(scheduler) if scheduler else threads(plan, min(Settings().threads, 4)) as workers,
        progress_bar(spec.name or "sweep") as show,
        suppress(KeyboardInterrupt),
    ):
        show(trial.progress)
        for _ in advance(plan, tally, workers):
            show(Progress.of(plan.layout, tally))
    ended = {
        "state": "done" if all(tally.finished) else "cancelled",
        "progress": Progress.of(plan.layout, tally),
    }
    return Trial(**vars(trial) | ended, results=summarise(plan.layout, tally, baseline))


def run_on_stack(spec: TrialSpec, url: str, baseline: str | None = None) -> Trial:
    """A data set that is a folder here is uploaded; any other is a name there. Ctrl-C cancels the trial."""
    with Client(url) as client:
        if spec.dataset and Path(spec.dataset).is_dir():
            dataset = read_folder(Path(spec.dataset))
            if dataset.skipped:
                print(f"Not uploaded, as they are no images: {some_of(dataset.skipped)}.", file=sys.stderr)
            spec = spec.model_copy(update={"dataset": remote.upload(client, dataset)})
        trial = remote.start(client, spec)
        try:
            with progress_bar(spec.name or f"trial {trial.id}") as show:
                return remote.follow(client, trial, lambda now: show(now.progress, _remark(now)), baseline)
        except KeyboardInterrupt:
            client.request("POST", f"/trials/{trial.id}/cancel")
            return remote.follow(client, trial, baseline=baseline)
        except SemlinkError:
            client.request("POST", f"/trials/{trial.id}/cancel")
            raise


def _remark(trial: Trial) -> str:
    return {"queued": "queued", "waiting": f"waiting: {trial.detail}"}.get(trial.state, "")


def _open(name: str) -> Dataset:
    if Path(name).is_dir():
        return read_folder(Path(name))
    if (data_dir := Settings().data_dir) is None:
        raise InvalidInputError(f"the data set {name} is not a folder")
    return read_named(data_dir, name)
