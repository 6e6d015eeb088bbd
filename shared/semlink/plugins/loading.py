"""Finding the modules that register something."""

import importlib
import pkgutil
from functools import cache


@cache
def load_package(name: str) -> None:
    for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
        importlib.import_module(module.name)
