"""HTTP connections for callers on several threads.

httpcore's pool cannot be shared. It closes a connection that it found idle and then finds readable, as one that the
server has closed. Between those two checks another thread may have sent a request on it, and the answer is what
makes it readable. So each call borrows a whole pool, which no other thread sees until the call has ended.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

import httpx

DROPPED = (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError)
"""The connection ended before the whole answer had come."""
Pool = TypeVar("Pool", httpx.Client, httpx.HTTPTransport)
T = TypeVar("T")


class Connections(Generic[Pool]):
    """As many pools as there have been calls at one time. Each holds one connection to a server."""

    def __init__(self, new_pool: Callable[[], Pool]) -> None:
        self._new_pool: Callable[[], Pool] = new_pool
        self._idle: list[Pool] = []
        self._all: list[Pool] = []

    def call(self, send: Callable[[Pool], T], idempotent: bool) -> T:
        """`send`'s result. If its connection is dropped, an idempotent call is sent once more, on a new one.

        If that fails too, the first error is raised, since the call may be what ended the server.
        """
        with self._borrow() as pool:
            try:
                return send(pool)
            except DROPPED as dropped:
                if not idempotent:
                    raise
                try:
                    return send(pool)
                except httpx.TransportError as error:
                    raise dropped from error

    def close(self) -> None:
        for pool in self._all:
            pool.close()

    @contextmanager
    def _borrow(self) -> Iterator[Pool]:
        try:
            pool = self._idle.pop()  # the last one used is the likeliest to be still connected
        except IndexError:
            self._all.append(pool := self._new_pool())
        try:
            yield pool
        finally:
            self._idle.append(pool)
