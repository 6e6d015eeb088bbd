"""Paper A's dithered uniform quantiser (Eq. 7), and the two ways to lay its bits on QAM symbols."""

import numba
import numpy as np

from semlink.core.arrays import Array, Bits
from semlink.phy.qam import Modulation

MAX_BITS = 8


def quantise(values: Array, depths: Array, limit: float, rng: np.random.Generator) -> Array:
    """Each value's cell among 2^depth over ±limit, after adding a dither of one cell. rx never subtracts it."""
    cells = 1 << depths
    position = (values + limit) / (2 * limit) * cells + rng.random(values.shape) - 0.5
    return np.minimum(np.maximum(position, 0).astype(np.int64), cells - 1)


def dequantise(indices: Array, depths: Array, limit: float) -> Array:
    return limit * (2 * (indices + 0.5) / (1 << depths) - 1)


def bit_planes(depths: Array) -> Array:
    """For each bit of `write_indices`, its place in its index: 0 is the most significant."""
    ends = np.cumsum(depths)
    return np.arange(ends[-1]) - (ends - depths).repeat(depths)


@numba.njit(cache=True)
def write_indices(indices: Array, depths: Array) -> Bits:
    """Each index in its own number of bits, most significant first."""
    bits, place = np.empty(depths.sum(), np.uint8), 0
    for feature in range(len(depths)):
        for shift in range(depths[feature] - 1, -1, -1):
            bits[place] = indices[feature] >> shift & 1
            place += 1
    return bits


@numba.njit(cache=True)
def read_indices(bits: Bits, depths: Array) -> Array:
    """The inverse of `write_indices`, from at least as many bits as it writes."""
    indices, place = np.zeros(len(depths), np.int64), 0
    for feature in range(len(depths)):
        for _ in range(depths[feature]):
            indices[feature] = 2 * indices[feature] + bits[place]
            place += 1
    return indices


def reliable_first(num_bits: int, modulation: Modulation) -> Array:
    """A stream's positions: every sign bit, best slot first, then every second bit of an axis, and so on."""
    return np.argsort(np.arange(num_bits) % modulation.axis_bits, kind="stable")


def positions(depths: Array, packing: str | None, modulation: Modulation) -> Array:
    """Where each bit of `write_indices` goes in the stream that is modulated.

    `sequential` keeps each feature's bits together, as the paper does. `layered` puts every feature's top bit
    on the most reliable positions, then every second bit, and so on.
    """
    count = int(depths.sum())
    if packing != "layered":
        return np.arange(count)
    places = np.empty(count, np.intp)
    places[np.argsort(bit_planes(depths), kind="stable")] = reliable_first(count, modulation)
    return places
