"""The tuned link's usual way: each quantised component is one level of a dense QAM axis.

Noise then moves a value to a neighbouring level, where a flipped bit would move it far, so there is no cliff.
"""

import numpy as np

from semlink.core.arrays import Array
from semlink.link.segments import Levels
from semlink.schemes.semantic.axes import Axes

STEPS = np.array([1, 1.596, 0.9957, 0.5860, 0.3352, 0.1881, 0.1041])
ERRORS = np.array([1, 0.3634, 0.1188, 0.03744, 0.01154, 0.003490, 0.001040])
"""By its bits, the step and the squared error of the best uniform quantiser for a unit Gaussian (Max, 1960).

Six bits an axis is 4096-QAM, the densest of IEEE 802.11be.
"""
NEGLIGIBLE = 0.02
"""A further bit is not sent if it would remove less than this share of what the noise leaves."""


def allocate(axes: Axes, weights: Array, snr: Array, budget_bits: int | None) -> tuple[Array, float] | None:
    """Each component's bits, and the expected weighted error; or None if the budget lacks a bit for each."""
    gathered = axes.total(axes.power * snr)
    sent, kept = gathered > 0, gathered / (1 + gathered)
    spare = len(weights) * len(ERRORS) if budget_bits is None else budget_bits - int(sent.sum())
    if spare < 0:
        return None
    removed = np.outer(kept, -np.diff(ERRORS[1:]))
    component, bit = np.nonzero(removed > NEGLIGIBLE * (1 - kept[:, None]))
    best = np.argsort(-weights[component] * removed[component, bit], kind="stable")[:spare]
    depths = sent + np.bincount(component[best], minlength=len(weights))
    return depths, float(weights[:-1] @ (1 - kept * (1 - ERRORS[depths]))[:-1])


def to_levels(values: Array, depths: Array, axes: Axes) -> Levels:
    """Quantise the components, and space each axis's levels so that it has its power."""
    half = (1 << depths) // 2
    indices = np.clip(np.floor(values / STEPS[depths]) + half, 0, np.maximum(2 * half - 1, 0)).astype(
        np.int64
    )
    on_axis = depths[axes.components]
    spacing = STEPS[on_axis] * np.sqrt(axes.power / (1 - ERRORS[on_axis]))
    return Levels(indices[axes.components], on_axis, spacing)


def dequantise(estimates: Array, depths: Array) -> Array:
    """From the estimates of the levels, which `to_levels` brought to a variance of 1, to the components'."""
    return estimates * np.sqrt(1 - ERRORS[depths])
