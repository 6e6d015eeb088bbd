"""One progress bar a stage of the fits."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.progress import track

from semlink.core.arrays import Array


def steps(items: Sequence[Any] | Array, stage: str) -> Iterable[Any]:
    return track(items, f"{stage:<18}", total=len(items), console=Console(stderr=True))
