"""A nested quantiser for unit Gaussians, and its reconstruction from soft bits.

Cell edges are evenly spaced in Φ(x / √3), the high-rate optimum. Dropping an index's last bit gives the index
of the quantiser one bit coarser, so each bit plane has a worth of its own.
"""

import numba
import numpy as np
from scipy.special import ndtr, ndtri

from semlink.core.arrays import Array
from semlink.schemes.semantic.quantiser import MAX_BITS


def _tables() -> tuple[Array, Array]:
    """Each depth's cell probabilities and centroids, padded with zeros: [9, 256]."""
    chances, centroids = np.zeros((2, MAX_BITS + 1, 1 << MAX_BITS))
    for depth in range(MAX_BITS + 1):
        edges = np.sqrt(3) * ndtri(np.linspace(0, 1, (1 << depth) + 1))
        density = np.exp(-(edges**2) / 2) / np.sqrt(2 * np.pi)
        chances[depth, : 1 << depth] = np.diff(ndtr(edges))
        centroids[depth, : 1 << depth] = -np.diff(density) / np.diff(ndtr(edges))
    return chances, centroids


CHANCES, CENTROIDS = _tables()
PLANE_WORTH = np.diff((CHANCES * CENTROIDS**2).sum(axis=1))
"""The squared error that each further bit removes: [8]."""


def quantise(values: Array, depths: Array) -> Array:
    return np.minimum((ndtr(values / np.sqrt(3)) * (1 << depths)).astype(np.int64), (1 << depths) - 1)


def posterior_means(llr: Array, depths: Array) -> Array:
    """E[value | the LLRs of its bits]. With no information, that is 0."""
    return _posterior_means(np.clip(llr, -30, 30), depths, CHANCES, CENTROIDS)


@numba.njit(cache=True, nogil=True)
def _posterior_means(llr: Array, depths: Array, chances: Array, centroids: Array) -> Array:
    means = np.zeros(len(depths), np.float32)
    likelihood = np.empty(1 << MAX_BITS)
    position = 0
    for component, depth in enumerate(depths):
        likelihood[0] = 1
        for plane in range(depth):
            one = 1 / (1 + np.exp(llr[position]))
            position += 1
            for cell in range((1 << plane) - 1, -1, -1):
                likelihood[2 * cell + 1] = likelihood[cell] * one
                likelihood[2 * cell] = likelihood[cell] * (1 - one)
        total = moment = 0.0
        for cell in range(1 << depth):
            total += likelihood[cell] * chances[depth, cell]
            moment += likelihood[cell] * chances[depth, cell] * centroids[depth, cell]
        means[component] = moment / total
    return means
