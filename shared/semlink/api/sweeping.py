"""A sweep from start to end: in this process, on a Dask cluster, or on a stack."""

import gc
import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from semlink.api import remote
from semlink.client import Client
from semlink.core.reply import Reply
from semlink.core.settings import current_settings
from semlink.errors import InvalidInputError, SemlinkError
from semlink.metrics.base import Metric
from semlink.models.sweep_graphs import SweepGraphs
from semlink.session.ends import open_end
from semlink.session.setup import Setup
from semlink.session.shared_work import SharedWork
from semlink.sources.datasets import Dataset, is_dataset, read_folder, read_named
from semlink.sources.source import Source
from semlink.trials.blocks import Encodings, transmit_here
from semlink.trials.cluster import cluster
from semlink.trials.interrupts import uninterrupted
from semlink.trials.item_store import ItemStore
from semlink.trials.items import Items, LocalItems
from semlink.trials.plan import Point, TrialPlan, kind_of_dataset, make_plan, skipped_note
from semlink.trials.progress import LiveProgress, progress_bar
from semlink.trials.record import State, Trial, TrialSummary
from semlink.trials.results import Progress, summarise
from semlink.trials.runner import run_plan, threads
from semlink.trials.spec import TrialSpec
from semlink.trials.tally import Tally

MAX_THREADS = 4
"""More gain nothing, as they wait for the interpreter's lock."""
SHORT_PAYLOAD_BITS = 1024
"""Up to this, a frame's kernels take microseconds, and a second thread loses more to that lock than it gains."""
SMALL_SOURCES_A_BLOCK = 32
"""A block holds so many only if they are of 64×64 pixels or fewer."""
LONG_TRIAL_FRAMES = 1000
log = logging.getLogger("semlink")


def _is_best_on_one_thread(point: Point, plan: TrialPlan) -> bool:
    """Whether it sends a short payload by a built-in scheme, or small sources by one that uses the cores itself."""
    link = point.setup.link
    if point.uses_dataset:
        metrics = Metric.registry.all()
        is_cheap = not (link.task or any(metrics[name].opt_in for name in point.setup.metrics))
        return (
            is_cheap
            and plan.block_items >= SMALL_SOURCES_A_BLOCK
            and open_end(link, "tx").scheme.spreads_batches
        )
    return not link.fingerprints and (point.payload_bits or 0) <= SHORT_PAYLOAD_BITS


