"""The table of bit allocators. Each returns int64 [batch, features], and spends the whole budget."""

import itertools
from collections.abc import Callable, Iterable
from functools import cache

import numba
import numpy as np

from semlink.core.arrays import Array
from semlink.schemes.semantic import error_model, policy
from semlink.schemes.semantic.allocation import AllocationProblem
from semlink.schemes.semantic.quantiser import MAX_BITS, reliable_first

Generators = Iterable[np.random.Generator]
"""One for each item, made only if it is asked for."""


def even(problem: AllocationProblem, _: Generators) -> Array:
    """EAM. Bits left over go to the features that are sent first."""
    each, spare = divmod(problem.budget, problem.weights.shape[1])
    return np.broadcast_to(each + (np.arange(problem.weights.shape[1]) < spare), problem.weights.shape)


def by_ratio(problem: AllocationProblem, _: Generators) -> Array:
    """RBAM: bits in proportion to importance, rounded, within 1 to 8."""
    if (problem.weights == problem.weights[0]).all():  # as under static importance
        return np.broadcast_to(_apportion(problem.weights[0], problem.budget), problem.weights.shape)
    return np.stack([_apportion(weights, problem.budget) for weights in problem.weights])


def at_random(problem: AllocationProblem, generators: Generators) -> Array:
    """RAM: one bit each, and the rest drawn at random."""
    count = problem.weights.shape[1]
    draws = (rng.choice(count * (MAX_BITS - 1), problem.budget - count, replace=False) for rng in generators)
    return 1 + np.stack([np.bincount(drawn % count, minlength=count) for drawn in draws])


def greedy(problem: AllocationProblem, _: Generators) -> Array:
    """Add bits where they lower the expected distortion most, knowing each position's error rate."""
    count, layered = problem.weights.shape[1], problem.packing == "layered"
    steps = _steps(1 if layered else problem.modulation.axis_bits)
    allocations = []
    for weights, rates in zip(problem.weights, problem.error_rates, strict=True):
        if layered:  # planes are taken as full, since where a bit lands depends on the allocation itself
            ranks = np.minimum(np.arange(MAX_BITS * count), problem.budget - 1).reshape(MAX_BITS, count)
            cases = rates[reliable_first(problem.budget, problem.modulation)[ranks]]
        else:
            cases = error_model.by_start(rates)
        errors = error_model.squared_errors(
            cases, problem.task.tables.bit_moments, problem.task.manifest.quantiser_range
        )
        allocations.append(_climb(weights, errors, problem.budget, steps, not layered))
    return np.stack(allocations)


ALLOCATORS: dict[str, Callable[[AllocationProblem, Generators], Array]] = {
    "dppo": lambda problem, _: policy.allocate("dppo", problem),
    "dppo-str": lambda problem, _: policy.allocate("dppo-str", problem),
    "eam": even,
    "rbam": by_ratio,
    "ram": at_random,
    "greedy": greedy,
}
WITHOUT_ISR = {"dppo-str"}
"""Allocators whose importance is STR alone."""


@numba.njit(cache=True, nogil=True)
def _apportion(weights: Array, budget: int) -> Array:
    """Sainte-Laguë's method: scale the weights until their rounded values fill the budget."""
    low, high = 1e-3, 1e15
    for _ in range(32):
        scale, total = np.sqrt(low * high), 0
        for weight in weights:
            total += max(int(min(weight * scale + 0.5, MAX_BITS)), 1)
        low, high = (scale, high) if total <= budget else (low, scale)
    depths = np.maximum(np.minimum(weights * low + 0.5, MAX_BITS).astype(np.int64), 1)
    for _ in range(budget - depths.sum()):  # ties
        depths[np.argmax(np.where(depths < MAX_BITS, weights / (depths + 0.5), -1))] += 1
    return depths


@cache
def _steps(period: int) -> Array:
    """The bits that a step may add to three neighbouring features: [steps, 3].

    Each adds a multiple of `period`, the bits of a QAM axis, so later features keep their places in their
    symbols. The last, a single bit, spends what is left when no other fits.
    """
    shapes = [(3, 0, 0), (4, 0, 0), *itertools.product((1, 2), (0, 1, 2), (0, 1, 2))] if period > 1 else []
    return np.array([*(shape for shape in shapes if sum(shape) % period == 0), (1, 0, 0)])


@numba.njit(cache=True, nogil=True)
def _climb(weights: Array, errors: Array, budget: int, steps: Array, sequential: bool) -> Array:
    """From one bit each, repeat the step with the best gain a bit.

    `errors` is [depth, case], where a case is a feature's start in a sequential stream, else the feature.
    """
    count = len(weights)
    depths = np.ones(count, np.int64)
    spent = count
    while spent < budget:
        best, best_feature, best_step = -np.inf, 0, 0
        for step in range(len(steps)):
            added = steps[step].sum()
            if added > budget - spent or (step == len(steps) - 1 and best > -np.inf):
                continue
            start, moved = spent, 0.0  # `moved` is what the later features gain by starting `added` later
            for first in range(count - 1, -1, -1):
                start -= depths[first]
                gain, old, new = moved, start, start
                for feature in range(first, min(first + 3, count)):
                    before, after = depths[feature], depths[feature] + steps[step, feature - first]
                    if after > MAX_BITS:
                        break
                    if sequential:
                        # `moved` took this neighbour as shifted whole; put its real change in that place.
                        assumed = old + added if feature > first else old
                        gain += weights[feature] * (errors[before, assumed] - errors[after, new])
                    else:
                        gain += weights[feature] * (errors[before, feature] - errors[after, feature])
                    old, new = old + before, new + after
                if new - old == added and gain / added >= best:
                    best, best_feature, best_step = gain / added, first, step
                if sequential:
                    depth = depths[first]
                    moved += weights[first] * (errors[depth, start] - errors[depth, start + added])
        for feature in range(best_feature, min(best_feature + 3, count)):
            depths[feature] += steps[best_step, feature - best_feature]
        spent += steps[best_step].sum()
    return depths
