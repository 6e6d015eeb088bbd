"""The addresses that a peer's name resolves to, and which of them takes the next call."""

import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

LOOKUP_EVERY_S = 1
LOOKUP_TIMEOUT_S = 3
QUICK_LOOKUP_S = 0.05
"""How long a call waits for a fresh list when it has an older one."""


def resolve(host: str) -> list[str]:
    """Every address of the host; none if the name is unknown."""
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


def resolves(host: str, timeout_s: float) -> bool:
    """Whether the name is known, by an answer that comes within `timeout_s`."""
    found: list[str] = []
    lookup = threading.Thread(target=lambda: found.extend(resolve(host)), name="look-up", daemon=True)
    lookup.start()
    lookup.join(timeout_s)
    return bool(found)


class Replicas:
    """A replica that has failed is the last choice until `is_alive` says that it is back.

    Look-ups run on threads of their own, since a resolver that has lost its network can take half a minute.
    """

    def __init__(self, host: str, is_alive: Callable[[str], bool]) -> None:
        self._host, self._is_alive = host, is_alive
        self._changing = threading.Lock()
        self._addresses: list[str] = []
        """The one that was chosen longest ago comes first."""
        self._failed: set[str] = set()
        self._calls: Counter[str] = Counter()
        self._lookup_began = float("-inf")
        self._looked_up = threading.Event()
        self._looked_up.set()

    def count(self) -> int:
        """How many are thought to work."""
        self._refresh()
        with self._changing:
            return len(set(self._addresses) - self._failed)

    @contextmanager
    def choose(self, tried: Collection[str]) -> Iterator[str | None]:
        """The untried address with the fewest calls under way, or None. The call lasts as long as the block."""
        self._refresh()
        with self._changing:
            untried = (address for address in self._addresses if address not in tried)
            chosen = min(untried, key=lambda a: (a in self._failed, self._calls[a]), default=None)
            if chosen:
                self._addresses.remove(chosen)
                self._addresses.append(chosen)
                self._calls[chosen] += 1
        try:
            yield chosen
        finally:
            with self._changing:
                self._calls -= Counter([chosen] if chosen else [])

    def note(self, address: str, answered: bool) -> None:
        with self._changing:
            (self._failed.discard if answered else self._failed.add)(address)

    def _refresh(self) -> None:
        with self._changing:
            if self._looked_up.is_set() and time.monotonic() > self._lookup_began + LOOKUP_EVERY_S:
                self._lookup_began = time.monotonic()
                self._looked_up.clear()
                threading.Thread(target=self._look_up, name="look-up", daemon=True).start()
            wait_s = QUICK_LOOKUP_S if set(self._addresses) - self._failed else LOOKUP_TIMEOUT_S
            until = self._lookup_began + wait_s
        self._looked_up.wait(max(0, until - time.monotonic()))

    def _look_up(self) -> None:
        found = resolve(self._host)
        with self._changing:
            kept = [address for address in self._addresses if address in found]
            self._addresses = [address for address in found if address not in kept] + kept
            self._failed &= set(found)
            failed = list(self._failed)
            self._looked_up.set()
        for address in failed:
            if self._is_alive(address):
                self.note(address, answered=True)
