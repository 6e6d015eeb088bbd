"""The table of bit allocators. Each returns int64 [batch, features], and spends the whole budget."""

from collections.abc import Callable, Iterable

import numba
import numpy as np

from semlink.arrays import Array
from semlink.schemes.semantic import error_model, policy
from semlink.schemes.semantic.problem import Problem
from semlink.schemes.semantic.quantiser import MAX_BITS, reliable_first

Generators = Iterable[np.random.Generator]
"""One for each item, made only if it is asked for."""


def even(problem: Problem, _: Generators) -> Array:
    """EAM. Bits left over go to the features that are sent first."""
    each, spare = divmod(problem.budget, problem.weights.shape[1])
    return np.broadcast_to(each + (np.arange(problem.weights.shape[1]) < spare), problem.weights.shape)


def by_ratio(problem: Problem, _: Generators) -> Array:
    """RBAM: bits in proportion to importance, rounded, within 1 to 8."""
    return np.stack([_apportion(weights, problem.budget) for weights in problem.weights])


def at_random(problem: Problem, generators: Generators) -> Array:
    """RAM: one bit each, and the rest drawn at random."""
    count = problem.weights.shape[1]
    draws = (rng.choice(count * (MAX_BITS - 1), problem.budget - count, replace=False) for rng in generators)
    return 1 + np.stack([np.bincount(drawn % count, minlength=count) for drawn in draws])


def greedy(problem: Problem, _: Generators) -> Array:
    """Add bits where they lower the expected distortion most, knowing each position's error rate."""
    count, layered = problem.weights.shape[1], problem.packing == "layered"
    allocations = []
    for weights, rates in zip(problem.weights, problem.error_rates, strict=True):
        if layered:  # planes are taken as full, since where a bit lands depends on the allocation itself
            ranks = np.minimum(np.arange(MAX_BITS * count), problem.budget - 1).reshape(MAX_BITS, count)
            cases = rates[reliable_first(problem.budget, problem.modulation)[ranks]]
        else:
            cases = error_model.by_start(rates)
        errors = error_model.squared_errors(cases, problem.bit_moments, problem.quantiser_range)
        allocations.append(_climb(weights, errors, problem.budget, not layered))
    return np.stack(allocations)


ALLOCATORS: dict[str, Callable[[Problem, Generators], Array]] = {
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


@numba.njit(cache=True, nogil=True)
def _climb(weights: Array, errors: Array, budget: int, sequential: bool) -> Array:
    """From one bit each, repeat the step of 1 to 3 bits with the best gain a bit.

    In a sequential stream, a step also moves every later feature to other positions, and that is counted.
    """
    count = len(weights)
    depths = np.ones(count, np.int64)
    spent = count
    while spent < budget:
        best, best_feature, best_step = -np.inf, 0, 0
        for step in range(1, min(3, budget - spent) + 1):
            end, later = spent, 0.0
            for feature in range(count - 1, -1, -1):
                depth = depths[feature]
                end -= depth
                case = end if sequential else feature
                if depth + step <= MAX_BITS:
                    gain = (
                        later + weights[feature] * (errors[depth, case] - errors[depth + step, case])
                    ) / step
                    if gain >= best:
                        best, best_feature, best_step = gain, feature, step
                if sequential:
                    later += weights[feature] * (errors[depth, case] - errors[depth, case + step])
        depths[best_feature] += best_step
        spent += best_step
    return depths