@contextmanager
def _earlier_objects_frozen(plan: TrialPlan) -> Iterator[None]:
    """Full garbage collections would go through all the libraries' objects, for a tenth of a quick trial's time."""
    if plan.outline.frames < LONG_TRIAL_FRAMES or gc.get_freeze_count():  # the caller's own freeze stays
        yield
        return
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def run_locally(
    plan: TrialPlan,
    tally: Tally,
    title: str,
    scheduler: str | None = None,
    kept: Encodings | None = None,
    progress: bool = True,
    store: ItemStore | None = None,
) -> None:
    """Fill `tally` and `store` from this process, on its own threads or a cluster's workers."""
    is_serial = all(_is_best_on_one_thread(point, plan) for point in plan.points)
    count = 1 if is_serial else min(current_settings().threads, MAX_THREADS)
    busy = min(count, math.ceil(plan.outline.frames / plan.block_items))
    transmit = SweepGraphs(current_settings().threads // busy).in_use()(transmit_here)
    live = LiveProgress(plan.outline, tally)

    def send(setup: Setup, sources: list[Source], items: list[int], shared: SharedWork) -> list[Reply]:
        replies = transmit(setup, sources, items, shared)
        live.sent(items)
        show(live.now)
        return replies

    def after_block() -> None:
        live.folded()
        show(live.now)

    with (
        cluster(scheduler) if scheduler else threads(plan, count, send, kept) as workers,
        progress_bar(title, live.now, progress) as show,
        _earlier_objects_frozen(plan),
    ):
        run_plan(plan, tally, workers, after_block, store)


@dataclass
class Sweep:
    """A failure after the first points gives a failed trial that has them."""

    spec: TrialSpec
    url: str | None = None
    scheduler: str | None = None
    baseline: str | None = None
    progress: bool = True
    on_start: Callable[[TrialSummary], None] = lambda _: None
    interrupted: Trial | None = field(default=None, init=False)
    """The cancelled trial with the points so far, once Ctrl-C has ended `run` with KeyboardInterrupt."""
    items: Items = field(init=False)
    """The trial's transmissions, once it has begun."""

    def run(self) -> Trial:
        if self.url and self.scheduler:
            raise InvalidInputError("give a stack's url or a cluster's scheduler, not both")
        return self._on_stack(self.url) if self.url else self._here()

    def _here(self) -> Trial:
        dataset = open_dataset(self.spec.dataset, kind_of_dataset(self.spec)) if self.spec.dataset else None
        plan = make_plan(self.spec, dataset)
        trial, tally = TrialSummary.of(plan, dataset), plan.outline.empty_tally()
        summarise(plan.outline, tally, self.baseline)  # a wrong baseline is found before the work
        self.items = LocalItems(store := ItemStore.temporary())
        self.on_start(trial)

        def ended(state: State, detail: str | None = None) -> Trial:
            now = {"state": state, "detail": detail, "progress": Progress.of(plan.outline, tally)}
            return Trial(**vars(trial) | now, results=summarise(plan.outline, tally, self.baseline))

        try:
            run_locally(
                plan, tally, self.spec.name or "sweep", self.scheduler, progress=self.progress, store=store
            )
            return ended("done")
        except KeyboardInterrupt:
            with uninterrupted():
                self.interrupted = ended("cancelled")
            raise
        except Exception as error:
            if not tally.metrics:
                raise
            if not isinstance(error, SemlinkError):
                log.exception("the sweep failed")
            return ended("failed", str(error) or type(error).__name__)

    def _on_stack(self, url: str) -> Trial:
        """A data set that is a folder here is uploaded; any other is a name there."""
        spec, notes = self.spec, list[str]()
        self.items = remote.RemoteItems(url)
        with Client(url) as client:
            if spec.dataset and is_dataset(Path(spec.dataset)):
                dataset = read_folder(folder := Path(spec.dataset), kind=_kind_on_stack(spec))
                notes = skipped_note(dataset)
                spec = spec.model_copy(
                    update={"dataset": remote.upload(client, dataset, folder.resolve().name)}
                )
            return self._follow(client, remote.start(client, spec), notes)

    def _follow(self, client: Client, started: Trial, notes: list[str]) -> Trial:
        latest, cancel = started, f"/trials/{started.id}/cancel"

        def as_asked(trial: Trial, **changes: str) -> Trial:
            spec = trial.spec.model_copy(update={"dataset": self.spec.dataset})
            results = trial.results.model_copy(update={"notes": trial.results.notes + notes})
            return trial.model_copy(update={"spec": spec, "results": results, **changes})

        try:
            self.on_start(started)
            with progress_bar(started.name or f"trial {started.id}", started.progress, self.progress) as show:
                for latest in remote.watch(client, started, self.baseline):
                    show(latest.progress, _remark(latest))
            return as_asked(latest)
        except KeyboardInterrupt:
            # Kept at once, in case a second Ctrl-C ends the wait for tx.
            self.interrupted = as_asked(latest, state="cancelled")
            try:
                client.request("POST", cancel)
                self.interrupted = as_asked(remote.follow(client, latest, self.baseline))
            except SemlinkError as error:
                self.interrupted.detail = str(error)
            raise
        except SemlinkError as error:
            with suppress(SemlinkError):
                client.request("POST", cancel)
            if not latest.progress.done:
                raise
            return as_asked(latest, state="failed", detail=str(error))


def _remark(trial: Trial) -> str:
    return {"queued": "queued", "waiting": f"waiting: {trial.detail}"}.get(trial.state, "")


def _kind_on_stack(spec: TrialSpec) -> str | None:
    """The stack may have schemes and fields that this process lacks, and is the one to judge them."""
    with suppress(InvalidInputError):
        return kind_of_dataset(spec)
    return None


def open_dataset(name: str, kind: str | None) -> Dataset:
    if is_dataset(Path(name)):
        return read_folder(Path(name), kind=kind)
    if (data_dir := current_settings().data_dir) is None:
        raise InvalidInputError(f"the data set {name} is not a folder, and SEMLINK_DATA_DIR is not set")
    return read_named(data_dir, name, kind)
