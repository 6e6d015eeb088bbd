"""What the points of a sweep have in common, so that it is done once for all of them."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from semlink.session.setup import Setup

T = TypeVar("T")


class SharedWork:
    """For the setups of one `sharing_key`. It keeps what it is given, so it should last for one batch of items."""

    def __init__(self) -> None:
        self._done: dict[Hashable, Any] = {}

    def once(self, key: Hashable, work: Callable[[], T]) -> T:
        if key not in self._done:
            self._done[key] = work()
        return self._done[key]


def sharing_key(setup: Setup) -> Hashable:
    """Setups that agree on this have the same soundings or, where there are none, send the same waveform."""
    shared = setup.link if setup.link.csi == "none" else (setup.channel, setup.link.radio)
    return shared, setup.seed, setup.clock
