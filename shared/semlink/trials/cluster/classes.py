"""Pickling the classes of a script or a notebook, so that they work on a machine that lacks the user's files."""

import io
import pickle
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from semlink.errors import PluginError, blaming
from semlink.plugins.fingerprints import source_file
from semlink.plugins.loading import imported_files
from semlink.plugins.registry import Extension

EVERYWHERE = {
    "semlink",
    "semlink_tx",
    "semlink_channel",
    "semlink_rx",
    "semlink_lab",
    *sys.stdlib_module_names,
}
INSTALLED = {"site-packages", "dist-packages"}


def pack_class(plugin: type[Extension], prefix: str) -> tuple[bytes, dict[str, bytes]]:
    """The class with the globals and the user's modules that it uses; and its `weights`, by paths under `prefix`."""
    file = source_file(plugin)
    folder = file.parent if file else Path.cwd()
    files, moved = {}, {folder: prefix}
    if file:
        moved[file] = f"{prefix}/{file.name}"
    for number, name in enumerate(plugin.weights):
        path = (folder / name).resolve()
        inside = (
            path.relative_to(folder).as_posix() if path.is_relative_to(folder) else f"{number}/{path.name}"
        )
        files[f"{prefix}/{inside}"] = path.read_bytes()
        moved |= dict.fromkeys((Path(name), folder / name, path), f"{prefix}/{inside}")
    pickled = io.BytesIO()
    with ExitStack() as by_value:
        for module in _users_modules(folder):
            cloudpickle.register_pickle_by_value(module)
            by_value.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            _Packer(pickled, moved).dump(plugin)
        except (pickle.PicklingError, TypeError) as error:
            raise PluginError(
                f"{plugin.title()} cannot be sent to the cluster ({error}); load its model in __init__, "
                "or put its file in SEMLINK_PLUGINS_DIR"
            ) from error
    return pickled.getvalue(), files


def unpack_class(title: str, pickled: bytes, folder: Path) -> type[Extension]:
    """The class, with every path to its weights leading into `folder`."""
    with blaming(title, "its import on a Dask worker"):
        return _Unpacker(io.BytesIO(pickled), folder).load()


def _users_modules(folder: Path) -> Iterator[ModuleType]:
    """The imported modules under `folder` that pip did not install, and that a worker therefore lacks."""
    chosen = cloudpickle.list_registry_pickle_by_value()
    for name, file in imported_files().items():
        module = sys.modules[name]
        if name != module.__name__ or name in chosen or name.split(".")[0] in EVERYWHERE:
            continue
        if INSTALLED.isdisjoint(Path(file).parts) and Path(file).resolve().is_relative_to(folder):
            yield module


class _Packer(cloudpickle.Pickler):
    """Marks each mention of a moved file, be it a Path, a global string or a literal in a method."""

    def __init__(self, file: io.BytesIO, moved: dict[Path, str]) -> None:
        super().__init__(file)
        self._moved = moved
        spellings = {text: new for old, new in moved.items() for text in (str(old), old.as_posix())}
        self._spellings = {text: new for text, new in spellings.items() if not text.isidentifier()}

    def persistent_id(self, value: Any) -> tuple[bool, str] | None:
        if isinstance(value, Path) and value in self._moved:
            return True, self._moved[value]
        return (False, self._spellings[value]) if type(value) is str and value in self._spellings else None


class _Unpacker(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, folder: Path) -> None:
        super().__init__(file)
        self._folder = folder

    def persistent_load(self, mark: tuple[bool, str]) -> Path | str:
        is_path, name = mark
        return self._folder / name if is_path else str(self._folder / name)
