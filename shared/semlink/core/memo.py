"""Remembering what was computed from a picture or a source, so that a sweep computes it once."""

import weakref
from collections.abc import Callable, Hashable
from functools import update_wrapper
from typing import Any, Generic, TypeVar

T = TypeVar("T")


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
