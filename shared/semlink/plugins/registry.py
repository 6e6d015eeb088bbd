"""The tables of schemes, kinds of source, impairments and metrics. A class enters its table through `register`."""

import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from semlink.core.config import plain
from semlink.errors import PluginError
from semlink.plugins import loading
from semlink.plugins.calls import calling
from semlink.plugins.fingerprints import fingerprint, source_file

NAME = re.compile(r"[a-z][a-z0-9_-]{0,63}")


class Extension:
    """A scheme, a kind of source, an impairment or a metric."""

    name: ClassVar[str]
    weights: ClassVar[tuple[str | Path, ...]] = ()
    """Files that a plug-in reads, relative to its own, to be hashed with its code."""
    registry: ClassVar["Registry[Any]"]
    plugin_hash: ClassVar[str | None] = None
    """Of a plug-in's code and weights when it was registered. A built-in class has none."""

    @classmethod
    def key(cls) -> str:
        return cls.name

    @classmethod
    def title(cls) -> str:
        return f"the {cls.registry.kind} {cls.name}"

    @classmethod
    def check_definition(cls) -> None:
        """Raise a PluginError if the class cannot work as it is written."""

    @classmethod
    def own_fingerprint(cls) -> dict[str, str]:
        return {f"{cls.registry.kind}:{cls.name}": cls.plugin_hash} if cls.plugin_hash else {}

    @classmethod
    def blamed(cls, action: str) -> AbstractContextManager[None]:
        """Around each call into a plug-in: an error names it, and a service notices if it hangs."""
        return calling(cls.title(), action) if cls.plugin_hash else nullcontext()


E = TypeVar("E", bound=Extension)


class Registry(Generic[E]):
    """The registered classes of one kind. The built-in ones are in the modules of `packages`."""

    revision: ClassVar[int] = 0
    """Counts the registrations of every kind, so that what is derived from the tables can be cached."""

    def __init__(self, kind: str, package: str) -> None:
        self.kind, self.packages = kind, [package]
        self._classes: dict[str, type[E]] = {}

    def add(self, extension: type[E], check: Callable[[Any], None]) -> None:
        with loading.LOADING:
            if not extension.__module__.startswith(tuple(f"{package}." for package in self.packages)):
                self._load_built_in()
                self._admit(extension, check)
            self._classes = self._classes | {extension.key(): extension}
            Registry.revision += 1

    def all(self) -> Mapping[str, type[E]]:
        with loading.LOADING:
            self._load_built_in()
            loading.load_plugins()
            return self._classes

    def plugins(self) -> list[type[E]]:
        return [kind for kind in self.all().values() if kind.plugin_hash]

    def drop_plugins(self) -> None:
        """Forget every class that is not built in, as a Dask worker does between trials."""
        with loading.LOADING:
            self._classes = {key: kind for key, kind in self.all().items() if not kind.plugin_hash}
            Registry.revision += 1

    def _load_built_in(self) -> None:
        for package in self.packages:
            loading.load_package(package)

    def _admit(self, plugin: type[E], check: Callable[[Any], None]) -> None:
        """A plug-in may replace only itself, as when a notebook's cell runs again."""
        if not NAME.fullmatch(str(getattr(plugin, "name", ""))):
            raise PluginError(
                f'{plugin.__name__} needs a name of small letters, digits, - and _: name = "mine"'
            )
        for other in self._classes.values():
            if plain(other.name) != plain(plugin.name):
                continue
            if not other.plugin_hash:
                raise PluginError(f"{other.title()} is built in; give {plugin.__name__} another name")
            if (file := source_file(other)) not in (None, source_file(plugin) or file):
                raise PluginError(
                    f"{other.title()} is in {file} already; give {plugin.__name__} another name"
                )
        if missing := sorted(getattr(plugin, "__abstractmethods__", ())):
            raise PluginError(f"{plugin.title()} lacks {' and '.join(missing)}")
        check(plugin)
        plugin.check_definition()
        plugin.plugin_hash = vars(plugin).get("plugin_hash") or fingerprint(plugin, plugin.weights)


def register(extension: type[E], check: Callable[[Any], None] = lambda _: None) -> type[E]:
    """Add a class to its table. A plug-in comes through `semlink.register`, which brings a `check` of its fields."""
    if not (isinstance(extension, type) and issubclass(extension, Extension)):
        raise PluginError(
            f"register takes a subclass of a scheme's base, SourceKind, Impairment or Metric, not {extension!r}"
        )
    extension.registry.add(extension, check)
    return extension
