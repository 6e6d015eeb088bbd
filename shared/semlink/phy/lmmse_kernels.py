"""The LMMSE filter's kernels, which invert A = GᴴG + diag(σ²/p) for many matrices side by side.

They work in double precision, since A's eigenvalues may lie 130 dB apart. A matrix is [row, column, real or imaginary,
LANES], and is indexed whole: numba counts the references of a view, which takes longer than the arithmetic on it.
"""

import numba
import numpy as np

from semlink.core.arrays import Array
from semlink.phy.paths import MAX_SNR

LANES = 64
"""So many matrices are inverted side by side, which keeps them in the CPU's cache."""
ROUNDING = 1e-9
"""A stream whose SINR is less than this share of its prior's precision did not arrive at all."""
LEAST_NOISE = 1e-30

_kernel = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})


@_kernel
def filters(gains: Array, noise: Array, powers: Array, weights: Array, snr: Array) -> None:
    """Fill `weights` [streams, rx, n] with the unbiased A⁻¹Gᴴ, and `snr` [streams, n]."""
    num_rx, size, count = gains.shape
    g, inverse = np.zeros((num_rx, size, 2, LANES)), np.empty((size, size, 2, LANES))
    adjoint, product = np.empty((size, num_rx, 2, LANES)), np.empty((size, num_rx, 2, LANES))
    for first in range(0, count, LANES):
        unbias = _solve(gains, noise, powers, first, g, inverse, snr)
        for stream, rx in np.ndindex(size, num_rx):
            for i in range(LANES):
                adjoint[stream, rx, 0, i], adjoint[stream, rx, 1, i] = (
                    g[rx, stream, 0, i],
                    -g[rx, stream, 1, i],
                )
        _adjoint_times(inverse, adjoint, product, False)
        _store(product, unbias, weights, first)


@_kernel
def symbols(received: Array, gains: Array, noise: Array, powers: Array, estimates: Array, snr: Array) -> None:
    """Fill `estimates` [streams, 1, n] with the unbiased A⁻¹Gᴴy, for `received` y [rx, 1, n]; and `snr`."""
    num_rx, size, count = gains.shape
    g, inverse = np.zeros((num_rx, size, 2, LANES)), np.empty((size, size, 2, LANES))
    y = np.zeros((num_rx, 1, 2, LANES))
    matched, product = np.empty((size, 1, 2, LANES)), np.empty((size, 1, 2, LANES))
    for first in range(0, count, LANES):
        unbias = _solve(gains, noise, powers, first, g, inverse, snr)
        _load(received, first, y)
        _adjoint_times(g, y, matched, False)
        _adjoint_times(inverse, matched, product, False)
        _store(product, unbias, estimates, first)


@_kernel
def _solve(gains: Array, noise: Array, powers: Array, first: int, g: Array, a: Array, snr: Array) -> Array:
    """For the lanes from `first` on: fill `g` with G, `a` with A⁻¹, and `snr`. Returns what removes each bias."""
    size, width = len(a), min(LANES, len(noise) - first)
    variances, floors, start = np.ones(LANES), np.ones((size, LANES)), np.uint64(first)
    _load(gains, first, g)
    _adjoint_times(g, g, a, True)
    for i in range(width):
        variances[i] = np.float64(noise[start + np.uint64(i)]) + LEAST_NOISE
    for stream in range(size):
        for i in range(width):
            floors[stream, i] = 1 / np.float64(powers[stream, start + np.uint64(i)])
        for i in range(LANES):
            a[stream, stream, 0, i] += variances[i] * floors[stream, i]
    _invert(a)
    unbias = np.empty((size, LANES))
    for stream in range(size):
        for i in range(width):
            error = a[stream, stream, 0, i] * variances[i]
            own = 1 / error - floors[stream, i]
            arrives = own > ROUNDING * floors[stream, i]
            snr[stream, start + np.uint64(i)] = min(own, MAX_SNR) if arrives else 0
            unbias[stream, i] = 1 / (error * own) if arrives else 0
    return unbias


