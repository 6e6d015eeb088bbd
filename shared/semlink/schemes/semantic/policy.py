"""DPPO at run time (paper A, Section IV-B): the state, the dynamic action mask, and the trained actor."""

from functools import lru_cache
from pathlib import Path

import numba
import numpy as np
from onnxruntime import InferenceSession

from semlink.core.arrays import Array
from semlink.models.graphs import open_graph
from semlink.schemes.semantic.allocation import AllocationProblem
from semlink.schemes.semantic.quantiser import MAX_BITS

STATE_SIZE = 15
USUAL_BITS_LEFT = 600 / 512
"""For each of the task's features, halfway through an allocation. It centres that part of the state."""


@lru_cache(maxsize=16)
def _actor(graph: Path, _modified: int) -> InferenceSession:
    return open_graph(graph, threads=1)


def allocate(name: str, problem: AllocationProblem) -> Array:
    """Walk the features in order, and give each the depth that the actor likes best among those allowed."""
    graph = problem.task.policy(name)
    with problem.task.reading(graph.name):
        return _walk(_actor(graph, graph.stat().st_mtime_ns), problem)


def _walk(actor: InferenceSession, problem: AllocationProblem) -> Array:
    batch, count = problem.weights.shape
    depths = np.empty((batch, count), np.int64)
    spent, budgets = np.zeros(batch, np.int64), np.full(batch, problem.budget)
    ahead = weight_ahead(problem.weights)
    for feature in range(count):
        state, mask = observe(
            feature, spent, budgets, problem.weights, ahead, problem.snr_db, problem.error_rates,
            problem.modulation.axis_bits,
        )  # fmt: skip
        logits = actor.run(["logits"], {"state": state})[0]
        if not np.isfinite(logits).all():
            raise ValueError("it gives NaN or infinity")
        depths[:, feature] = 1 + (logits + mask).argmax(axis=1)
        spent += depths[:, feature]
    return depths


def weight_ahead(weights: Array) -> Array:
    """The importance of each feature and all after it."""
    return np.ascontiguousarray(np.cumsum(weights[:, ::-1], axis=1)[:, ::-1])


@numba.njit(cache=True, nogil=True)
def observe(
    feature: int,
    spent: Array,
    budgets: Array,
    weights: Array,
    ahead: Array,
    snr_db: Array,
    error_rates: Array,
    axis_bits: int,
) -> tuple[Array, Array]:
    """The state [batch, 15], and the mask [batch, 8] to add to the logits.

    The mask leaves each later feature at least 1 bit and at most 8.
    """
    batch, count = weights.shape
    state = np.zeros((batch, STATE_SIZE), np.float32)
    mask = np.full((batch, MAX_BITS), -1e9, np.float32)
    later = count - feature - 1
    for item in range(batch):
        start, last, row = spent[item], budgets[item] - 1, state[item]
        left = budgets[item] - start
        mask[item, max(1, left - MAX_BITS * later) - 1 : min(MAX_BITS, left - later)] = 0
        row[0] = min(weights[item, feature] * count, 5) - 1
        row[1] = min(weights[item, feature] * (later + 1) / ahead[item, feature], 5) - 1
        row[2] = 2 * feature / count - 1
        row[3] = min(left / (later + 1), 4) - 2
        row[4] = left / (USUAL_BITS_LEFT * count) - 1
        row[5 + min(start % axis_bits, 2)] = 1
        row[8] = min(max(snr_db[item, start], -20), 40) / 10 - 1
        row[9] = min(max(snr_db[item, last], -20), 40) / 10 - 1
        for bit in range(4):
            row[10 + bit] = 4 * error_rates[item, min(start + bit, last)] - 1
        row[14] = 4 * error_rates[item, last - last % axis_bits] - 1
    return state, mask
