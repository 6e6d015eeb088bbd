"""Gray QAM whose order and shaping change from slot to slot, with exact (log-MAP) demapping.

A slot's constellation is one byte: 32 times the modulation's number (0 for an empty slot, then BPSK to
1024-QAM), plus its shaping. Shaping is the entropy that each axis gives up, in 1/32 bit, when its amplitudes
x = 1, 3, 5, … follow the Maxwell–Boltzmann law P(x) ∝ exp(−ν·x²). Every constellation has unit mean energy.
Recordings hold these bytes, so their meaning is fixed.
"""

import numba
import numpy as np
from scipy.special import entr, expit

from semlink.core.arrays import Array, Bits
from semlink.phy.kernel_inputs import kernel_input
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
_UNCERTAINTY = np.zeros((len(WIDTH), len(SNR_GRID_DB)))
_TABULATED = np.zeros(len(WIDTH), bool)
"""Which rows of `_UNCERTAINTY` are filled. Each is worked out when it is first needed."""
_QUEUE = 128
_F = np.float32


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


@numba.njit(cache=True)
def total(table: Array, constellations: Array) -> int:
    """The sum of a table, such as `WIDTH`, over uint8 constellations."""
    result = 0
    for number in constellations:
        result += table[number]
    return result


def modulate(bits: Bits, constellations: Array) -> Array:
    """uint8[B, total width] → complex64[B, slots]. As in `qam`, a slot's first half gives I and the rest Q."""
    constellations = as_bytes(constellations)
    return _modulate(_checked(bits, np.uint8, total(WIDTH, constellations)), constellations, WIDTH, UNIT)


def demap(symbols: Array, snr: Array, constellations: Array) -> Array:
    """Unbiased symbols [B, slots] with noise of variance 1/snr → float32[B, total width] of log(P0/P1).

    The LLRs include the prior that shaping gives a bit.
    """
    symbols = _checked(symbols, np.complex64, len(constellations))
    snr = kernel_input(
        snr if np.shape(snr) == symbols.shape else np.broadcast_to(snr, symbols.shape), np.float32
    )
    return _demap(symbols, snr, as_bytes(constellations), WIDTH, UNIT, NU)


def uncertainty(constellations: Array, snr_db: Array) -> Array:
    """Σ H(bit | received symbol) over a slot's bits: what the code must make up for. The arguments broadcast."""
    numbers, snr_db = kernel_input(constellations, np.uint8), kernel_input(snr_db, np.float64)
    if not _TABULATED.take(numbers).all():
        for number in np.unique(numbers[~_TABULATED[numbers]]).tolist():
            _UNCERTAINTY[number] = _uncertainty_curve(number)
            _TABULATED[number] = True
    if numbers.shape != snr_db.shape:
        shape = np.broadcast(numbers, snr_db).shape
        numbers, snr_db = np.full(shape, numbers), np.full(shape, snr_db)
    return _interpolate(_UNCERTAINTY, numbers.ravel(), snr_db.ravel()).reshape(numbers.shape)


@numba.njit(cache=True)
def _interpolate(table: Array, rows: Array, snr_db: Array) -> Array:
    """Linear interpolation in a table on `SNR_GRID_DB`. An SNR outside it is taken to the ends."""
    values = np.empty(len(rows))
    for i in range(len(rows)):
        position = (snr_db[i] - SNR_GRID_DB[0]) * 2
        position = min(position, len(SNR_GRID_DB) - 1.001) if position > 0 else 0.0
        below = int(position)
        lower, upper = table[rows[i], below], table[rows[i], below + 1]
        values[i] = lower + (upper - lower) * (position - below)
    return values


def bit_uncertainty(llr: Array) -> Array:
    """H(bit | LLR) in bits, for LLRs that are true to their word."""
    wrong = expit(-np.abs(llr))
    return (entr(wrong) + entr(1 - wrong)) / np.log(2)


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


def as_bytes(constellations: Array) -> Array:
    """In the one type for which the kernels are compiled."""
    return kernel_input(constellations, np.uint8)


def _checked(values: Array, dtype: type, width: int) -> Array:
    """The kernels check no bounds."""
    if values.ndim != 2 or values.shape[1] != width:
        raise ValueError(f"these constellations take the shape [rows, {width}], not {values.shape}")
    return kernel_input(values, dtype)


@numba.njit(cache=True)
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


