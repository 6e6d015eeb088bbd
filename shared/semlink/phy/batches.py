"""Arithmetic on arrays whose first axis is the batch, and in which no item's result depends on another's."""

from dataclasses import fields, replace
from typing import Any

import numba
import numpy as np

from semlink.core.arrays import Array

TINY = np.float32(1e-30)
"""Keeps a division by a power finite when there is silence."""


def power(values: Array) -> Array:
    if (
        isinstance(values, np.ndarray)
        and values.dtype == np.complex64
        and values.flags.carray
        and values.ndim
    ):
        return _power(values.ravel()).reshape(values.shape)
    return values.real**2 + values.imag**2


@numba.njit(cache=True, nogil=True)
def _power(values: Array) -> Array:
    """One pass for the usual case, where numpy makes three."""
    powers = np.empty(len(values), np.float32)
    for i in range(len(values)):
        powers[i] = values[i].real * values[i].real + values[i].imag * values[i].imag
    return powers


def item_sum(values: Array) -> Array:
    """The values are put in one layout first, as the order of a sum changes its rounding."""
    return np.ascontiguousarray(values).reshape(len(values), -1).sum(axis=1)


def item_mean(values: Array) -> Array:
    return item_sum(values) / values[0].size


def antenna_mean(values: Array) -> Array:
    """The mean of [batch, rx, tx, ...] over the antenna pairs."""
    return values[:, 0, 0] if values.shape[1:3] == (1, 1) else values.mean(axis=(1, 2))


def per_item(values: Array, like: Array) -> Array:
    """[batch] values with the axes and the precision that let them multiply `like`."""
    dtype = like.dtype if np.iscomplexobj(values) else like.real.dtype
    return values.astype(dtype).reshape(-1, *[1] * (like.ndim - 1))


def choose(condition: Array, chosen: Any, other: Any) -> Any:
    """Item by item, `chosen` where `condition` [batch] holds and `other` elsewhere: arrays, or dataclasses of them."""
    if isinstance(chosen, np.ndarray):
        return np.where(condition.reshape(-1, *[1] * (chosen.ndim - 1)), chosen, other)
    names = [field.name for field in fields(chosen)]
    return replace(
        other, **{name: choose(condition, getattr(chosen, name), getattr(other, name)) for name in names}
    )


def phasors(radians: Array) -> Array:
    """exp(j · radians) as complex64. The angles are reduced first, so that large ones keep their precision."""
    reduced = (radians - 2 * np.pi * np.rint(radians / (2 * np.pi))).astype(np.float32)
    result = np.empty(reduced.shape, np.complex64)
    result.real, result.imag = np.cos(reduced), np.sin(reduced)
    return result


def chance_level(count: Array | float) -> Array:
    """What the mean power of `count` complex Gaussian values of variance 1 passes about once in 10,000 times.

    It fits the gamma distribution's quantile, with a tenth added because the variance is only estimated.
    """
    return 1.1 + 3.7 / np.sqrt(count) + 4.5 / np.asarray(count)
