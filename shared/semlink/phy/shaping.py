"""The distribution matcher of probabilistic amplitude shaping: uniform bits to amplitudes, and back.

It is an arithmetic decoder that reads the data as if it were compressed amplitudes. That alone would use a
varying number of bits. So at each amplitude it flattens or sharpens the law by what it is behind or ahead,
and turns uniform when nothing else would be sure to fit. Any data then fits, for a loss of a few bits a block.
All of it is integer arithmetic, so that every machine agrees.
"""

import numba
import numpy as np

from semlink.arrays import Array, Bits
from semlink.phy.constellations import AMPLITUDE_BITS, PROBABILITIES, SHAPING, SHAPING_STEPS, WIDTH

_PRECISION = 16
_SPAN_BITS = 32
_CUMULATIVE = np.rint(np.pad(PROBABILITIES.cumsum(axis=1), [(0, 0), (1, 0)]) * 2**_PRECISION).astype(np.int64)
_ENTROPY = np.where(AMPLITUDE_BITS, SHAPING_STEPS * AMPLITUDE_BITS - SHAPING, 0)
"""Of one amplitude, in 1/32 bit."""


def matched_bits(constellations: Array) -> int:
    """How many data bits the amplitudes of these slots carry: their entropy."""
    return int(2 * _ENTROPY[constellations].sum()) // SHAPING_STEPS


def amplitude_mask(constellations: Array) -> Array:
    """bool[total width]: which of the slots' coded bits come from the matcher."""
    return _mask(np.array(constellations, np.uint8), WIDTH, AMPLITUDE_BITS)


def match(data: Bits, constellations: Array) -> Bits:
    """uint8[B, at most `matched_bits`] → uint8[B, amplitude bits]: the Gray labels of every shaped axis."""
    labels = np.zeros((len(data), 2 * AMPLITUDE_BITS[constellations].sum()), np.uint8)
    _run(np.array(data, np.uint8, order="C"), labels, constellations, True)
    return labels


def unmatch(labels: Bits, num_bits: int, constellations: Array) -> Bits:
    """The inverse of `match`. Labels that it could not have made give some bits all the same."""
    data = np.zeros((len(labels), num_bits), np.uint8)
    _run(data, np.array(labels, np.uint8, order="C"), constellations, False)
    return data


def _run(data: Bits, labels: Bits, constellations: Array, forward: bool) -> None:
    axes = constellations[AMPLITUDE_BITS[constellations] > 0].astype(np.uint8).repeat(2)
    if data.shape[1] > matched_bits(constellations) or labels.shape[1] != AMPLITUDE_BITS[axes].sum():
        raise ValueError(f"{data.shape[1]} bits and {labels.shape[1]} labels do not fit these constellations")
    _convert(data, labels, axes, AMPLITUDE_BITS, _ENTROPY, _CUMULATIVE, forward)


@numba.njit(cache=True, nogil=True)
def _mask(constellations: Array, widths: Array, amplitude_bits: Array) -> Array:
    mask, at = np.zeros(widths[constellations].sum(), np.bool_), 0
    for number in constellations:
        for bit in range(1, 1 + amplitude_bits[number]):
            mask[at + bit] = mask[at + widths[number] // 2 + bit] = True
        at += widths[number]
    return mask


@numba.njit(inline="always")
def _edge(span: int, cumulative: int) -> int:
    """Rounded up, so that once the data has run out, the least amplitude takes the whole span."""
    return (span * cumulative + (1 << _PRECISION) - 1) >> _PRECISION


@numba.njit(cache=True, nogil=True)
def _convert(
    data: Bits, labels: Bits, axes: Array, widths: Array, entropies: Array, cumulative: Array, forward: bool
) -> None:
    """Fill `labels` from `data` if `forward`, and else the reverse. Both follow the same spans and laws."""
    num_bits = data.shape[1]
    for row in range(len(data)):
        starts = np.zeros(num_bits + 1, np.int64)  # what each step took off the value, by the bits then read
        value, span, read, at = 0, 1, 0, 0
        planned = entropies[axes].sum()
        for index, number in enumerate(axes):
            while span <= 1 << _SPAN_BITS - 1 and read < num_bits:
                value, span, read = value << 1 | data[row, read], span << 1, read + 1
            span_bits = _SPAN_BITS
            while span_bits and span <= 1 << span_bits - 1:
                span_bits -= 1
            owed, width, left = num_bits - read + span_bits, widths[number], len(axes) - index
            behind = (SHAPING_STEPS * owed - planned + left // 2) // left
            shaping = min(max(number % SHAPING_STEPS - behind, 0), SHAPING_STEPS - 1)
            if owed > labels.shape[1] - at - width:
                shaping = 0
            law = cumulative[number - number % SHAPING_STEPS + shaping]

            # Amplitude 0 is the innermost point, which on the negative half of the axis has the highest rank.
            amplitude, top = 0, (1 << width) - 1
            if forward:
                for candidate in range(1, top + 1):
                    amplitude += _edge(span, law[candidate]) <= value
                label = (top - amplitude) ^ (top - amplitude) >> 1
                for bit in range(width):
                    labels[row, at + bit] = label >> width - 1 - bit & 1
            else:
                rank = 0
                for bit in range(width):
                    rank = rank << 1 | (rank ^ labels[row, at + bit]) & 1
                amplitude = top - rank
            start = _edge(span, law[amplitude])
            starts[read] += start
            value, span = value - start, max(_edge(span, law[amplitude + 1]) - start, 1)
            planned, at = planned - entropies[number], at + width
        if not forward:
            carry = 0
            for position in range(num_bits, 0, -1):
                carry += starts[position]
                data[row, position - 1], carry = carry & 1, carry >> 1
