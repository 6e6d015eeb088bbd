"""The analog mode's orthonormal transform: a lapped DCT (Tran, Liang and Tu, 2003) on orthogonal colour axes."""

from functools import cache

import numpy as np
from scipy import fft

from semlink.core.arrays import Array
from semlink.sources.image.codecs.colours import ORTHOGONAL

BLOCK = 16
HALF = BLOCK // 2
BLOCK_VALUES = 3 * BLOCK * BLOCK
MEANS = np.s_[..., :: BLOCK * BLOCK]
"""The coefficients that hold a block's mean on each colour axis."""
AXES = ORTHOGONAL.astype(np.float32)


def grid_of(height: int, width: int) -> tuple[int, int]:
    """The rows and columns of blocks."""
    return -(-height // BLOCK), -(-width // BLOCK)


def analyse(values: Array) -> Array:
    """float32 [H, W, 3] to each block's coefficients: [rows, columns, 768]."""
    rows, columns = grid_of(*values.shape[:2])
    padded = np.pad(values, [(0, -side % BLOCK) for side in values.shape[:2]] + [(0, 0)], "edge")
    planes = np.tensordot(AXES, padded, (1, 2))
    _lap(planes, _lapping())
    blocks = _dct() @ planes.reshape(3, rows, BLOCK, columns, BLOCK).transpose(1, 3, 0, 2, 4) @ _dct().T
    return np.ascontiguousarray(blocks).reshape(rows, columns, BLOCK_VALUES)


def synthesise(coefficients: Array, height: int, width: int) -> Array:
    """The inverse of `analyse`."""
    rows, columns = grid_of(height, width)
    blocks = _dct().T @ coefficients.reshape(rows, columns, 3, BLOCK, BLOCK) @ _dct()
    planes = blocks.transpose(2, 0, 3, 1, 4).reshape(3, rows * BLOCK, -1)
    _lap(planes, _lapping().T)
    return np.tensordot(planes[:, :height, :width], AXES, (0, 0))


def _lap(planes: Array, matrix: Array) -> None:
    """Apply `matrix`, in place, to the 16 pixels across each inner edge between blocks."""
    for view in (planes, planes.swapaxes(1, 2)):
        inner = view[..., HALF:-HALF]
        inner[:] = (inner.reshape(-1, BLOCK) @ matrix.T).reshape(inner.shape)


@cache
def _dct(size: int = BLOCK, kind: int = 2) -> Array:
    return fft.dct(np.eye(size, dtype=np.float32), kind, axis=0, norm="ortho")


@cache
def _lapping() -> Array:
    """The orthogonal pre-filter: a butterfly, a rotation of its differences, and the butterfly again."""
    same, reverse = np.eye(HALF), np.eye(HALF)[::-1]
    butterfly = np.block([[same, reverse], [reverse, -same]]) / np.sqrt(2)
    rotation = np.eye(BLOCK)
    rotation[HALF:, HALF:] = reverse @ _dct(HALF).T @ _dct(HALF, 4) @ reverse
    return (butterfly @ rotation @ butterfly).astype(np.float32)
