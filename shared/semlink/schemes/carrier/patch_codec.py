"""Patches to packets that decode independently, within a budget of bits.

A packet is one ANS stream: its patches' modes, their tokens wave by wave, then the raw bits. Every string of
bits is a valid packet, and takes the same time and memory to read.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from semlink.core.arrays import Array, Bits
from semlink.schemes.carrier import ans, context, transform
from semlink.schemes.carrier.context import FLOORS, RAW_VALUES, STEPS, TABLES, TOKEN_OF, Model
from semlink.schemes.carrier.transform import COEFFICIENTS, SHAPES, TILTS, WAVES

FIRST_STEP = 300
HALVING = 80
"""Roughly how many step indices halve the bits."""
_RAW_CHOICES = np.where(FLOORS > 0, RAW_VALUES, 1)
"""How many levels share each token. Zero has no sign."""


class Quantised(NamedTuple):
    step: int
    modes: Array
    levels: Array
    tables: Array
    bits: float
    """The model's estimate, which is short of the truth by about 22 bits a packet."""


def quantise(model: Model, patches: Array, step: int) -> Quantised:
    """Transform and quantise patches [n, 16, 16, 3] at the step index `step`."""
    modes, coefficients = transform.analyse(patches, context.step_size(step))
    return Quantised(step, modes, *context.quantise(model, modes, coefficients, step))


def guess_step(model: Model, patches: Array, budget: float) -> int:
    """About the step index that spends `budget` bits, from a look at a few of the patches."""
    sample = patches[:: 1 + len(patches) // 48]
    guess = quantise(model, sample, FIRST_STEP).bits * len(patches) / len(sample)
    return int(np.clip(FIRST_STEP + HALVING * math.log2(guess / budget), 0, STEPS - 1))


def quantise_within(model: Model, patches: Array, budget: float) -> Quantised:
    """The finest quantisation whose estimate is within `budget` bits, or else the coarsest there is.

    A first guess settles the transforms. Secant steps inside a bracket do the rest.
    """
    step = guess_step(model, patches, budget)
    modes, coefficients = transform.analyse(patches, context.step_size(step))
    too_fine, fits, halving = -1, STEPS, float(HALVING)
    best = last = None
    while fits - too_fine > 1:
        trial = Quantised(step, modes, *context.quantise(model, modes, coefficients, step))
        if trial.bits <= budget:
            fits, best = step, trial
        else:
            too_fine = step
        if last is not None:
            gain = math.log2(last.bits / trial.bits) / (step - last.step)
            halving = 1 / gain if gain > 1 / STEPS else 2 * halving
        last = trial
        step = min(max(math.ceil(step + halving * math.log2(trial.bits / budget)), too_fine + 1), fits - 1)
    return best or trial


def restore(step: int, modes: Array, levels: Array) -> Array:
    """Levels [n, 768] back to patches, float32 [n, 16, 16, 3]."""
    return transform.synthesise(modes, levels * np.float32(context.step_size(step)))


def write(model: Model, quantised: Quantised, members: Array) -> Bits:
    """The packet that holds the patches `members`."""
    levels, edges = quantised.levels[members], ans.interval_edges(model.counts)
    tokens = TOKEN_OF[np.abs(levels)]
    symbols = np.concatenate([quantised.modes[members].ravel(), *_by_wave(tokens)])
    tables = np.concatenate([_mode_tables(len(members)).ravel(), *_by_wave(quantised.tables[members])])
    starts = edges[tables, symbols]
    levels, tokens = levels[tokens > 0], tokens[tokens > 0]
    raw, raw_widths = 2 * (np.abs(levels) - FLOORS[tokens]) + (levels < 0), ans.TOTAL // RAW_VALUES[tokens]
    return ans.write(
        np.concatenate([starts, raw * raw_widths]),
        np.concatenate([edges[tables, symbols + 1] - starts, raw_widths]),
    )


def read(model: Model, packets: Sequence[Bits], sizes: Sequence[int], step: int) -> tuple[Array, Array]:
    """The modes [n, 3] and levels [n, 768] in one or more packets, which hold `sizes` patches each."""
    reader = ans.Reader(packets, np.repeat(np.arange(len(sizes)), sizes))
    edges, biases = ans.interval_edges(model.counts), model.biases(step)
    modes = np.minimum(reader.read(edges, _mode_tables(sum(sizes))), [SHAPES - 1, TILTS - 1, TILTS - 1])
    shapes = modes[:, 0].copy()
    levels = np.zeros((len(modes), COEFFICIENTS), np.int32)
    for start, stop in pairwise(WAVES):
        tables = context.wave_tables(levels, shapes, model.neighbours, model.weights, biases, start, stop)
        levels[:, start:stop] = FLOORS[reader.read(edges, tables)]
    raw = reader.read_uniform(_RAW_CHOICES[TOKEN_OF[levels]])
    return modes, ((levels + (raw >> 1)) * (1 - 2 * (raw & 1))).astype(np.int32)


def _mode_tables(count: int) -> Array:
    return np.tile(TABLES + np.arange(3), (count, 1))


def _by_wave(values: Array) -> list[Array]:
    return [values[:, start:stop].ravel() for start, stop in pairwise(WAVES)]
