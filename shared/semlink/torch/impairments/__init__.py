"""Differentiable twins of the emulator's impairments, one file each, which `Channel` finds here.

A file names the emulator's class as `KIND`, and has `apply(samples, impairment, contexts)`. It takes complex
[batch, antennas, n], the emulator's own object, and each row's `BurstContext`.
"""

import importlib
import pkgutil

TWINS = {
    module.KIND: module.apply
    for module in (
        importlib.import_module(f"{__name__}.{file.name}") for file in pkgutil.iter_modules(__path__)
    )
}
