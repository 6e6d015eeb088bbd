"""How badly MAE would inpaint each patch, estimated without running it.

A fitted linear map guesses the patch from the pixels along its borders. What it misses, MAE misses too.
"""

from functools import cache

import numpy as np

from semlink.core.arrays import Array
from semlink.schemes.carrier.fitted import FOLDER, load_arrays
from semlink.schemes.carrier.grid import ACROSS, neighbours, to_planes

COSTS_FILE = "costs.safetensors"
DEPTH = 4
"""How many pixels beyond each border count."""


@cache
def shipped() -> Array:
    """[3, 256, 256]: for each plane, from the four strips around a patch to its pixels."""
    return load_arrays(FOLDER / COSTS_FILE)["guess"]


def estimate(guess: Array, patches: Array, columns: int = ACROSS) -> Array:
    """The squared error of each patch's guess: [n]. It is at least 1, so that nothing is masked needlessly."""
    strips, inside = surroundings(patches, columns)
    return 1 + np.square(inside - strips @ guess).sum(axis=(0, 2))


def surroundings(patches: Array, columns: int = ACROSS) -> tuple[Array, Array]:
    """The strips around each patch, and its own pixels, less the strips' mean: both float32 [3, n, 256]."""
    planes, beside = to_planes(patches).swapaxes(0, 1), neighbours(len(patches), columns)
    facing = (planes[:, :, -DEPTH:], planes[:, :, :DEPTH], planes[..., -DEPTH:], planes[..., :DEPTH])
    edges = np.stack([side.reshape(3, len(patches), -1) for side in facing], axis=2)
    present = (beside >= 0).astype(np.float32)[..., None]
    strips = edges[:, beside, np.arange(4)]
    mean = (strips.mean(axis=3, keepdims=True) * present).sum(axis=2) / present.sum(axis=1).clip(1)
    strips = (strips - mean[..., None]) * present
    return strips.reshape(3, len(patches), -1), planes.reshape(3, len(patches), -1) - mean
