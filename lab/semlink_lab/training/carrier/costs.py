"""Fit the linear guess of a patch from its borders."""

import numpy as np

from semlink.core.arrays import Array
from semlink.schemes.carrier import costs
from semlink.schemes.carrier.grid import split
from semlink_lab.training.carrier.ridge import Ridge
from semlink_lab.training.progress import steps

ERROR_FLOOR = 20_000
"""The guess weights a patch by 1 / (its energy + this), or the few busiest would decide the fit."""


def fit_guess(photos: Array) -> Array:
    fits = [Ridge() for _ in range(3)]
    for photo in steps(photos, "border guess"):
        strips, inside = costs.surroundings(split(photo))
        weights = 1 / (np.square(inside).sum(axis=(0, 2)) + ERROR_FLOOR)
        for fit, features, targets in zip(fits, strips, inside, strict=True):
            fit.add(features, targets, weights)
    return np.array([fit.solve(1e-3) for fit in fits], np.float32)
