"""The user's own files that a trial needs, and their installation on a Dask worker."""

import hashlib
import os
import shutil
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from semlink.models import tasks
from semlink.trials.blocks import Block

THIS_PROCESS = uuid.uuid4().hex


@dataclass(frozen=True)
class Kit:
    files: dict[str, bytes]
    """By their paths, each of which begins with `tasks/`."""
    digest: str
    origin: tuple[str, int]
    """The process that packed it, which has all this already."""

    @classmethod
    def pack(cls, block: Block) -> Self:
        folders, files = tasks.task_folders(), {}
        for name in sorted({point.setup.link.task for point in block.points.values()} & folders.keys()):
            if not folders[name].is_relative_to(tasks.SHIPPED):
                files |= {
                    f"tasks/{name}/{file}": (folders[name] / file).read_bytes() for file in tasks.BUNDLE_FILES
                }
        listing = "".join(f"{hashlib.sha256(data).hexdigest()} {path}\n" for path, data in files.items())
        return cls(files, hashlib.sha256(listing.encode()).hexdigest(), (THIS_PROCESS, os.getpid()))

    @contextmanager
    def installed(self, scratch: Path) -> Iterator[None]:
        """In this block, the process knows the kit's tasks and none of its own."""
        if self.origin == (THIS_PROCESS, os.getpid()):
            yield
        else:
            with _INSTALLATION.of(self, scratch):
                yield


class _Installation:
    """A process holds one kit at a time, so the blocks of trials with different kits take turns."""

    def __init__(self) -> None:
        self._queue, self._changed = threading.Lock(), threading.Condition()
        self._digest: str | None = None
        self._folder: Path | None = None
        self._users = 0

    @contextmanager
    def of(self, kit: Kit, scratch: Path) -> Iterator[None]:
        with self._queue, self._changed:  # whoever waits here holds up those who come later
            if kit.digest != self._digest:
                self._changed.wait_for(lambda: not self._users)
                self._replace(kit, scratch / f"kit-{kit.digest[:16]}")
            self._users += 1
        try:
            yield
        finally:
            with self._changed:
                self._users -= 1
                self._changed.notify_all()

    def _replace(self, kit: Kit, folder: Path) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
        self._digest, self._folder = None, folder
        for path, data in kit.files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)
        os.environ["SEMLINK_TASKS_DIR"] = str(folder / "tasks")
        tasks.tasks_dir.cache_clear()
        self._digest = kit.digest


_INSTALLATION = _Installation()
