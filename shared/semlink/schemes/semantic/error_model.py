"""What a quantised feature is expected to suffer when its bits flip independently.

A feature a of b bits is rebuilt as â = Σ γ·2^−l · s_l, where s_l = ±1 is its l-th bit. A flip rate p scales
the mean of s_l by 1 − 2p, so the moments of (a, s_1, …, s_b) in the knowledge base give E[a·â] and E[â²].
"""

import numba
import numpy as np

from semlink.core.arrays import Array
from semlink.schemes.semantic.quantiser import MAX_BITS, quantise


def measure_bit_moments(features: Array, limit: float, rng: np.random.Generator) -> Array:
    """`Tables.bit_moments`, pooled over standardised training features."""
    values = features.ravel()
    moments = np.zeros((MAX_BITS + 1,) * 3, np.float32)
    for depth in range(1, MAX_BITS + 1):
        indices = quantise(values, np.array(depth), limit, rng)
        rows = np.stack([values, *(2.0 * (indices >> shift & 1) - 1 for shift in reversed(range(depth)))])
        moments[depth, : depth + 1, : depth + 1] = rows @ rows.T / len(values)
    return moments


@numba.njit(cache=True, nogil=True, fastmath=True)
def rebuilt_moments(error_rates: Array, moments: Array, limit: float) -> tuple[Array, Array]:
    """E[a·â] and E[â²], each [9, n], for a feature of each depth.

    `error_rates[l, i]` is the flip rate of the l-th bit in the i-th of n cases.
    """
    count = error_rates.shape[1]
    gain = np.zeros((MAX_BITS + 1, count), np.float32)
    power = np.zeros((MAX_BITS + 1, count), np.float32)
    kept = np.empty((MAX_BITS, count), np.float32)
    for bit in range(MAX_BITS):
        for i in range(count):
            kept[bit, i] = limit / (2 << bit) * (1 - 2 * error_rates[bit, i])
    for depth in range(1, MAX_BITS + 1):
        for bit in range(depth):
            own, with_feature = np.float32((limit / (2 << bit)) ** 2), moments[depth, 0, bit + 1]
            for i in range(count):
                gain[depth, i] += kept[bit, i] * with_feature
                power[depth, i] += own
            for other in range(bit):
                joint = 2 * moments[depth, other + 1, bit + 1]
                for i in range(count):
                    power[depth, i] += joint * kept[bit, i] * kept[other, i]
    return gain, power


def by_start(stream_rates: Array) -> Array:
    """`error_rates` for a feature that starts at each position of a sequential stream, or just past its end."""
    padded = np.concatenate([stream_rates, np.full(MAX_BITS, 0.5)]).astype(np.float32)
    return np.stack([padded[bit : bit + len(stream_rates) + 1] for bit in range(MAX_BITS)])


def squared_errors(error_rates: Array, moments: Array, limit: float) -> Array:
    """E[(a − â)²], [9, n], for a feature of variance 1."""
    gain, power = rebuilt_moments(error_rates, moments, limit)
    return 1 - 2 * gain + power
