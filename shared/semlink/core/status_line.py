"""One line on standard error that says what a call is waiting for."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def status_line() -> Iterator[Callable[[str], None]]:
    """Gives `show(text)`. In a terminal or a notebook each text replaces the last; a log file gets only the first."""
    shown = ""

    def show(text: str) -> None:
        nonlocal shown
        if not shown:
            print(text, end="", file=sys.stderr, flush=True)
        elif sys.stderr.isatty() or "ipykernel" in sys.modules:
            print(f"\r{text:<{len(shown)}}", end="", file=sys.stderr, flush=True)
        shown = text

    try:
        yield show
    finally:
        if shown:
            print(file=sys.stderr)
