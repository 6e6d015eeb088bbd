"""A trial's progress bar, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console

from semlink.trials.results import Progress


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[..., None]]:
    """Gives `show(progress, remark="")`."""
    columns = (
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeRemainingColumn(elapsed_when_finished=True),
        rich.progress.TextColumn("{task.fields[remark]}", markup=False),
    )
    with rich.progress.Progress(*columns, console=Console(stderr=True), refresh_per_second=2) as bar:
        task = bar.add_task(title, total=None, remark="")

        def show(progress: Progress, remark: str = "") -> None:
            bar.update(task, completed=progress.done, total=progress.total, remark=remark)

        yield show
