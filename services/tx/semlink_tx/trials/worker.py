"""Takes trials in, and runs them one at a time, oldest first, on a thread of its own."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress

from semlink.core.settings import Settings, settings_scope
from semlink.errors import SemlinkError, UnavailableError
from semlink.session.route import Route
from semlink.trials.plan import kind_of_dataset, make_plan
from semlink.trials.record import FINAL_STATES, Trial, TrialSummary
from semlink.trials.results import summarise
from semlink.trials.spec import TrialSpec
from semlink_tx.metrics import LinkMetrics
from semlink_tx.trials.claims import Claims
from semlink_tx.trials.datasets import DatasetStore
from semlink_tx.trials.run import Run
from semlink_tx.trials.store import Store

IDLE_S = 1
STOP_S = 2
log = logging.getLogger("semlink")


class Worker:
    """It runs the trials that it took in, and any that a stopped stack left behind."""

    def __init__(
        self, settings: Settings, route: Route, count_receivers: Callable[[], int] = lambda: 1
    ) -> None:
        self._settings, self._count_receivers = settings, count_receivers
        self.store = Store(settings.state_dir)
        self.datasets = DatasetStore(settings.state_dir / "datasets", settings.data_dir)
        self._route, self._claims = route, Claims(settings.state_dir)
        self._claiming = threading.Lock()
        self._wake, self._stopping = threading.Event(), threading.Event()
        self._run: Run | None = None

    @contextmanager
    def running(self, metrics: LinkMetrics) -> Iterator[None]:
        """Stopping loses only the blocks on their way, which the next start sends again."""
        work = settings_scope(self._settings)(self._work)
        thread = threading.Thread(target=work, args=(metrics,), name="trials", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            self._wake.set()
            thread.join(STOP_S)

    def submit(self, spec: TrialSpec) -> str:
        dataset = self.datasets.open(spec.dataset, kind_of_dataset(spec))
        plan = make_plan(spec, dataset)
        trial = TrialSummary.of(plan, dataset)
        with self._claiming:
            self._claims.take(trial.id)
            self.store.add(trial, plan.outline)
        self._wake.set()
        return trial.id

    def resume(self, trial_id: str) -> None:
        with self._claiming:
            self.store.requeue(trial_id)
            self._claims.take(trial_id)
        self._wake.set()

    def report(self, trial_id: str, baseline: str | None = None) -> Trial:
        trial, outline, tally = self.store.load(trial_id)
        return Trial(**vars(self.as_now(trial)), results=summarise(outline, tally, baseline))

    def as_now(self, trial: TrialSummary) -> TrialSummary:
        """Waiting is not stored, since what a trial waits for may be the disk."""
        run = self._run
        if not run or run.id != trial.id or trial.state in FINAL_STATES:
            return trial
        if run.progress:
            live, stored = run.progress.now, trial.progress
            pending = min(max(live.done + live.pending - stored.done, 0), stored.total - stored.done)
            trial = trial.model_copy(update={"progress": stored.model_copy(update={"pending": pending})})
        return (
            trial.model_copy(update={"state": "waiting", "detail": cause}) if (cause := run.cause) else trial
        )

    def _work(self, metrics: LinkMetrics) -> None:
        while not self._stopping.is_set():
            self._wake.clear()
            if trial_id := self._claim_next():
                self._run = Run(trial_id, self.store, self._route, metrics, self._settings, self._stopping)
                self._finish(self._run)
                self._run = None
                self.store.tidy(trial_id)
            else:
                self._wake.wait(IDLE_S)

    def _claim_next(self) -> str | None:
        with self._claiming, suppress(UnavailableError):
            active = self.store.active()
            self._claims.keep_only(set(active))
            return next(filter(self._claims.take, active), None)
        return None

    def _finish(self, run: Run) -> None:
        try:
            return run.finish(self.datasets, self._count_receivers)
        except CancelledError:
            return None
        except SemlinkError as error:
            cause = str(error)
        except MemoryError:
            cause = "tx ran out of memory"
        except Exception:
            log.exception("a trial failed", extra={"trial": run.id})
            cause = "tx failed; its log has the cause"
        return run.fail(cause)
