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
from importlib.abc import Loader
from importlib.metadata import entry_points
from pathlib import Path

from semlink.core.settings import current_settings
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
    for path in plugin_files(current_settings().plugins_dir):
        with _noting_failure():
            load_file(path)


def plugin_files(folder: Path | None) -> list[Path]:
    """The plug-ins in a folder. A file whose name starts with an underscore is there for them to import."""
    return sorted(folder.resolve().glob("[!_.]*.py")) if folder else []


def load_file(path: Path) -> None:
    """Run a plug-in file, unless this process has imported it already."""
    path = path.resolve()
    if str(path) in imported_files().values():
        return
    if path.is_file() and str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    run_plugin(f"semlink_plugin_{path.stem}", path)


def run_plugin(name: str, path: Path, loader: Loader | None = None) -> None:
    """Import the file as the module `name`. As with `import`, a module that fails is not kept."""
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    if spec is None or spec.loader is None or not path.is_file():
        raise PluginError(f"the plug-in {path} is not a .py file")
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        with LOADING, blaming(f"the plug-in {path.name}", "its import"):
            spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise


def imported_files() -> dict[str, str]:
    """Each imported module's file, by the module's name."""
    modules = list(sys.modules.items())
    return {
        name: file for name, module in modules if (file := getattr(module, "__dict__", {}).get("__file__"))
    }


@contextmanager
def _noting_failure() -> Iterator[None]:
    try:
        yield
    except PluginError as error:
        failures.append(str(error))
        log.error("%s", error, exc_info=error.__cause__)
