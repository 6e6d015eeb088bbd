"""Bulkheads: each plug-in has workers of its own, so one that is slow or hangs holds up no other scheme.

A request starts on one of the service's shared workers. At its first call into a plug-in it gives that place back,
and takes one of the plug-in's. A request that uses several plug-ins takes a place of that combination.
"""

import asyncio
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import partial

import anyio.to_thread
from starlette.types import ASGIApp, Receive, Scope, Send

from semlink.core.cancellation import stop_if_abandoned
from semlink.errors import UnavailableError
from semlink.plugins import calls
from semlink.service.problems import as_problem

POLL_S = 0.25
Plugins = frozenset[str]
"""The titles of the plug-ins that a request has called. They name its bulkhead."""


class Job:
    """One request's work. Its methods may be called from any thread."""

    def __init__(self, release: Callable[["Job"], None]) -> None:
        self.release = partial(release, self)
        self.plugins: Plugins = frozenset()
        self.fault: Exception | None = None
        self.ended = False
        self.timeout = asyncio.timeout(None)
        self.loop = asyncio.get_running_loop()

    def give_up(self, fault: Exception) -> None:
        """Answer with `fault` now. A thread cannot be stopped, so the request's own runs on."""

        def expire() -> None:
            if not self.ended and self.fault is None:
                self.fault = fault
                self.timeout.reschedule(self.loop.time())

        self.loop.call_soon_threadsafe(expire)


_job: ContextVar[Job] = ContextVar("job")


def leave_bulkhead() -> None:
    """Free this request's place among a plug-in's workers, until it next calls a plug-in. Call it on the event loop."""
    _job.get().release()


def job_of(call: calls.Call) -> Job | None:
    """None for a call that no request made, such as a trial's at tx."""
    return call.context.get(_job)


class Bulkheads:
    """The service, and each plug-in, works on `workers` requests at a time."""

    def __init__(self, name: str, workers: int, max_jobs: int) -> None:
        """Once plug-ins have `max_jobs` requests in all, no more may wait for them."""
        self._name, self._workers, self._max_jobs = name, workers, max_jobs
        self._pool: anyio.CapacityLimiter | None = None
        self._changed = threading.Condition()
        self._jobs: set[Job] = set()
        """The requests that have left the shared workers."""
        self._admitted: set[Job] = set()
        self.refusals: dict[Plugins, str] = {}
        """Why each of these bulkheads takes no requests now."""

    def take_pool(self) -> None:
        """Call it from a task on the event loop. With sniffio installed, anyio cannot find its pool from a callback."""
        self._pool = anyio.to_thread.current_default_thread_limiter()
        self._resize_pool()

    def _resize_pool(self) -> None:
        """On the event loop. The plug-ins' requests run in the same thread pool, beyond the shared workers."""
        if self._pool:
            self._pool.total_tokens = self._workers + len(self._jobs)

    def filled_by(self, under_way: Iterable[calls.Call]) -> dict[Plugins, list[calls.Call]]:
        """The bulkheads in which these calls hold every worker, each with its calls."""
        held: dict[Plugins, dict[Job, calls.Call]] = defaultdict(dict)
        for call in under_way:
            if job := job_of(call):
                held[job.plugins][job] = call
        return {plugins: list(by.values()) for plugins, by in held.items() if len(by) >= self._workers}

    def middleware(self, app: ASGIApp) -> ASGIApp:
        return partial(self._serve, app)

    async def _serve(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "POST":
            return await app(scope, receive, send)
        _job.set(job := Job(self._release))
        calls.admit.set(partial(self._admit, job))
        try:
            async with job.timeout:
                await app(scope, receive, send)
        except TimeoutError:
            if job.fault is None:
                raise
            await as_problem(job.fault)(scope, receive, send)
        finally:
            self._end(job)
        return None

    def _admit(self, job: Job, plugin: str) -> None:
        """On the request's thread: wait for a place in the bulkhead of its plug-ins."""
        with self._changed:
            if job.ended or plugin in job.plugins:
                return
            job.plugins |= {plugin}
            self._jobs.add(job)
            self._admitted.discard(job)
            self._changed.notify_all()
            job.loop.call_soon_threadsafe(self._resize_pool)
            if self._is_full(job.plugins) and len(self._jobs) > self._max_jobs:
                raise UnavailableError(f"{self._name} is busy with {plugin}; try again shortly")
            while self._is_full(job.plugins) and not job.ended:
                if refusal := self.refusals.get(job.plugins):
                    raise UnavailableError(refusal)
                self._changed.wait(POLL_S)
                stop_if_abandoned()
            if not job.ended:
                self._admitted.add(job)

    def _is_full(self, plugins: Plugins) -> bool:
        """A request that was given up keeps its place until its call returns.

        One that waits for a place holds none, even if it waits inside a call to another plug-in.
        """
        given_up = {job for call in calls.under_way() if (job := job_of(call)) and job.ended}
        return sum(job.plugins == plugins for job in self._admitted | given_up) >= self._workers

    def _end(self, job: Job) -> None:
        with self._changed:
            job.ended = True
            if job.plugins:
                self._vacate(job)

    def _release(self, job: Job) -> None:
        with self._changed:
            job.plugins = frozenset()
            self._vacate(job)

    def _vacate(self, job: Job) -> None:
        self._jobs.discard(job)
        self._admitted.discard(job)
        self._changed.notify_all()
        self._resize_pool()
