"""Putting a trial's kit in place of a Dask worker's own tasks, models and plug-ins."""

import shutil
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

from semlink.core.settings import Settings, settings_scope
from semlink.errors import ConflictError
from semlink.plugins.registry import Extension
from semlink.session.registration import REGISTRIES, register
from semlink.trials.cluster.classes import unpack_class
from semlink.trials.cluster.imports import PluginPackage
from semlink.trials.cluster.kit import Kit, this_process


class Installation:
    """A process holds one kit at a time, so the blocks of trials with different kits take turns."""

    def __init__(self) -> None:
        self._queue, self._changed = threading.Lock(), threading.Condition()
        self._digest: str | None = None
        self._removal = ExitStack()
        self._users = 0
        self._packages: dict[Path, PluginPackage] = {}
        self._classes: dict[Path, list[type[Extension]]] = {}
        """What each package registered, since its modules do not run again when its trial's turn comes back."""

    @cached_property
    def _own_settings(self) -> Settings:
        return Settings(plugins_dir=None)

    @contextmanager
    def of(self, kit: Kit, scratch: Path) -> Iterator[None]:
        """In this block the process has the kit, whose files are under `scratch`."""
        folder = scratch.resolve() / f"kit_{kit.digest}"
        plugins = folder.with_name(f"plugins_{kit.plugins_digest}")
        folders = {"tasks_dir": folder / "tasks", "bundles_dir": folder / "bundles", "plugins_dir": plugins}
        with settings_scope(self._own_settings.model_copy(update=folders)):
            with self._queue, self._changed:  # whoever waits here holds up those who come later
                if kit.digest != self._digest:
                    self._changed.wait_for(lambda: not self._users)
                    self._install(kit, folder, plugins)
                self._users += 1
            try:
                yield
            finally:
                with self._changed:
                    self._users -= 1
                    self._changed.notify_all()

    def _install(self, kit: Kit, folder: Path, plugins: Path) -> None:
        self._digest = None
        self._removal.close()
        self._write(kit.files, folder)
        if kit.origin != this_process():
            with settings_scope(self._own_settings):
                for registry in REGISTRIES:
                    registry.drop_plugins()
            if kit.plugins:
                self._import(kit, plugins)
            for title, pickled in kit.classes:
                register(unpack_class(title, pickled, folder))
        self._digest = kit.digest

    def _write(self, files: dict[str, bytes], folder: Path) -> None:
        self._removal.callback(shutil.rmtree, folder, ignore_errors=True)
        for path, data in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)

    def _import(self, kit: Kit, folder: Path) -> None:
        for earlier in self._packages.values():
            if earlier.folder != folder and (held := earlier.files_imported_outside() & {*kit.plugin_folder}):
                raise ConflictError(
                    f"a Dask worker holds the {min(held)} of an earlier trial's plug-ins, which pickle or "
                    "importlib imported; start the workers again"
                )
        self._write(kit.plugin_folder, folder)
        package = self._packages.setdefault(folder, PluginPackage(folder))
        package.attach()
        self._removal.callback(package.detach)
        for plugin in self._classes.get(folder, ()):
            register(plugin)
        try:
            for file in sorted(kit.plugins):
                package.load(file)
        finally:
            self._classes[folder] = [plugin for registry in REGISTRIES for plugin in registry.plugins()]
