"""Importing one version of a folder of plug-ins in a process that has imported others.

Each version is a package of its own. In its modules, `import _helper` means that package's `_helper`.
"""

import builtins
import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from semlink.plugins.loading import imported_files, run_plugin


class PluginPackage:
    """It finds its own modules, from `sys.meta_path`. `folder` is named after its content, and so is the package."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._name = folder, f"semlink_{folder.name}"
        self._sys_path = [str(folder)]
        self._package_path = [str(folder)]
        self._is_own: dict[str, bool] = {}
        self._builtins = vars(builtins) | {"__import__": self._import}

    def attach(self) -> None:
        sys.meta_path.insert(0, self)
        sys.path += self._sys_path
        importlib.invalidate_caches()

    def detach(self) -> None:
        sys.meta_path.remove(self)
        self._sys_path = [entry for entry in sys.path if Path(entry).resolve().is_relative_to(self.folder)]
        sys.path[:] = [entry for entry in sys.path if entry not in self._sys_path]

    def load(self, file: str) -> None:
        """Run a plug-in file, unless it has run already."""
        path = self.folder / file
        if (name := f"{self._name}.{path.stem}") not in sys.modules:
            run_plugin(name, path, _Loader(name, str(path), self._builtins))

    def files_imported_outside(self) -> set[str]:
        """Those that pickle or importlib imported under their plain names, which no later version can take."""
        return {
            Path(file).relative_to(self.folder).as_posix()
            for name, file in imported_files().items()
            if Path(file).is_relative_to(self.folder) and not name.startswith(self._name)
        }

    def find_spec(self, name: str, path: Sequence[str] | None, _target: Any = None) -> ModuleSpec | None:
        if name == self._name:
            package = ModuleSpec(name, None, is_package=True)
            package.submodule_search_locations = self._package_path
            return package
        spec = PathFinder.find_spec(name, path) if name.startswith(f"{self._name}.") else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path, self._builtins)
        return spec

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        top = name.partition(".")[0]
        # C code, such as pickle's, passes a list, and then looks for the plain name in `sys.modules`.
        if level or isinstance(fromlist, list) or not self._holds(top):
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{self._name}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{self._name}.{top}"]

    def _holds(self, name: str) -> bool:
        """Whether `sys.path` leads into the folder for this name, perhaps by an entry that a plug-in added."""
        if name not in self._is_own:
            if name in sys.stdlib_module_names or not (spec := PathFinder.find_spec(name)):
                return False
            location, *_ = spec.submodule_search_locations or [str(spec.origin)]
            home = Path(location).resolve().parent
            self._is_own[name] = home.is_relative_to(self.folder)
            if self._is_own[name] and str(home) not in self._package_path:
                self._package_path.append(str(home))
        return self._is_own[name]


class _Loader(SourceFileLoader):
    """Gives a module other built-in names than Python's."""

    def __init__(self, name: str, path: str, names: dict[str, Any]) -> None:
        super().__init__(name, path)
        self._names = names

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self._names
        super().exec_module(module)
