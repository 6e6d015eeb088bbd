"""rx's work on a whole picture: MAE fills the holes, and a learned filter takes out part of the codec's error."""

from itertools import product

import numpy as np
from scipy import ndimage

from semlink.core.arrays import Array
from semlink.schemes.carrier import context, grid, mae
from semlink.schemes.carrier.grid import ACROSS, PATCH
from semlink.schemes.carrier.transform import LENGTHS
from semlink.schemes.carrier.visible import Received
from semlink.schemes.picture import filters

FILTER_FILE = "filter.onnx"
LEAST_SHOWN = 16
"""MAE is shown the known patches that are nearest to a hole, and at least this many."""
ERROR_PER_STEP = 0.2
"""Roughly the codec's RMS error, in quantiser steps."""
HOLE_ERROR = 16.0
"""Roughly MAE's, in grey levels."""
BORDER_GAIN = 1.2
"""The expected error is raised along the borders of each transform block, which shows the filter where they lie."""


def restore(received: Received, step: int, columns: int) -> Array:
    """The picture, in whole patches: uint8 [16 × rows, 16 × columns, 3]."""
    pixels = grid.join(inpaint(received.patches, received.holes, columns), columns)
    return filters.restore(pixels, expected_error(received, step, columns), f"carrier/{FILTER_FILE}")


def inpaint(patches: Array, holes: Array, columns: int) -> Array:
    """Patches [n, 16, 16, 3], of which some are known, with MAE's in the `holes` [n].

    MAE works on windows of 14×14 patches, which overlap so that every hole has its neighbours in view. It was
    trained with a quarter of the patches visible, and does better on a hole's neighbours than on a whole window.
    A hole whose window has nothing known takes the mean colour of the nearest patch that is.
    """
    filled = patches.reshape(-1, columns, PATCH, PATCH, 3).astype(np.float32)
    holes = holes.reshape(-1, columns)
    nearest = ndimage.distance_transform_edt(holes, return_distances=False, return_indices=True)
    filled[holes] = filled[tuple(nearest[:, holes])].mean(axis=(1, 2), keepdims=True)
    for (rows, inner_rows), (across, inner_across) in product(*map(_windows, holes.shape)):
        window, known = filled[rows, across], ~holes[rows, across]
        wanted = np.zeros_like(known)
        wanted[inner_rows, inner_across] = ~known[inner_rows, inner_across]
        if wanted.any() and known.any():
            distance = ndimage.distance_transform_edt(~wanted)
            shown = known & (distance <= max(np.sort(distance[known])[:LEAST_SHOWN][-1], 1))
            latents = mae.encode(window[shown], _places(shown))
            window[wanted] = mae.decode(latents, _places(shown))[_places(wanted)].clip(0, 255)
    return filled.reshape(patches.shape)


def expected_error(received: Received, step: int, columns: int) -> Array:
    """The RMS error that the filter is told of each pixel: float32 [16 × rows, 16 × columns]."""
    coded = max(ERROR_PER_STEP * context.step_size(step), 1)
    errors = np.where(received.holes, np.hypot(coded, HOLE_ERROR), coded)
    lengths = np.array(LENGTHS)[:, None]
    on_border = (np.arange(PATCH) + filters.STRIDE) % lengths < 2 * filters.STRIDE
    gains = np.where(on_border, BORDER_GAIN, 1)
    down, across = np.divmod(received.shapes, len(LENGTHS))
    blocks = errors[:, None, None] * gains[down][:, :, None] * gains[across][:, None, :]
    return grid.join(blocks.astype(np.float32), columns)[..., 0]


def _windows(length: int) -> list[tuple[slice, slice]]:
    """Along one side, each window's patches, and those within it whose holes it fills."""
    windows, done = [], 0
    while done < length:
        start = max(min(done - 1, length - ACROSS), 0)
        end = length if start + ACROSS >= length else start + ACROSS - 1
        windows.append((slice(start, start + ACROSS), slice(done - start, end - start)))
        done = end
    return windows


def _places(chosen: Array) -> Array:
    """MAE's numbers for the chosen patches of a window, which may be smaller than a tile."""
    down, across = np.nonzero(chosen)
    return down * ACROSS + across
