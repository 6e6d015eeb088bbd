"""Runs Python under a release's code, so that a benchmark can time an older release beside this one."""

import os
import subprocess
import sys
import time
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from semlink import __version__
from semlink.errors import InvalidInputError, UnavailableError

PACKAGE_ROOTS = ("shared", "lab", "services/tx", "services/rx", "services/channel")


@dataclass(frozen=True)
class Finished:
    output: str
    """What the process printed to stdout."""
    seconds: float
    cpu_seconds: float
    """Of all its threads, and of the processes that it waited for."""


@dataclass(frozen=True)
class Release:
    """An unpacked release or a checkout, run on this interpreter's dependencies. With no folder, this code."""

    folder: Path | None = None

    def __post_init__(self) -> None:
        if self.folder and not all((self.folder / root).is_dir() for root in PACKAGE_ROOTS):
            raise InvalidInputError(
                f"the baseline must be an unpacked release, with {', '.join(PACKAGE_ROOTS)}; got {self.folder}"
            )

    @property
    def environment(self) -> dict[str, str]:
        """The variables under which a process imports this release."""
        if self.folder is None:
            return dict(os.environ)
        roots = (str(self.folder.resolve() / root) for root in PACKAGE_ROOTS)
        return os.environ | {"PYTHONPATH": os.pathsep.join(roots)}

    @property
    def version(self) -> str:
        """A folder's own, since `semlink.__version__` is always that of the installed package."""
        if self.folder is None:
            return __version__
        return str(tomllib.loads((self.folder / "pyproject.toml").read_text("utf-8"))["project"]["version"])

    def run(self, *arguments: str | Path, settings: Mapping[str, str] | None = None) -> Finished:
        """Run `python ARGUMENTS` to its end, with `settings` added to its environment."""
        start, cpu = time.perf_counter(), _children_cpu_seconds()
        process = subprocess.run(
            [sys.executable, "-P", *arguments],
            env=self.environment | dict(settings or {}),
            stdout=subprocess.PIPE,
            text=True,
        )
        if process.returncode:
            raise UnavailableError(f"the run under {self.folder or 'this code'} failed; its message is above")
        return Finished(process.stdout, time.perf_counter() - start, _children_cpu_seconds() - cpu)


def _children_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system
