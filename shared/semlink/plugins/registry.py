"""The tables of schemes, impairments and metrics. A class enters its table through `register`."""

from collections.abc import Mapping
from typing import Any, ClassVar, Generic, TypeVar

from semlink.plugins.loading import load_package


class Extension:
    """A scheme, an impairment or a metric."""

    name: ClassVar[str]
    registry: ClassVar["Registry[Any]"]

    @classmethod
    def key(cls) -> str:
        return cls.name


E = TypeVar("E", bound=Extension)


class Registry(Generic[E]):
    """The registered classes of one kind. The built-in ones are every module of `package`."""

    def __init__(self, kind: str, package: str) -> None:
        self.kind, self._package = kind, package
        self._classes: dict[str, type[E]] = {}

    def add(self, extension: type[E]) -> None:
        self._classes[extension.key()] = extension

    def all(self) -> Mapping[str, type[E]]:
        load_package(self._package)
        return self._classes


def register(extension: type[E]) -> type[E]:
    extension.registry.add(extension)
    return extension
