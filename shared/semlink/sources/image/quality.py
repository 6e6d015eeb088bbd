"""How close two pictures are. Both measures take uint8 [H, W, 3] and work on R, G and B alike."""

import math

import numpy as np
from numba import njit

from semlink.core.arrays import Array
from semlink.errors import InvalidInputError

PEAK = 255
SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
WINDOW = 11
WINDOW_SIGMA = 1.5
TOO_SMALL = (WINDOW - 1) << (len(SCALE_WEIGHTS) - 1)
"""At this side or less, the window no longer fits the coarsest scale."""
LUMINANCE_CONSTANT, CONTRAST_CONSTANT = (0.01 * PEAK) ** 2, (0.03 * PEAK) ** 2
"""SSIM's C₁ and C₂."""
TAPS = np.exp(-0.5 * ((np.arange(WINDOW) - WINDOW // 2) / WINDOW_SIGMA) ** 2)
TAPS /= TAPS.sum()


def psnr_db(a: Array, b: Array) -> float | None:
    """The peak signal-to-noise ratio, or None if the pictures are the same."""
    _check_shapes(a, b)
    error = _squared_error(_flat(a), _flat(b))
    return 10 * math.log10(PEAK**2 / (error / a.size)) if error else None


def ms_ssim(a: Array, b: Array) -> float | None:
    """Multi-scale structural similarity (Wang, Simoncelli and Bovik, 2003), or None at 160 px or less."""
    _check_shapes(a, b)
    if min(a.shape[:2]) <= TOO_SMALL:
        return None
    return float(np.mean([_ms_ssim_of_plane(a[..., colour], b[..., colour]) for colour in range(a.shape[2])]))


def warm_up() -> None:
    """Load the kernels, or compile them."""
    black = np.zeros((TOO_SMALL + 1, TOO_SMALL + 1, 1), np.uint8)
    psnr_db(black, black)
    ms_ssim(black, black)


def _ms_ssim_of_plane(a: Array, b: Array) -> float:
    """float32 holds every scale's means of 8-bit values exactly."""
    x, y, score = a.astype(np.float32, "C"), b.astype(np.float32, "C"), 1.0
    for scale, weight in enumerate(SCALE_WEIGHTS, 1):
        score *= max(_similarity(x, y, scale == len(SCALE_WEIGHTS)), 0) ** weight
        x, y = _halve(x), _halve(y)
    return score


def _check_shapes(a: Array, b: Array) -> None:
    if a.shape != b.shape or a.ndim != 3:
        raise InvalidInputError(f"the pictures must share one shape [H, W, C]; got {a.shape} and {b.shape}")


def _flat(picture: Array) -> Array:
    """Always read-only, as numba would compile again for each mix of read-only and writable arguments."""
    values = picture.ravel()
    values.setflags(write=False)
    return values


@njit(cache=True, nogil=True)
def _squared_error(a: Array, b: Array) -> int:
    total = 0
    for i in range(len(a)):
        difference = np.int32(a[i]) - b[i]
        total += difference * difference
    return total


@njit(cache=True, nogil=True, error_model="numpy")
def _similarity(x: Array, y: Array, with_luminance: bool) -> float:
    """SSIM's mean over every place where the Gaussian window fits whole, in float64.

    It works row by row, on the moments x, y, x² + y² and xy, so that all of them stay in the CPU's cache.
    """
    height, width = x.shape
    rows, columns = height - WINDOW + 1, width - WINDOW + 1
    moments, blurred = np.empty((4, width)), np.empty((WINDOW, 4, columns))
    means, totals = np.empty((4, columns)), np.zeros(columns)
    for row in range(height):
        for i in range(width):
            u, v = np.float64(x[row, i]), np.float64(y[row, i])
            moments[0, i], moments[1, i], moments[2, i], moments[3, i] = u, v, u * u + v * v, u * v
        for moment in range(4):
            _blur_along(moments[moment], blurred[row % WINDOW, moment])
        if row < WINDOW - 1:
            continue
        _blur_across(blurred.reshape(WINDOW, -1), (row + 1) % WINDOW, means.reshape(-1))
        for i in range(columns):
            mean_x, mean_y, power, cross = means[0, i], means[1, i], means[2, i], means[3, i]
            mean_cross, mean_power = mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
            value = (2 * (cross - mean_cross) + CONTRAST_CONSTANT) / (power - mean_power + CONTRAST_CONSTANT)
            if with_luminance:
                value *= (2 * mean_cross + LUMINANCE_CONSTANT) / (mean_power + LUMINANCE_CONSTANT)
            totals[i] += value
    return float(totals.sum() / (rows * columns))


@njit(inline="always")
def _blur_along(row: Array, out: Array) -> None:
    for i in range(len(out)):
        total = TAPS[WINDOW // 2] * row[i + WINDOW // 2]
        for tap in range(WINDOW // 2):
            total += TAPS[tap] * (row[i + tap] + row[i + WINDOW - 1 - tap])
        out[i] = total


@njit(inline="always")
def _blur_across(ring: Array, oldest: int, out: Array) -> None:
    """`ring` holds the window's rows, from `oldest` round to the one before it."""
    for i in range(len(out)):
        total = TAPS[WINDOW // 2] * ring[(oldest + WINDOW // 2) % WINDOW, i]
        for tap in range(WINDOW // 2):
            total += TAPS[tap] * (
                ring[(oldest + tap) % WINDOW, i] + ring[(oldest + WINDOW - 1 - tap) % WINDOW, i]
            )
        out[i] = total


def _halve(plane: Array) -> Array:
    """2×2 means. An odd side gains a leading row or column of zeros, as it does in pytorch-msssim."""
    if any(odd := [side % 2 for side in plane.shape]):
        plane = np.pad(plane, [(count, 0) for count in odd])
    rows = plane[::2] + plane[1::2]
    return (rows[:, ::2] + rows[:, 1::2]) / 4