@numba.njit(inline="always")
def _exp2(x: np.float32) -> np.float32:
    """2^x for −126 < x ≤ 0, to 1e-5 of itself. Unlike a call to the C library, this and `_log` are vectorised."""
    whole = np.floor(x)
    f = x - whole
    part = _F(1) + f * (_F(0.6930440) + f * (_F(0.2412827) + f * (_F(0.0522404) + f * _F(0.0134266))))
    return part * np.int32(np.int32(whole) + 127 << 23).view(np.float32)


@numba.njit(inline="always")
def _log(x: np.float32) -> np.float32:
    """The natural logarithm of a normal number, to 1e-5, by the series of artanh on a mantissa near 1."""
    word = np.float32(x).view(np.int32)
    exponent = np.int32(word - 0x3F3504F3) >> 23  # that constant is √½
    mantissa = np.int32(word - (exponent << 23)).view(np.float32)
    z = (mantissa - _F(1)) / (mantissa + _F(1))
    return _F(np.int32(exponent)) * _F(0.69314718) + z * (_F(2) + z * z * (_F(2 / 3) + z * z * _F(0.4)))


@numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def _demap(
    symbols: Array, snr: Array, constellations: Array, widths: Array, units: Array, nus: Array
) -> Array:
    """Axes are sorted by width into queues of `_QUEUE`, and the axes of a queue are demapped together."""
    llr = np.empty((len(symbols), total(widths, constellations)), np.float32)
    counts = np.zeros(6, np.int64)
    for number in constellations:
        counts[widths[number] // 2] += 2 * len(symbols)
    counts[:2] = 0
    room = -(-counts // _QUEUE) * _QUEUE
    firsts = room.cumsum() - room
    centres, alphas = np.zeros(room.sum(), np.float32), np.zeros(room.sum(), np.float32)
    places, ends = np.empty(room.sum(), np.int64), firsts.copy()
    out, at = llr.reshape(-1), 0
    for row in range(len(symbols)):
        for slot in range(len(constellations)):
            number, symbol = constellations[slot], symbols[row, slot]
            width, gain = widths[number], snr[row, slot] * units[number]
            if width > 2:
                # The prior and the likelihood are both Gaussian in x, and so together exp(−α·(x − centre)²).
                alpha = gain * units[number] + nus[number]
                shrink, i = gain / max(alpha, 1e-30), ends[width >> 1]
                centres[i], centres[i + 1] = shrink * symbol.real, shrink * symbol.imag
                alphas[i] = alphas[i + 1] = alpha
                places[i], places[i + 1], ends[width >> 1] = at, at + (width >> 1), i + 2
            elif width:
                out[at + width - 1] = min(max(-4 * gain * symbol.imag, -MAX_LLR), MAX_LLR)
                out[at] = min(max(-4 * gain * symbol.real, -MAX_LLR), MAX_LLR)
            at += width
    weights = np.empty((2 * MAX_AMPLITUDES + 3, _QUEUE), np.float32)
    for bits in range(2, 6):
        for i in range(firsts[bits], ends[bits], _QUEUE):
            _demap_axes(bits, centres[i:], alphas[i:], places[i : min(i + _QUEUE, ends[bits])], weights, out)
    return llr


@numba.njit(nogil=True, error_model="numpy", fastmath=True)
def _demap_axes(bits: int, centres: Array, alphas: Array, places: Array, weights: Array, out: Array) -> None:
    """Write the `bits` LLRs of each axis from its place on. `weights` is room to work in."""
    count, nearest, zero, one = 1 << bits, weights[-1], weights[-2], weights[-3]
    for i in range(_QUEUE):
        nearest[i] = min(max(_F(2) * np.floor(centres[i] / _F(2)) + _F(1), _F(1 - count)), _F(count - 1))
    for rank in range(count):
        level, weight = _F(2 * rank + 1 - count), weights[rank]
        for i in range(_QUEUE):
            further = (level - nearest[i]) * (level + nearest[i] - _F(2) * centres[i])
            weight[i] = _exp2(max(min(further * alphas[i] * _F(-1.44269504), _F(0)), _F(-100)))
    # A Gray axis folds: each bit tells the two halves apart, and the later bits are alike in both.
    for bit in range(bits):
        half = count >> bit + 1
        zero[:], one[:] = 0, 0
        for rank in range(half):
            weight, mirrored = weights[rank], weights[2 * half - 1 - rank]
            for i in range(_QUEUE):
                zero[i] += weight[i]
                one[i] += mirrored[i]
                weight[i] += mirrored[i]
        for i in range(len(zero)):
            zero[i] = min(max(_log(zero[i] / one[i]), _F(-MAX_LLR)), _F(MAX_LLR))
        for i in range(len(places)):
            out[places[i] + bit] = zero[i]
