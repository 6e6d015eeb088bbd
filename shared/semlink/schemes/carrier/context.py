"""The patch codec's probability model, and the quantiser that consults it.

A level's magnitude is sent as a token; its sign and low bits go raw. The token's table is chosen by a
weighted sum of magnitudes from the same patch's earlier waves. All of that is integer arithmetic, so a
packet decodes alike on every CPU.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numba import njit

from semlink.core.arrays import Array
from semlink.schemes.carrier.fitted import FOLDER, load_arrays
from semlink.schemes.carrier.grid import PATCH
from semlink.schemes.carrier.transform import COEFFICIENTS, SCAN

MODEL_FILE = "patch_model.safetensors"

FLOORS = np.array([*range(8), *(lead << shift for shift in range(2, 12) for lead in (2, 3))])
"""The least magnitude of each token: one token each up to 7, then two an octave."""
MAX_LEVEL = 8191
TOKENS = len(FLOORS)
TOKEN_OF = np.searchsorted(FLOORS, np.arange(MAX_LEVEL + 1), "right") - 1
RAW_VALUES = 2 * np.diff(FLOORS, append=MAX_LEVEL + 1)
"""How many levels, of either sign, share each token but the first."""

STEPS = 1024
UNIT = 1 << 14
"""The fixed-point 1 of the weights."""
SCALES = 112
KINDS = np.where(SCAN % PATCH**2 == 0, 0, 1 + (SCAN >= PATCH**2))
"""Means, luma detail and chroma detail each have their own `SCALES` tables."""
TABLES = 3 * SCALES
BIT_PRICE = 0.13
"""The squared error, in squared steps, that the quantiser accepts to save one bit."""


class Model(NamedTuple):
    neighbours: Array
    """uint16 [shapes, 768, taps]: the earlier coefficients that predict each one."""
    weights: Array
    """uint16 [shapes, 768, taps], in 1/UNIT."""
    offsets: Array
    """int32 [shapes, 768, 2], in 1/UNIT: a constant, and one that is divided by the step."""
    counts: Array
    """int32 [TABLES + 3, TOKENS]: the tokens' frequencies, and then those of a patch's three modes."""

    def prices(self) -> Array:
        """The bits that each token costs, raw bits included: [TABLES + 3, TOKENS]."""
        bits = -np.log2(self.counts / self.counts.sum(axis=1, keepdims=True))
        bits[:TABLES, 1:] += np.log2(RAW_VALUES[1:])
        return bits

    def biases(self, step: int) -> Array:
        """The constant part of each weighted sum: int64 [shapes, 768]."""
        offsets = self.offsets.astype(np.int64)
        return 1 + offsets[..., 0] + 128 * offsets[..., 1] // _in_128ths(step)


@cache
def shipped() -> Model:
    return Model(**load_arrays(FOLDER / MODEL_FILE))


def _in_128ths(step: int) -> int:
    return (64 + step % 64) << (step // 64)


def step_size(step: int) -> float:
    """The quantiser step of an index below `STEPS`: from 0.5 up, 64 to the octave."""
    return _in_128ths(step) / 128


def quantise(model: Model, modes: Array, coefficients: Array, step: int) -> tuple[Array, Array, float]:
    """Coefficients [n, 768] to their levels and tables, both int [n, 768], and the bits that they need."""
    prices = model.prices()
    scaled = coefficients / np.float32(step_size(step))
    levels, tables, bits = _quantise(
        scaled, modes[:, 0].copy(), model.neighbours, model.weights, model.biases(step), prices, BIT_PRICE
    )
    return levels, tables, bits + prices[TABLES + np.arange(3), modes].sum()


@njit(cache=True, nogil=True)
def wave_tables(
    magnitudes: Array, shapes: Array, neighbours: Array, weights: Array, biases: Array, start: int, stop: int
) -> Array:
    """The tables of coefficients `start` to `stop`, given the earlier tokens' floors, int32 [n, 768]."""
    tables = np.empty((len(shapes), stop - start), np.int64)
    for patch, shape in enumerate(shapes):
        for k in range(start, stop):
            tables[patch, k - start] = _table(magnitudes, patch, shape, k, neighbours, weights, biases)
    return tables


@njit(cache=True, nogil=True, inline="always")
def _table(
    magnitudes: Array, patch: int, shape: int, k: int, neighbours: Array, weights: Array, biases: Array
) -> int:
    """Four tables to each octave of the expected magnitude. `frexp` is exact."""
    expected = biases[shape, k]
    for tap in range(neighbours.shape[2]):
        expected += np.int64(weights[shape, k, tap]) * magnitudes[patch, neighbours[shape, k, tap]]
    fraction, octave = math.frexp(float(expected))
    return KINDS[k] * SCALES + min(4 * octave + int(8 * fraction) - 8, SCALES - 1)


@njit(cache=True, nogil=True)
def _quantise(
    scaled: Array,
    shapes: Array,
    neighbours: Array,
    weights: Array,
    biases: Array,
    prices: Array,
    bit_price: float,
) -> tuple[Array, Array, float]:
    """Take the nearest level, or the next towards zero if the bits saved outweigh the error."""
    levels, tables = np.zeros(scaled.shape, np.int32), np.empty(scaled.shape, np.int32)
    magnitudes = np.zeros(scaled.shape, np.int32)
    bits = 0.0
    for patch, shape in enumerate(shapes):
        for k in range(COEFFICIENTS):
            table = _table(magnitudes, patch, shape, k, neighbours, weights, biases)
            size = abs(scaled[patch, k])
            level = min(int(size + 0.5), MAX_LEVEL)
            if level:
                saved = prices[table, TOKEN_OF[level]] - prices[table, TOKEN_OF[level - 1]]
                if 2 * (size - level) + 1 < bit_price * saved:
                    level -= 1
            levels[patch, k] = level if scaled[patch, k] > 0 else -level
            magnitudes[patch, k] = FLOORS[TOKEN_OF[level]]
            tables[patch, k] = table
            bits += prices[table, TOKEN_OF[level]]
    return levels, tables, bits
