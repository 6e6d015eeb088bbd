"""Whether the cores are taken. A graph's threads then spin while they wait for each other, so it should run on one."""

from collections.abc import Iterator
from contextlib import contextmanager

from semlink.core.settings import current_settings

_under_way: set[object] = set()


@contextmanager
def taking_a_core() -> Iterator[None]:
    """For a block, or a decorated function, that keeps one core busy, in this process or in a peer."""
    _under_way.add(work := object())
    try:
        yield
    finally:
        _under_way.discard(work)


def cores_are_taken() -> bool:
    """Whether work is under way for each of several threads, and graphs run on the CPU."""
    if len(_under_way) < 2:
        return False
    settings = current_settings()
    return 1 < settings.threads <= len(_under_way) and settings.onnx_provider == "CPUExecutionProvider"
