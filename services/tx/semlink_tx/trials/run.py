"""One trial at tx. It waits a while for a peer that is down or busy, or for a full disk, and then fails."""

import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import urlsplit

from semlink.core.cancellation import abandoned_when, stop_if_abandoned
from semlink.core.decoded import Decoded
from semlink.core.reply import Reply
from semlink.core.settings import Settings
from semlink.errors import DownloadingError, PeerError, SemlinkError, UnavailableError
from semlink.service.logs import TRIAL_PREFIX, request_id
from semlink.service.problems import PeerDownError, PeerStoppedError
from semlink.service.replicas import resolves
from semlink.session.messages import (
    Assembly,
    Outcome,
    Propagation,
    SoundingOutcome,
    SoundingRequest,
)
from semlink.session.route import Route
from semlink.session.setup import Setup
from semlink.session.shared_work import SharedWork
from semlink.session.transmission import transmit_batch
from semlink.sources.source import Source
from semlink.trials.cluster import cluster
from semlink.trials.plan import TrialPlan, kind_of_dataset, make_plan
from semlink.trials.progress import LiveProgress
from semlink.trials.results import Progress
from semlink.trials.runner import Workers, run_plan, threads
from semlink_tx.metrics import LinkMetrics, summarise
from semlink_tx.trials.datasets import DatasetStore
from semlink_tx.trials.store import Store

BLOCKS_BEFORE_RX = 2
"""One block at tx and one at the channel, beside one at each replica of rx, keep them all busy."""
MAX_BLOCKS_IN_FLIGHT = 12
MAX_STOPS = 5
"""A peer that stops this often on one call is being stopped by that call."""
WORKER_TIMEOUT_S = 3
"""A cluster that has no worker for this long shows as the cause of a wait."""
LOOKUP_TIMEOUT_S = 1
RETRY_S = 1
POLL_S = 0.25
SAVE_S = 0.5
T = TypeVar("T")


@dataclass
class Wait:
    """The failures, one after another, of one step."""

    cause: str = ""
    stops: int = 0
    began: float | None = None
    """When the first fault came. A model's download is not a fault, and has no time limit."""


