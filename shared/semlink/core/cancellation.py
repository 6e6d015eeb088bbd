"""Stopping work that no one waits for any more.

A thread cannot be interrupted, so long loops call `stop_if_abandoned` between their steps.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar

_is_abandoned: ContextVar[Callable[[], bool] | None] = ContextVar("is_abandoned", default=None)


@contextmanager
def abandoned_when(condition: Callable[[], bool]) -> Iterator[None]:
    """The work in this block is abandoned once `condition` holds."""
    token = _is_abandoned.set(condition)
    try:
        yield
    finally:
        _is_abandoned.reset(token)


def is_abandoned() -> bool:
    """Whether the caller has left, or the trial was cancelled."""
    return bool((condition := _is_abandoned.get()) and condition())


def stop_if_abandoned() -> None:
    """Raise CancelledError if the work is abandoned."""
    if is_abandoned():
        raise CancelledError
