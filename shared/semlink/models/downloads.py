"""Downloads on first use. Each runs once, on a thread of its own, so it outlasts the request that began it."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from semlink.core.cancellation import stop_if_abandoned
from semlink.core.settings import with_current_settings
from semlink.errors import DownloadingError

POLL_S = 0.25
LOG_EVERY_S = 10
FAILURE_LASTS_S = 5
"""A service reports a failure for this long before it tries again, so that all who wait for the file hear of it."""
log = logging.getLogger("semlink")
_serving = threading.Event()


@contextmanager
def serving() -> Iterator[None]:
    """Within this, a caller that needs a running download gets DownloadingError, so that no worker waits for it."""
    _serving.set()
    try:
        yield
    finally:
        _serving.clear()


class Progress:
    """Of one file. It shows as a bar in a terminal or a notebook, and elsewhere in the log."""

    def __init__(self, name: str) -> None:
        self._name, self._received, self._total = name, 0.0, 0.0
        self._logged_at: float | None = None

    def __str__(self) -> str:
        amount = f": {self._received / 1e6:,.0f} of {self._total / 1e6:,.0f} MB" if self._total else ""
        return f"downloading the model {self._name}{amount}"

    def bar_class(self) -> Any:
        """For the hub's client, which may draw one bar for the network and one for the disk."""
        from huggingface_hub.utils import tqdm

        name, note = self._name, self._note

        class Bar(tqdm):
            def __init__(self, **options: Any) -> None:
                options["desc"] = f"{name} {options.get('desc', '')}"
                super().__init__(**options | ({"disable": True} if _serving.is_set() else {}))
                self.received = self.n  # a hidden bar does not count
                note(self.received, self.total, self.disable)

            def update(self, n: float | None = 1) -> Any:
                self.received += n or 0
                note(self.received, self.total, self.disable)
                return super().update(n)

        return Bar

    def _note(self, received: float, total: float | None, logged: bool) -> None:
        self._received, self._total = max(received, self._received), max(total or 0, self._total)
        if logged and (self._logged_at is None or time.monotonic() > self._logged_at + LOG_EVERY_S):
            log.log(logging.WARNING if self._logged_at is None else logging.INFO, "%s", self)
            self._logged_at = time.monotonic()


class Download:
    def __init__(self, name: str, work: Callable[[Progress], Path]) -> None:
        self._progress, self._outcome = Progress(name), Future[Path]()
        self._reported_at = math.inf
        threading.Thread(target=with_current_settings(self._run), args=(work,), daemon=True).start()

    def _run(self, work: Callable[[Progress], Path]) -> None:
        try:
            self._outcome.set_result(work(self._progress))
        except Exception as error:
            self._outcome.set_exception(error)

    @property
    def is_running(self) -> bool:
        return not self._outcome.done()

    @property
    def may_restart(self) -> bool:
        """Whether it has ended, and in a service has reported its failure for FAILURE_LASTS_S."""
        if self.is_running:
            return False
        return not _serving.is_set() or time.monotonic() > self._reported_at + FAILURE_LASTS_S

    def result(self) -> Path:
        while wait([self._outcome], POLL_S).not_done:
            stop_if_abandoned()
            if _serving.is_set():
                raise DownloadingError(str(self._progress))
        self._reported_at = min(self._reported_at, time.monotonic())
        return self._outcome.result()
