"""A trial's progress bar, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

from semlink.escapes import escape_controls
from semlink.trials.results import Progress

BAR_FORMAT = "{desc} {percentage:3.0f}% |{bar}| {n:,}/{total:,} [{elapsed}<{remaining}{postfix}]"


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
            bar.update(progress.done - bar.n)

        yield show
