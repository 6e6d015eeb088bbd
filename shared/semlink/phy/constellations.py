"""Gray QAM whose order and shaping change from slot to slot, with exact (log-MAP) demapping.

A slot's constellation is one byte: 32 times the modulation's number (0 for an empty slot, then BPSK to
1024-QAM), plus its shaping. Shaping is the entropy that each axis gives up, in 1/32 bit, when its amplitudes
x = 1, 3, 5, … follow the Maxwell–Boltzmann law P(x) ∝ exp(−ν·x²). Every constellation has unit mean energy.
Recordings hold these bytes, so their meaning is fixed.
"""

from functools import cache

import numba
import numpy as np
from scipy.special import entr, expit

from semlink.arrays import Array, Bits
from semlink.phy.qam import MAX_LLR, Modulation

SHAPING_STEPS = 32
EMPTY = 0
_ORDERS = (0, 1, 2, 4, 6, 8, 10)
_NUMBERS = np.arange(SHAPING_STEPS * len(_ORDERS))

WIDTH = np.repeat(_ORDERS, SHAPING_STEPS)
"""The coded bits of a slot, by constellation."""
SHAPING = _NUMBERS % SHAPING_STEPS
VALID = (SHAPING == 0) | (WIDTH >= 4)
"""Only 16-QAM and above have amplitudes to shape."""
AMPLITUDE_BITS = np.where(VALID & (SHAPING > 0), WIDTH // 2 - 1, 0)
"""The bits of each axis that the distribution matcher chooses: all but the sign, or none without shaping."""
MAX_AMPLITUDES = 16
SNR_GRID_DB = np.arange(-40, 50.1, 0.5)


def constellation(modulation: Modulation, shaping: int = 0) -> int:
    return SHAPING_STEPS * _ORDERS.index(modulation.bits) + shaping


def _maxwell_boltzmann() -> tuple[Array, Array]:
    """Each constellation's ν, found by bisection on the entropy, and its amplitudes' probabilities."""
    amplitude_bits = np.maximum(WIDTH // 2 - 1, 0)
    squares = (2 * np.arange(MAX_AMPLITUDES) + 1) ** 2
    exists = np.arange(MAX_AMPLITUDES) < 2 ** amplitude_bits[:, None]
    low, high = np.zeros(len(WIDTH)), np.where(AMPLITUDE_BITS, 1.0, 0.0)
    for _ in range(52):
        middle = (low + high) / 2
        weights = np.exp(-middle[:, None] * squares) * exists
        weights /= weights.sum(axis=1, keepdims=True)
        too_flat = entr(weights).sum(axis=1) / np.log(2) > amplitude_bits - SHAPING / SHAPING_STEPS
        low, high = np.where(too_flat, middle, low), np.where(too_flat, high, middle)
    return middle, weights


NU, PROBABILITIES = _maxwell_boltzmann()
UNIT = (np.clip(WIDTH, 1, 2) * (PROBABILITIES @ (2 * np.arange(MAX_AMPLITUDES) + 1) ** 2)) ** -0.5
"""Half the distance between neighbouring points."""


def modulate(bits: Bits, constellations: Array) -> Array:
    """uint8[B, total width] → complex64[B, slots]. As in `qam`, a slot's first half gives I and the rest Q."""
    return _modulate(_checked(bits, np.uint8, WIDTH[constellations].sum()), _own(constellations), WIDTH, UNIT)


def demap(symbols: Array, snr: Array, constellations: Array) -> Array:
    """Unbiased symbols [B, slots] with noise of variance 1/snr → float32[B, total width] of log(P0/P1).

    The LLRs include the prior that shaping gives a bit.
    """
    symbols = _checked(symbols, np.complex64, len(constellations))
    snr = _checked(np.broadcast_to(snr, symbols.shape), np.float32, len(constellations))
    return _demap(symbols, snr, _own(constellations), WIDTH, UNIT, NU)


def uncertainty(constellations: Array, snr_db: Array) -> Array:
    """Σ H(bit | received symbol) over a slot's bits: what the code must make up for. The arguments broadcast."""
    position = np.clip((snr_db - SNR_GRID_DB[0]) * 2, 0, len(SNR_GRID_DB) - 1.001)
    below = position.astype(np.intp)
    table = np.zeros((len(WIDTH), len(SNR_GRID_DB)))
    for number in np.unique(constellations):
        table[number] = _uncertainty_curve(int(number))
    lower, upper = table[constellations, below], table[constellations, below + 1]
    return lower + (upper - lower) * (position - below)


def bit_uncertainty(llr: Array) -> Array:
    """H(bit | LLR) in bits, for LLRs that are true to their word."""
    wrong = expit(-np.abs(llr))
    return (entr(wrong) + entr(1 - wrong)) / np.log(2)


@cache
def _uncertainty_curve(number: int) -> Array:
    """On `SNR_GRID_DB`, by Gauss–Hermite quadrature over the noise on one axis."""
    if not WIDTH[number]:
        return np.zeros(len(SNR_GRID_DB))
    nodes, weights = np.polynomial.hermite_e.hermegauss(20)
    chances = np.trim_zeros(PROBABILITIES[number], "b")
    snr = 10 ** (SNR_GRID_DB[:, None, None] / 10)
    received = UNIT[number] * (2 * np.arange(len(chances))[:, None] + 1) + nodes / np.sqrt(2 * snr)
    llr = demap(received.reshape(len(snr), -1), snr[:, 0], np.full(received[0].size, number))
    axes = min(WIDTH[number], 2)
    in_phase = llr.reshape(*received.shape, axes, -1)[..., 0, :].astype(float)
    return axes * (bit_uncertainty(in_phase).sum(axis=-1) @ weights) @ chances / weights.sum()


def _own(constellations: Array) -> Array:
    return np.require(constellations, np.uint8, ["C", "W"])


def _checked(values: Array, dtype: type, width: int) -> Array:
    """The kernels check no bounds."""
    if values.ndim != 2 or values.shape[1] != width:
        raise ValueError(f"these constellations take the shape [rows, {width}], not {values.shape}")
    return np.require(values, dtype, ["C", "A", "W"])


@numba.njit(cache=True, nogil=True)
def _modulate(bits: Bits, constellations: Array, widths: Array, units: Array) -> Array:
    symbols = np.zeros((len(bits), len(constellations)), np.complex64)
    for row in range(len(bits)):
        pairs, at = symbols[row].view(np.float32), 0
        for slot, number in enumerate(constellations):
            axis_bits = (widths[number] + 1) // 2
            for axis in range(min(widths[number], 2)):
                rank = 0
                for _ in range(axis_bits):
                    rank = rank << 1 | (rank ^ bits[row, at]) & 1
                    at += 1
                pairs[2 * slot + axis] = (2 * rank + 1 - (1 << axis_bits)) * units[number]
    return symbols


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _demap(
    symbols: Array, snr: Array, constellations: Array, widths: Array, units: Array, nus: Array
) -> Array:
    llr = np.empty((len(symbols), widths[constellations].sum()), np.float32)
    weights = np.empty(2 * MAX_AMPLITUDES)
    faint = 1e-30  # far below exp(−MAX_LLR), and far above the denormals, which are slow
    for row in range(len(symbols)):
        pairs, out, at = symbols[row].view(np.float32), llr[row], 0
        for slot, number in enumerate(constellations):
            width, unit = widths[number], units[number]
            if width <= 2:
                for axis in range(width):
                    value = -4 * unit * snr[row, slot] * pairs[2 * slot + axis]
                    out[at] = min(max(value, -MAX_LLR), MAX_LLR)
                    at += 1
                continue
            # The prior and the likelihood are both Gaussian in x, so together they are exp(−α·(x − centre)²).
            alpha = snr[row, slot] * unit * unit + nus[number]
            shrink = snr[row, slot] * unit / max(alpha, faint)
            decay, count = np.exp(-8 * alpha), 1 << width // 2
            for axis in range(2):
                centre = shrink * pairs[2 * slot + axis]
                nearest = int(min(max(0.0, (centre + count) / 2), count - 1))
                offset = centre - (2 * nearest + 1 - count)
                weights[nearest] = 1
                # From the nearest point outwards, the ratio of neighbouring weights falls by `decay` a step.
                for step, stop in ((1, count), (-1, -1)):
                    weight, ratio = 1.0, np.exp(min(4 * alpha * (step * offset - 1), 0.0))
                    for rank in range(nearest + step, stop, step):
                        weight = weights[rank] = max(weight * ratio, faint)
                        ratio = max(ratio * decay, faint)
                # A Gray axis folds: each bit tells the two halves apart, and the rest are alike in both.
                half = count // 2
                while half:
                    zero = one = 0.0
                    for rank in range(half):
                        mirrored = weights[2 * half - 1 - rank]
                        zero, one = zero + weights[rank], one + mirrored
                        weights[rank] += mirrored
                    out[at] = min(max(np.log(np.float32(zero / one)), -MAX_LLR), MAX_LLR)
                    at += 1
                    half //= 2
    return llr
