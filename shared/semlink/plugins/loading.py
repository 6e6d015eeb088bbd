"""Importing the code that registers something. It comes from the machine's own files, never from a request."""

import importlib
import importlib.util
import logging
import pkgutil
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path

from semlink.core.settings import Settings
from semlink.errors import PluginError, blaming

ENTRY_POINTS = "semlink.schemes"
LOADING = threading.RLock()
"""Held while code is imported, so that no other thread sees half of a table."""
failures: list[str] = []
"""Why each plug-in that could not be imported failed."""
_started = threading.Event()
log = logging.getLogger("semlink")


@cache
def load_package(name: str) -> None:
    for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
        importlib.import_module(module.name)


def load_plugins() -> None:
    """Import the entry points and the files of SEMLINK_PLUGINS_DIR, once. One that fails stops no other."""
    if _started.is_set():
        return
    _started.set()
    for entry_point in entry_points(group=ENTRY_POINTS):
        with _noting_failure(), blaming(f"the plug-in {entry_point.name}", "its import"):
            entry_point.load()
    for path in plugin_files(Settings().plugins_dir):
        with _noting_failure():
            load_file(path)


def plugin_files(folder: Path | None) -> list[Path]:
    """The plug-ins in a folder. A file whose name starts with an underscore is there for them to import."""
    return sorted(folder.resolve().glob("[!_.]*.py")) if folder else []


def load_file(path: Path) -> None:
    """Run a plug-in file, unless this process has imported it already."""
    path = path.resolve()
    if str(path) in (
        getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())
    ):
        return
    spec = importlib.util.spec_from_file_location(f"semlink_plugin_{path.stem}", path)
    if spec is None or spec.loader is None or not path.is_file():
        raise PluginError(f"the plug-in {path} is not a .py file")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    try:
        with LOADING, blaming(f"the plug-in {path.name}", "its import"):
            spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[spec.name]
        raise


@contextmanager
def _noting_failure() -> Iterator[None]:
    try:
        yield
    except PluginError as error:
        failures.append(str(error))
        log.error("%s", error, exc_info=error.__cause__)
