"""Gaussian values by the ziggurat method (Marsaglia and Tsang, 2000), on the SFC64 generator.

They are those of NumPy's `standard_normal` in float32, bit for bit. NumPy branches on each value's sign, and calls its
generator through a pointer, which makes noise the slowest stage of a channel.
"""

import math

import numba
import numpy as np

from semlink.core.arrays import Array

LAYERS, TAIL_START = 256, 3.6541528853610088
LEAST_COUNT = 1024
"""NumPy draws fewer values in less time than it takes to hand over the generator's state."""


def _tables() -> tuple[Array, Array, Array]:
    """For each layer: the 23-bit magnitude below which it lies under the curve, one step's width, and the density."""

    def density(x: float) -> float:
        return math.exp(-x * x / 2)

    area = TAIL_START * density(TAIL_START) + math.sqrt(math.pi / 2) * math.erfc(TAIL_START / math.sqrt(2))
    edges = [TAIL_START]
    while len(edges) < LAYERS - 1:
        edges.insert(0, math.sqrt(-2 * math.log(area / edges[0] + density(edges[0]))))
    widths, inner = np.array([area / density(TAIL_START), *edges]), np.array([TAIL_START, 0, *edges[:-1]])
    return (
        np.rint(inner / widths * 2**23).astype(np.uint32),
        (widths / 2**23).astype(np.float32),
        np.array([1, *map(density, edges)], np.float32),
    )


_LIMITS, _STEPS, _DENSITIES = _tables()
State = tuple[np.uint64, np.uint64, np.uint64, np.uint64, bool, np.uint64]
"""SFC64's four words, whether half of its last output is unused, and that half."""


def standard_normal(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """`rng.standard_normal(shape, np.float32)`, which also leaves `rng` in the same state."""
    source = rng.bit_generator
    if math.prod(shape) < LEAST_COUNT or not isinstance(source, np.random.SFC64):
        return rng.standard_normal(shape, np.float32)
    values, state = np.empty(shape, np.float32), source.state
    state["has_uint32"], state["uinteger"] = _fill(
        values.reshape(-1), state["state"]["state"], bool(state["has_uint32"]), np.uint64(state["uinteger"])
    )
    source.state = state
    return values


@numba.njit(cache=True, nogil=True)
def _fill(values: Array, words: Array, has_half: bool, half: np.uint64) -> tuple[int, int]:
    state, count = (words[0], words[1], words[2], words[3], has_half, half), 0
    while count < len(values):
        bits, state = _next_bits(state)
        layer, magnitude, sign = bits & 0xFF, bits >> 9, np.float32(1 - (bits >> 7 & 2))
        x = np.float32(magnitude) * _STEPS[layer]
        if magnitude < _LIMITS[layer]:
            values[count] = sign * x
            count += 1
        elif layer:
            height, state = _next_uniform(state)
            low, high = _DENSITIES[layer], _DENSITIES[layer - 1]
            values[count] = sign * x
            count += (high - low) * height + low < math.exp(-0.5 * x * x)
        else:
            x, state = _from_tail(state)
            values[count] = -x if magnitude >> 8 & 1 else x
            count += 1
    words[0], words[1], words[2], words[3] = state[:4]
    return int(state[4]), int(state[5])


@numba.njit
def _from_tail(state: State) -> tuple[np.float32, State]:
    while True:
        first, state = _next_uniform(state)
        second, state = _next_uniform(state)
        x, y = -np.float32(1 / TAIL_START) * np.log1p(-first), -np.log1p(-second)
        if y + y > x * x:
            return np.float32(TAIL_START) + x, state


@numba.njit
def _next_uniform(state: State) -> tuple[np.float32, State]:
    bits, state = _next_bits(state)
    return np.float32(bits >> 8) * np.float32(2.0**-24), state


@numba.njit
def _next_bits(state: State) -> tuple[np.int64, State]:
    """32 of them: the low half of an output first."""
    a, b, c, counter, has_half, half = state
    if has_half:
        return np.int64(half), (a, b, c, counter, False, half)
    output, turned = a + b + counter, c << np.uint64(24) | c >> np.uint64(40)
    a, b, c = b ^ b >> np.uint64(11), c + (c << np.uint64(3)), turned + output
    return np.int64(output) & 0xFFFFFFFF, (a, b, c, counter + np.uint64(1), True, output >> np.uint64(32))
