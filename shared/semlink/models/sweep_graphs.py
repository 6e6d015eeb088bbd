"""A local sweep's own sessions of the graphs that it runs on every picture.

A graph's usual session is made for latency, on every core. In a sweep the other cores are busy, so its threads would
spin while they wait for each other. A bundle's also gives its working memory back after each run, and faulting those
pages in again takes a third of the next.
"""

from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, TypeVar

MAX_GRAPHS = 4
"""Each keeps its working memory until the sweep ends. Any further graph runs in its usual session."""
LEAST_RUNS_A_THREAD = 4
T = TypeVar("T")


@dataclass(frozen=True)
class SweepGraphs:
    threads: int
    """For each graph."""
    opened: dict[Hashable, Any] = field(default_factory=dict)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """For a block, or a decorated function."""
        token = _in_use.set(self)
        try:
            yield
        finally:
            _in_use.reset(token)


_in_use: ContextVar[SweepGraphs | None] = ContextVar("sweep_graphs", default=None)


def spread_over_cores(run: Callable[[range], list[T]], count: int) -> list[T]:
    """`run(range(count))`, in as many parts at once as the running sweep has threads for a graph."""
    graphs = _in_use.get()
    if (parts := min(graphs.threads, count // LEAST_RUNS_A_THREAD) if graphs else 1) < 2:
        return run(range(count))
    first, *others = (range(count * part // parts, count * (part + 1) // parts) for part in range(parts))
    with ThreadPoolExecutor(len(others), "graph") as pool:
        later = pool.map(run, others)
        return [*run(first), *chain.from_iterable(later)]


def sweeps_own(key: Hashable, open_on: Callable[[int], T]) -> T | None:
    """The running sweep's session of a graph, if it may have one. `open_on` opens it on a number of threads."""
    if (graphs := _in_use.get()) is None:
        return None
    if key not in graphs.opened and len(graphs.opened) < MAX_GRAPHS:
        graphs.opened.setdefault(key, open_on(graphs.threads))
    return graphs.opened.get(key)
