"""A trial's progress within its blocks, and its bar on standard error."""

import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

from semlink.escapes import escape_controls
from semlink.trials.results import Outline, Progress
from semlink.trials.tally import Tally

BAR_FORMAT = "{desc} {percentage:3.0f}% |{bar}| {n:,}/{total:,} [{elapsed}<{remaining}{postfix}]"


class LiveProgress:
    """Also counts what has been sent of the blocks on their way, as a block of many points holds thousands of frames.

    Any thread may call `sent`, and read `now`.
    """

    def __init__(self, outline: Outline, tally: Tally) -> None:
        self._outline, self._tally, self._lock = outline, tally, threading.Lock()
        self._by_first_item = Counter[int]()
        self.folded()

    def sent(self, items: list[int]) -> None:
        with self._lock:
            self._by_first_item[items[0]] += len(items)

    def folded(self) -> None:
        """The tally has taken a block."""
        with self._lock:
            self._folded, first = Progress.of(self._outline, self._tally), self._tally.next_item
            self._by_first_item = Counter({i: n for i, n in self._by_first_item.items() if i >= first})

    @property
    def now(self) -> Progress:
        with self._lock:
            done, total = self._folded.done, self._folded.total
            return Progress(done=done, total=total, pending=min(self._by_first_item.total(), total - done))


@contextmanager
def progress_bar(title: str, start: Progress, shown: bool = True) -> Iterator[Callable[..., None]]:
    """Gives `show(progress, remark="")`. It appears in terminals and notebooks, and stays out of log files."""
    hidden = not shown or not (sys.stderr.isatty() or "ipykernel" in sys.modules)
    with tqdm(
        desc=escape_controls(title),
        initial=start.done,
        total=start.total,
        bar_format=BAR_FORMAT,
        disable=hidden,
        miniters=0,
    ) as bar:

        def show(progress: Progress, remark: str = "") -> None:
            bar.total = progress.total
            bar.set_postfix_str(escape_controls(remark), refresh=False)
            bar.update(progress.done + progress.pending - bar.n)

        yield show
