"""The grid of 16×16 patches. Patches are numbered in raster order over the whole picture."""

import math

import numpy as np

from semlink.core.arrays import Array
from semlink.sources.image.images import MID_GREY, TILE

PATCH = 16
ACROSS = TILE // PATCH
PATCHES = ACROSS**2
"""The patches of one tile."""

COLOURS = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])
"""Rows: luma and two chroma axes. They are orthonormal, so a squared error is the same as in RGB."""


def split(picture: Array) -> Array:
    """[16 × rows, 16 × columns, C] to [patches, 16, 16, C]."""
    rows, columns = picture.shape[0] // PATCH, picture.shape[1] // PATCH
    blocks = picture.reshape(rows, PATCH, columns, PATCH, -1).swapaxes(1, 2)
    return blocks.reshape(rows * columns, PATCH, PATCH, -1)


def join(patches: Array, columns: int = ACROSS) -> Array:
    """[patches, 16, 16, C] to [16 × rows, 16 × columns, C]."""
    rows = len(patches) // columns
    blocks = patches.reshape(rows, columns, PATCH, PATCH, -1).swapaxes(1, 2)
    return blocks.reshape(rows * PATCH, columns * PATCH, -1)


def over_pixels(mask: Array, columns: int = ACROSS) -> Array:
    """A value for each patch, [patches], to one for each pixel, [16 × rows, 16 × columns]."""
    return mask.reshape(-1, columns).repeat(PATCH, axis=0).repeat(PATCH, axis=1)


def tile_members(count: int) -> Array:
    """The patch numbers of each tile of a square of `count` patches: int [tiles, 196]."""
    across = math.isqrt(count // PATCHES)
    return np.arange(count).reshape(across, ACROSS, across, ACROSS).swapaxes(1, 2).reshape(-1, PATCHES)


def neighbours(count: int, columns: int) -> Array:
    """The patch above, below, left and right of each, or −1 past the picture's edge: int [count, 4]."""
    grid = np.pad(np.arange(count).reshape(-1, columns), 1, constant_values=-1)
    return np.stack([grid[:-2, 1:-1], grid[2:, 1:-1], grid[1:-1, :-2], grid[1:-1, 2:]], axis=2).reshape(-1, 4)


def to_planes(patches: Array) -> Array:
    """RGB [n, 16, 16, 3] to luma and chroma about mid-grey: float32 [n, 3, 16, 16]."""
    planes = (patches - np.float32(MID_GREY)) @ COLOURS.T.astype(np.float32)
    return np.ascontiguousarray(planes.transpose(0, 3, 1, 2), np.float32)


def to_pixels(values: Array) -> Array:
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)


def scramble(values: Array) -> Array:
    """SplitMix64's output for each counter value, as uint64: random-looking, and fixed for good."""
    x = (values.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def deal(numbers: Array, hands: int) -> list[Array]:
    """Share the numbers among packets, so that a lost packet leaves scattered holes, not one large one."""
    scattered = numbers[np.argsort(scramble(numbers), kind="stable")]
    return [scattered[hand::hands] for hand in range(hands)]
