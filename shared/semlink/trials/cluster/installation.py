"""Putting a trial's kit in place of a Dask worker's own tasks, models and plug-ins."""

import os
import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from semlink.core.settings import Settings
from semlink.plugins.loading import load_file
from semlink.session.registration import REGISTRIES, register
from semlink.sources.image.tasks import tasks_dir
from semlink.trials.cluster.classes import unpack_class
from semlink.trials.cluster.kit import Kit, this_process


class Installation:
    """A process holds one kit at a time, so the blocks of trials with different kits take turns."""

    def __init__(self) -> None:
        self._queue, self._changed = threading.Lock(), threading.Condition()
        self._digest: str | None = None
        self._folder: Path | None = None
        self._users = 0

    @contextmanager
    def of(self, kit: Kit, scratch: Path) -> Iterator[None]:
        """In this block the process has the kit, whose files are under `scratch`."""
        with self._queue, self._changed:  # whoever waits here holds up those who come later
            if kit.origin != this_process() and kit.digest != self._digest:
                self._changed.wait_for(lambda: not self._users)
                self._remove()
                self._install(kit, scratch.resolve() / f"kit-{kit.digest[:16]}")
            self._users += 1
        try:
            yield
        finally:
            with self._changed:
                self._users -= 1
                self._changed.notify_all()

    def _remove(self) -> None:
        for registry in REGISTRIES:
            registry.drop_plugins()
        if plugins_dir := Settings().plugins_dir:
            _forget_modules(plugins_dir.resolve())
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
        self._digest = None

    def _install(self, kit: Kit, folder: Path) -> None:
        self._folder = folder
        for path, data in kit.files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)
        for name in ("tasks", "bundles", "plugins"):
            os.environ[f"SEMLINK_{name.upper()}_DIR"] = str(folder / name)
        tasks_dir.cache_clear()
        for path in sorted(kit.plugins):
            load_file(folder / path)
        for title, pickled in kit.classes:
            register(unpack_class(title, pickled, folder))
        self._digest = kit.digest


def _forget_modules(folder: Path) -> None:
    """The next kit may have other modules of the same names."""
    for name, module in list(sys.modules.items()):
        if Path(getattr(module, "__dict__", {}).get("__file__") or "").is_relative_to(folder):
            del sys.modules[name]
    sys.path[:] = [entry for entry in sys.path if entry != str(folder)]
    sys.path_importer_cache.pop(str(folder), None)