@_kernel
def _load(values: Array, first: int, matrix: Array) -> None:
    for row, column in np.ndindex(matrix.shape[:2]):
        for i in range(min(LANES, values.shape[2] - first)):
            value = values[row, column, np.uint64(first + i)]
            matrix[row, column, 0, i], matrix[row, column, 1, i] = value.real, value.imag


@_kernel
def _store(matrix: Array, row_scales: Array, values: Array, first: int) -> None:
    for row, column in np.ndindex(matrix.shape[:2]):
        for i in range(min(LANES, values.shape[2] - first)):
            real, imag, scale = matrix[row, column, 0, i], matrix[row, column, 1, i], row_scales[row, i]
            values[row, column, np.uint64(first + i)] = complex(real * scale, imag * scale)


@_kernel
def _adjoint_times(left: Array, right: Array, product: Array, lower_only: bool) -> None:
    """product = leftᴴ · right, or only its lower triangle."""
    for row in range(len(product)):
        for column in range(row + 1 if lower_only else product.shape[1]):
            for i in range(LANES):
                product[row, column, 0, i] = product[row, column, 1, i] = 0
            for k in range(len(left)):
                for i in range(LANES):
                    x, y = left[k, row, 0, i], left[k, row, 1, i]
                    u, v = right[k, column, 0, i], right[k, column, 1, i]
                    real, imag = product[row, column, 0, i], product[row, column, 1, i]
                    product[row, column, 0, i] = real + x * u + y * v
                    product[row, column, 1, i] = imag + x * v - y * u


@_kernel
def _invert(a: Array) -> None:
    """In place, from the lower triangle. A is positive definite, so its pivots are real and need no search.

    The sweep operator is Gauss-Jordan elimination that keeps a matrix Hermitian. It leaves −A⁻¹.
    """
    size = len(a)
    swept, scaled, reciprocal = np.empty((size, 2, LANES)), np.empty((size, 2, LANES)), np.empty(LANES)
    for pivot in range(size):
        for i in range(LANES):
            reciprocal[i] = 1 / a[pivot, pivot, 0, i]
        for k, part in np.ndindex(size, 2):
            row, column, sign = max(k, pivot), min(k, pivot), -1.0 if part and k < pivot else 1.0
            for i in range(LANES):
                swept[k, part, i] = sign * a[row, column, part, i]
            for i in range(LANES):
                scaled[k, part, i] = swept[k, part, i] * reciprocal[i]
            for i in range(LANES):
                a[row, column, part, i] = sign * scaled[k, part, i]
        _subtract_outer(a, scaled, swept, pivot)
        for i in range(LANES):
            a[pivot, pivot, 0, i] = -reciprocal[i]
    _negate_and_mirror(a)


@_kernel
def _negate_and_mirror(a: Array) -> None:
    """The lower triangle of −A to all of the Hermitian A."""
    entry = np.empty(LANES)
    for row in range(len(a)):
        for column, part in np.ndindex(row + 1, 2):
            sign = 0.0 if part and row == column else -1.0
            for i in range(LANES):
                entry[i] = a[row, column, part, i] = sign * a[row, column, part, i]
            for i in range(LANES):
                a[column, row, part, i] = (1 - 2 * part) * entry[i]


@_kernel
def _subtract_outer(a: Array, left: Array, right: Array, pivot: int) -> None:
    """A −= left · rightᴴ, on the lower triangle but for the pivot's row and column.

    Each loop writes one part, since the compiler does not vectorise one that writes both.
    """
    for row in range(len(a)):
        for column in range(row + 1):
            if row != pivot and column != pivot:
                for i in range(LANES):
                    a[row, column, 0, i] -= (
                        left[row, 0, i] * right[column, 0, i] + left[row, 1, i] * right[column, 1, i]
                    )
                for i in range(LANES):
                    a[row, column, 1, i] -= (
                        left[row, 1, i] * right[column, 0, i] - left[row, 0, i] * right[column, 1, i]
                    )
