"""Remembering what was computed from a picture or a source, so that a sweep computes it once."""

import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import update_wrapper
from typing import Any, Generic, TypeVar

from semlink.core.arrays import Array

T = TypeVar("T")
_forgetting = ContextVar("forgetting", default=False)


class Remembered(Generic[T]):
    """Decorates a function of an object and hashable values. Its results last as long as that object does.

    The key is every argument, so a function that reads nothing else never gives a stale result.
    """

    def __init__(self, function: Callable[..., T]) -> None:
        self._function = function
        self._results: dict[int, dict[Hashable, T]] = {}
        update_wrapper(self, function)

    def __call__(self, subject: Any, *arguments: Hashable) -> T:
        results = self._results.get(id(subject))
        if results is None:
            self.keep_in(subject, results := {})
        if arguments not in results:
            results[arguments] = self._function(subject, *arguments)
        return results[arguments]

    def keep_in(self, subject: Any, results: dict[Hashable, T]) -> None:
        """Use the caller's table for this object, so that the results can outlive it."""
        self._results[id(subject)] = results
        weakref.finalize(subject, self._results.pop, id(subject), None)


class RecentArrays:
    """Copies of the arrays that were stored last, up to `max_bytes` of them. Threads may share it."""

    def __init__(self, max_bytes: int) -> None:
        self._free_bytes = max_bytes
        self._arrays: OrderedDict[Hashable, Array] = OrderedDict()
        self._lock = threading.Lock()
        self._makers: weakref.WeakValueDictionary[Hashable, threading.Lock] = weakref.WeakValueDictionary()

    def made_once(self, key: Hashable, make: Callable[[], Array]) -> Array:
        """The stored array, or else a new one. A thread waits for another that is making the same."""
        with self._lock:
            maker = self._makers.setdefault(key, threading.Lock())
        with maker:
            if (array := self.get(key)) is None:
                self.store(key, array := make())
            return array

    def store(self, key: Hashable, array: Array) -> None:
        with self._lock:
            if key not in self._arrays:
                self._arrays[key] = array.copy()
                self._free_bytes -= array.nbytes
            self._arrays.move_to_end(key)
            while self._free_bytes < 0:
                self._free_bytes += self._arrays.popitem(last=False)[1].nbytes

    def get(self, key: Hashable) -> Array | None:
        with self._lock:
            array = self._arrays.get(key)
        return None if array is None or _forgetting.get() else array.copy()


@contextmanager
def without_recent_arrays() -> Iterator[None]:
    """For a block whose work is measured, and so must all be done."""
    token = _forgetting.set(True)
    try:
        yield
    finally:
        _forgetting.reset(token)
