"""How close two pictures are. Both measures take uint8 [H, W, 3] and work on R, G and B alike."""

import numpy as np

from semlink.core.arrays import Array
from semlink.errors import InvalidInputError

PEAK = 255
SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
WINDOW = 11
WINDOW_SIGMA = 1.5
TOO_SMALL = (WINDOW - 1) << (len(SCALE_WEIGHTS) - 1)
"""At this side or less, the window no longer fits the coarsest scale."""


def psnr_db(a: Array, b: Array) -> float | None:
    """The peak signal-to-noise ratio, or None if the pictures are the same."""
    _check_shapes(a, b)
    error = np.square(a.astype(np.int32) - b).mean()
    return float(10 * np.log10(PEAK**2 / error)) if error else None


def ms_ssim(a: Array, b: Array) -> float | None:
    """Multi-scale structural similarity (Wang, Simoncelli and Bovik, 2003), or None at 160 px or less."""
    _check_shapes(a, b)
    if min(a.shape[:2]) <= TOO_SMALL:
        return None
    return float(np.mean([_ms_ssim_of_plane(a[..., colour], b[..., colour]) for colour in range(a.shape[2])]))


def _ms_ssim_of_plane(a: Array, b: Array) -> float:
    """One colour at a time, since a large picture takes many planes of float64."""
    pair, score = np.stack([a, b])[:, None].astype(np.float64), 1.0
    for scale, weight in enumerate(SCALE_WEIGHTS, 1):
        x, y = pair
        mean_x, mean_y, power, cross = (_blur(plane) for plane in (x, y, x * x + y * y, x * y))
        mean_cross, mean_power = mean_x * mean_y, mean_x**2 + mean_y**2
        similarity = _ratio(cross - mean_cross, power - mean_power, 0.03)
        if scale == len(SCALE_WEIGHTS):
            similarity *= _ratio(mean_cross, mean_power, 0.01)
        score *= max(float(similarity.mean()), 0) ** weight
        pair = _halve(pair)
    return score


def _check_shapes(a: Array, b: Array) -> None:
    if a.shape != b.shape or a.ndim != 3:
        raise InvalidInputError(f"the pictures must share one shape [H, W, C]; got {a.shape} and {b.shape}")


def _ratio(cross: Array, power: Array, stabiliser: float) -> Array:
    constant = (stabiliser * PEAK) ** 2
    return (2 * cross + constant) / (power + constant)


def _blur(planes: Array) -> Array:
    """The Gaussian window's mean at each place where it fits whole: [C, H, W] to [C, H − 10, W − 10]."""
    taps = np.exp(-0.5 * ((np.arange(WINDOW) - WINDOW // 2) / WINDOW_SIGMA) ** 2)
    taps /= taps.sum()
    for _ in range(2):
        windows = np.lib.stride_tricks.sliding_window_view(planes, WINDOW, axis=1)
        planes = np.ascontiguousarray((windows @ taps).swapaxes(1, 2))
    return planes


def _halve(pair: Array) -> Array:
    """2×2 means. An odd side gains a leading row or column of zeros, as it does in pytorch-msssim."""
    height, width = pair.shape[2:]
    pair = np.pad(pair, ((0, 0), (0, 0), (height % 2, 0), (width % 2, 0)))
    rows = pair[:, :, ::2] + pair[:, :, 1::2]
    return (rows[..., ::2] + rows[..., 1::2]) / 4
