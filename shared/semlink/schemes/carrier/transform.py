"""The orthonormal transforms of a 16×16 patch, and the choice among them.

A patch's *shape* sets the length of the DCT down it and across it: 16, 8 or 4 each. Its two *tilts* turn the
luma axis towards the colour in which the patch varies, which leaves less for chroma.
"""

import numpy as np
from scipy.fft import dct

from semlink.core.arrays import Array
from semlink.schemes.carrier.grid import COLOURS, PATCH, to_planes
from semlink.sources.image.images import MID_GREY

COEFFICIENTS = 3 * PATCH**2
LENGTHS = (16, 8, 4)
SHAPES = len(LENGTHS) ** 2
MAX_TILT = 7
TILTS = 2 * MAX_TILT + 1
TILT_SLOPE = 0.1
TILT_BITS = 4
"""What a tilt must save to be worth sending."""


def _basis(length: int) -> Array:
    """DCTs of `length` side by side, their rows interleaved by frequency. Their means get one more DCT."""
    blocks = PATCH // length
    basis = np.kron(np.eye(blocks), dct(np.eye(length), axis=0, norm="ortho"))
    basis = basis.reshape(blocks, length, PATCH).swapaxes(0, 1).reshape(PATCH, PATCH)
    basis[:blocks] = dct(basis[:blocks], axis=0, norm="ortho")
    return basis


def _rotation(first: int, second: int) -> Array:
    """The smallest turn of (luma, chroma, chroma) that brings the tilted axis onto luma."""
    axis = np.array([1, TILT_SLOPE * (first - MAX_TILT), TILT_SLOPE * (second - MAX_TILT)])
    axis /= np.linalg.norm(axis)
    skew = np.outer([1, 0, 0], axis) - np.outer(axis, [1, 0, 0])
    return np.eye(3) + skew + skew @ skew / (1 + axis[0])


BASES = np.array([_basis(length) for length in LENGTHS], np.float32)
ROTATIONS = np.array([[_rotation(a, b) for b in range(TILTS)] for a in range(TILTS)], np.float32)

_DIAGONALS = np.indices((3, PATCH, PATCH)).sum(axis=0).ravel()
SCAN = np.argsort(_DIAGONALS, kind="stable")
"""The coding order of the coefficients (plane, row, column): by the sum of the three."""
WAVES = np.concatenate([[0], np.bincount(_DIAGONALS).cumsum()])
"""Where each run of equal sums starts in the scan. The coefficients of one wave are decoded together."""


def analyse(patches: Array, step: float) -> tuple[Array, Array]:
    """Patches [n, 16, 16, 3] to their modes, int [n, 3] (shape, tilt, tilt), and coefficients [n, 768].

    Each patch gets the transform that seems cheapest at the quantiser step `step`.
    """
    count = len(patches)
    planes = to_planes(patches)
    downwards = [basis @ planes[:, 0] for basis in BASES]
    prices = [_price(half @ basis.T, step) for half in downwards for basis in BASES]
    shapes = np.argmin(prices, axis=0)
    down, across = _bases(shapes)
    spectrum = (down @ planes @ across.swapaxes(2, 3)).reshape(count, 3, -1)

    detail = spectrum[:, :, 1:]
    slopes = (detail[:, 1:] * detail[:, :1]).sum(axis=2) / (np.square(detail[:, :1]).sum(axis=2) + step**2)
    tilts = np.rint(slopes / TILT_SLOPE).clip(-MAX_TILT, MAX_TILT).astype(np.int64) + MAX_TILT
    turned = ROTATIONS[tilts[:, 0], tilts[:, 1]] @ detail
    worthwhile = _price(turned, step) + TILT_BITS < _price(detail, step)
    detail[worthwhile] = turned[worthwhile]
    tilts[~worthwhile] = MAX_TILT
    return np.column_stack([shapes, tilts]), spectrum.reshape(count, -1).take(SCAN, axis=1)


def synthesise(modes: Array, coefficients: Array) -> Array:
    """The inverse of `analyse`: float32 [n, 16, 16, 3]."""
    spectrum = coefficients.astype(np.float32).take(np.argsort(SCAN), axis=1).reshape(-1, 3, PATCH**2)
    spectrum[:, :, 1:] = ROTATIONS[modes[:, 1], modes[:, 2]].swapaxes(1, 2) @ spectrum[:, :, 1:]
    down, across = _bases(modes[:, 0])
    planes = down.swapaxes(2, 3) @ spectrum.reshape(-1, 3, PATCH, PATCH) @ across
    return planes.transpose(0, 2, 3, 1) @ COLOURS.astype(np.float32) + MID_GREY


def _bases(shapes: Array) -> tuple[Array, Array]:
    return BASES[shapes // len(LENGTHS), None], BASES[shapes % len(LENGTHS), None]


def _price(coefficients: Array, step: float) -> Array:
    """Roughly what each patch costs, in bits, with its distortion priced in: [n, ·, ·] to [n]."""
    return 0.75 * np.log2(1 + np.square(coefficients * np.float32(2 / step))).sum(axis=(1, 2))
