"""Finds the plug-in calls that hang. A thread cannot be stopped, so only a new process is rid of them.

A call hangs once it has run for SEMLINK_MAX_WAIT_S. It also does once it has blocked others for
SEMLINK_PEER_TIMEOUT_S after its caller left: as one of those that hold all its plug-in's workers, or in a trial at tx,
where trials run one at a time.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager

from semlink.core.cancellation import is_abandoned
from semlink.core.settings import Settings
from semlink.errors import PluginError, UnavailableError
from semlink.plugins.calls import Call, under_way
from semlink.service.bulkheads import POLL_S, Bulkheads, job_of

log = logging.getLogger("semlink")


class Watchdog:
    def __init__(self, name: str, settings: Settings, bulkheads: Bulkheads) -> None:
        self._name, self._bulkheads = name, bulkheads
        self._max_call_s, self._patience_s = settings.max_wait_s, settings.peer_timeout_s
        self._abandoned_at: dict[Call, float] = {}
        self._restart: str | None = None
        """Why the process must start again, once it must."""
        self.on_hang: list[Callable[[str], None]] = []
        """Each is given the cause, in the context of the call that hangs, again and again while it does."""

    @contextmanager
    def running(self) -> Iterator[None]:
        def watch() -> None:
            while not stopping.wait(POLL_S):
                self._inspect()

        stopping, thread = threading.Event(), threading.Thread(target=watch, name="watchdog", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopping.set()
            thread.join()

    def check_ready(self) -> list[str]:
        """A sentence for each plug-in whose workers are all stalled. Raises if the service is about to restart."""
        if self._restart:
            raise UnavailableError(self._restart)
        overdue = time.monotonic() - self._patience_s
        stalled = [call for call in under_way() if call.began < overdue or call in self._abandoned_at]
        return sorted(map(self._blockage, self._bulkheads.filled_by(stalled).values()))

    def _inspect(self) -> None:
        now, calls = time.monotonic(), under_way()
        self._abandoned_at = {
            call: self._abandoned_at.get(call, now) for call in calls if call.context.run(is_abandoned)
        }
        self._bulkheads.refusals = {
            plugins: self._restart or f"{self._blockage(held)}; try again shortly"
            for plugins, held in self._bulkheads.filled_by(
                calls if self._restart else self._abandoned_at
            ).items()
        }
        for call in self._abandoned_at:
            if job := job_of(call):
                job.give_up(CancelledError())  # which frees its room in the queue
        if hung := self._hung(calls, now):
            self._give_up(hung, calls)

    def _hung(self, calls: set[Call], now: float) -> list[Call]:
        unwanted = [call for call, since in self._abandoned_at.items() if now > since + self._patience_s]
        return [
            *(call for call in calls if now > call.began + self._max_call_s),
            *(call for call in unwanted if job_of(call) is None),
            *(call for held in self._bulkheads.filled_by(unwanted).values() for call in held),
        ]

    def _give_up(self, hung: list[Call], calls: set[Call]) -> None:
        """The same plug-ins' other calls are given up too, or the restart would wait for them."""
        if self._restart is None:
            self._restart = f"{self._name} is starting again, because {self._delay(hung[0])}"
            log.error("%s", self._restart)
        for call in hung:
            cause = (
                f"{self._delay(call)} at {self._name}; SEMLINK_MAX_WAIT_S allows it {self._max_call_s:g} s"
            )
            if job := job_of(call):
                job.give_up(PluginError(cause))
            for react in self.on_hang:
                call.context.run(react, cause)
        plugins = {call.plugin for call in hung}
        for call in calls:
            if call.plugin in plugins and (job := job_of(call)):
                job.give_up(UnavailableError(self._restart))

    def _blockage(self, held: list[Call]) -> str:
        newest = max(held, key=lambda call: call.began)
        return f"{self._delay(newest)} on all its {len(held)} workers at {self._name}"

    @staticmethod
    def _delay(call: Call) -> str:
        return f"{call.plugin} has been in {call.action} for {time.monotonic() - call.began:.0f} s"
