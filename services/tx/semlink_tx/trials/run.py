"""One trial on the live link. It waits out a peer that is down or busy, and a full disk."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from typing import TypeVar

from semlink.errors import PeerError, UnavailableError
from semlink.link.sender import Route, Setup
from semlink.media.source import Source
from semlink.pipeline.transmitter import transmit_batch
from semlink.service.logs import request_id
from semlink.trials.plan import make_plan
from semlink.trials.provenance import Provenance
from semlink.trials.results import Progress
from semlink.trials.runner import advance, threads
from semlink.wire.frames import Assembled, Assembly, Propagation, Reception
from semlink.wire.reply import Reply
from semlink_tx.metrics import LinkMetrics
from semlink_tx.trials.shelf import Shelf
from semlink_tx.trials.store import Store

BLOCKS_IN_FLIGHT = 3
"""Enough to keep tx, the channel and rx all busy, and to leave one of rx's workers for /transmit."""
RETRY_S = 1
POLL_S = 0.25
SAVE_S = 0.5
T = TypeVar("T")


class Run:
    def __init__(
        self, trial_id: str, store: Store, route: Route, metrics: LinkMetrics, stopping: threading.Event
    ) -> None:
        self.id = trial_id
        self._store, self._route, self._metrics, self._stopping = store, route, metrics, stopping
        self._causes: dict[int, str] = {}
        self._polled, self._ended = 0.0, False

    @property
    def cause(self) -> str | None:
        """What it is waiting for, if anything."""
        return next(iter(self._causes.copy().values()), None)

    def finish(self, shelf: Shelf) -> None:
        """Go on from the last save. Raises CancelledError if the trial is cancelled or tx is stopping."""
        trial, layout, tally = self._patiently(lambda: self._store.load(self.id))
        self._patiently(lambda: self._store.mark(self.id, "running"))
        dataset = shelf.open(trial.spec.dataset)
        plan = make_plan(trial.spec, dataset)
        trial.provenance.require_same(Provenance.of(plan, dataset))
        saved = 0.0
        with closing(self), threads(plan, BLOCKS_IN_FLIGHT, self._transmit) as workers:
            for _ in advance(plan, tally, workers):
                if all(tally.finished) or time.monotonic() > saved + SAVE_S:
                    self._patiently(lambda: self._store.save(self.id, tally, Progress.of(layout, tally)))
                    saved = time.monotonic()

    def fail(self, cause: str) -> None:
        while not self._stopping.is_set():
            try:
                return self._store.mark(self.id, "failed", cause)
            except UnavailableError as error:
                self._causes[threading.get_ident()] = f"{cause}; {error}"
                self._stopping.wait(RETRY_S)
        return None

    def close(self) -> None:
        """Any block still on its way gives up at its next call."""
        self._ended = True

    def _transmit(self, setup: Setup, sources: list[Source], items: list[int]) -> list[Reply]:
        request_id.set(f"trial-{self.id}")
        replies = transmit_batch(setup, sources, items, self)
        self._metrics.record(replies)
        return replies

    def propagate(self, request: Propagation) -> Reception:
        """The peers keep no state, so a call made again gives the same answer."""
        return self._patiently(lambda: self._route.propagate(request))

    def assemble(self, assembly: Assembly) -> Assembled:
        return self._patiently(lambda: self._route.assemble(assembly))

    def _patiently(self, action: Callable[[], T]) -> T:
        """Do it again until it succeeds. The cause of the wait shows from the first failure until then."""
        thread = threading.get_ident()
        try:
            while self._wanted():
                try:
                    return action()
                except (PeerError, UnavailableError) as error:
                    self._causes[thread] = str(error)
                    self._stopping.wait(RETRY_S)
        finally:
            self._causes.pop(thread, None)
        raise CancelledError

    def _wanted(self) -> bool:
        if time.monotonic() > self._polled + POLL_S:
            self._polled = time.monotonic()
            with suppress(UnavailableError):
                if self.id not in self._store.active():
                    self._ended = True
        return not (self._ended or self._stopping.is_set())