class Run:
    def __init__(
        self,
        trial_id: str,
        store: Store,
        route: Route,
        metrics: LinkMetrics,
        settings: Settings,
        stopping: threading.Event,
    ) -> None:
        self.id = trial_id
        self._store, self._route, self._metrics = store, route, metrics
        self._settings, self._stopping = settings, stopping
        self._waits: dict[int, Wait] = {}
        """By thread."""
        self._polled, self._ended = 0.0, False
        self.progress: LiveProgress | None = None

    @property
    def cause(self) -> str | None:
        """What it is waiting for, if anything."""
        return next((wait.cause for wait in self._waits.copy().values()), None)

    def finish(self, datasets: DatasetStore, count_receivers: Callable[[], int]) -> None:
        """Go on from the last save. Raises CancelledError if the trial is cancelled or tx is stopping."""
        request_id.set(TRIAL_PREFIX + self.id)  # by which the watchdog fails a trial that hangs in planning
        with closing(self), abandoned_when(self._is_abandoned):
            trial, outline, tally = self._retrying(lambda: self._store.load(self.id))
            self._retrying(lambda: self._store.mark(self.id, "running"))
            dataset = datasets.open(trial.spec.dataset, kind_of_dataset(trial.spec))
            plan = make_plan(trial.spec, dataset)
            trial.provenance.require_same(plan, dataset)

            items, saved = self._store.items(self.id, self._settings.max_kept_bytes), 0.0

            def save() -> None:
                nonlocal saved
                if self.progress:
                    self.progress.folded()
                if all(tally.finished) or time.monotonic() > saved + SAVE_S:
                    self._retrying(lambda: self._store.save(self.id, tally, Progress.of(outline, tally)))
                    saved = time.monotonic()

            def go_on() -> None:
                """Each save ends this thread's wait, so a cluster that comes back has its whole time again."""
                self.progress = LiveProgress(outline, tally)
                with self._workers(plan, count_receivers) as workers:
                    try:
                        run_plan(plan, tally, workers, save, items)
                    except Exception:
                        with suppress(UnavailableError):  # a trial that fails keeps what it had
                            self._store.save(self.id, tally, Progress.of(outline, tally))
                        raise

            self._retrying(go_on)

    def fail(self, cause: str) -> None:
        while not self._stopping.is_set():
            try:
                return self._store.mark(self.id, "failed", cause)
            except UnavailableError as error:
                self._waits[threading.get_ident()] = Wait(f"{cause}; {error}")
                self._stopping.wait(RETRY_S)
        return None

    def close(self) -> None:
        """Abandon any block that is still on its way."""
        self._ended = True

    def _workers(
        self, plan: TrialPlan, count_receivers: Callable[[], int]
    ) -> AbstractContextManager[Workers]:
        if scheduler := _scheduler(self._settings):
            return cluster(scheduler, WORKER_TIMEOUT_S, summarise, self._metrics.add)
        count = min(BLOCKS_BEFORE_RX + max(1, count_receivers()), MAX_BLOCKS_IN_FLIGHT)
        return threads(plan, count, self._transmit)

    def _transmit(
        self, setup: Setup, sources: list[Source], items: list[int], shared: SharedWork
    ) -> list[Reply]:
        request_id.set(TRIAL_PREFIX + self.id)
        with abandoned_when(self._is_abandoned):
            replies = transmit_batch(setup, sources, items, self, shared=shared)
        self._metrics.record(replies)
        if self.progress:
            self.progress.sent(items)
        return replies

    def sound(self, request: SoundingRequest) -> SoundingOutcome:
        """The peers keep no state, so a call made again gives the same answer."""
        return self._retrying(lambda: self._route.sound(request))

    def propagate(self, request: Propagation) -> list[Outcome]:
        return self._retrying(lambda: self._route.propagate(request))

    def assemble(self, assembly: Assembly) -> list[Decoded]:
        return self._retrying(lambda: self._route.assemble(assembly))

    def _retrying(self, step: Callable[[], T]) -> T:
        """Take the step again until it succeeds. The cause of the wait shows from the first failure until then."""
        try:
            while True:
                stop_if_abandoned()
                try:
                    return step()
                except (PeerDownError, UnavailableError) as error:
                    self._wait_after(error)
        finally:
            self._waits.pop(threading.get_ident(), None)

    def _wait_after(self, error: SemlinkError) -> None:
        wait = self._waits.setdefault(threading.get_ident(), Wait(str(error)))
        wait.cause = str(error)
        wait.stops += isinstance(error, PeerStoppedError)
        if wait.stops == MAX_STOPS:
            raise PeerError(f"{error}, {MAX_STOPS} times on the same frame; does it lack memory?") from error
        if wait.began is None and not isinstance(error, DownloadingError):
            wait.began = time.monotonic()
        if wait.began is not None and time.monotonic() > wait.began + (limit := self._settings.max_wait_s):
            raise SemlinkError(
                f"{error}, and the trial waited {limit:g} s; mend that, and resume it"
            ) from error
        self._stopping.wait(RETRY_S)

    def _is_abandoned(self) -> bool:
        if time.monotonic() > self._polled + POLL_S:
            self._polled = time.monotonic()
            with suppress(UnavailableError):
                if self.id not in self._store.active():
                    self._ended = True
        return self._ended or self._stopping.is_set()


def _scheduler(settings: Settings) -> str | None:
    """The Dask scheduler to run on now, if any. A Compose profile can add a host, but cannot change a setting."""
    optional = settings.scheduler_if_present
    if not settings.scheduler and optional:
        host = urlsplit("//" + optional.rpartition("//")[2]).hostname
        return optional if host and resolves(host, LOOKUP_TIMEOUT_S) else None
    return settings.scheduler
