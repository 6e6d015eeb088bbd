"""The distribution matcher of probabilistic amplitude shaping: uniform bits to amplitudes, and back.

It is an arithmetic decoder that reads the data as if it were compressed amplitudes. That alone would use a
varying number of bits. So at each amplitude it flattens or sharpens the law by what it is behind or ahead,
and turns uniform when nothing else would be sure to fit. Any data then fits, for a loss of a few bits a block.
All of it is integer arithmetic, so that every machine agrees.
"""

import numba
import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from semlink.core.arrays import Array, Bits
from semlink.phy.constellations import AMPLITUDE_BITS, PROBABILITIES, SHAPING, SHAPING_STEPS, as_bytes, total
from semlink.phy.kernel_inputs import kernel_input

_PRECISION = 16
_SPAN_BITS = 32
_WINDOW = _SPAN_BITS + 8
_CUMULATIVE = np.rint(np.pad(PROBABILITIES.cumsum(axis=1), [(0, 0), (1, 0)]) * 2**_PRECISION).astype(np.int64)
_ENTROPY = np.where(AMPLITUDE_BITS, SHAPING_STEPS * AMPLITUDE_BITS - SHAPING, 0)
"""Of one amplitude, in 1/32 bit."""


def matched_bits(constellations: Array) -> int:
    """How many data bits the amplitudes of these slots carry: their entropy."""
    return 2 * total(_ENTROPY, as_bytes(constellations)) // SHAPING_STEPS


def label_bits(constellations: Array) -> int:
    """How many of the slots' coded bits come from the matcher."""
    return 2 * total(AMPLITUDE_BITS, as_bytes(constellations))


def match(data: Bits, constellations: Array) -> Bits:
    """uint8[B, at most `matched_bits`] → uint8[B, amplitude bits]: the Gray labels of every shaped axis."""
    labels = np.zeros((len(data), label_bits(constellations)), np.uint8)
    _run(kernel_input(data, np.uint8), labels, constellations, True)
    return labels


def unmatch(labels: Bits, num_bits: int, constellations: Array) -> Bits:
    """The inverse of `match`. Labels that it could not have made give some bits all the same."""
    data = np.zeros((len(labels), num_bits), np.uint8)
    _run(data, kernel_input(labels, np.uint8), constellations, False)
    return data


def _run(data: Bits, labels: Bits, constellations: Array, forward: bool) -> None:
    if data.shape[1] > matched_bits(constellations) or labels.shape[1] != label_bits(constellations):
        raise ValueError(f"{data.shape[1]} bits and {labels.shape[1]} labels do not fit these constellations")
    if labels.size:
        _convert(data, labels, as_bytes(constellations), AMPLITUDE_BITS, _ENTROPY, _CUMULATIVE, forward)


@numba.njit(inline="always")
def _edge(span: int, cumulative: int) -> int:
    """Rounded up, so that once the data has run out, the least amplitude takes the whole span."""
    return (span * cumulative + (1 << _PRECISION) - 1) >> _PRECISION


@numba.njit(inline="always")
def _windows(bits: Bits) -> Array:
    """The `_WINDOW` bits from each whole byte on, as one number, with zeros past the end."""
    windows, window = np.zeros(len(bits) // 8 + 1, np.int64), 0
    for byte in range(len(windows) - 1, -1, -1):
        value = 0
        for at in range(8 * byte, 8 * byte + 8):
            value = value << 1 | (bits[at] if at < len(bits) else 0)
        window = windows[byte] = value << _WINDOW - 8 | window >> 8
    return windows


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _convert(
    data: Bits, labels: Bits, slots: Array, widths: Array, entropies: Array, cumulative: Array, forward: bool
) -> None:
    """Fill `labels` from `data` if `forward`, and else the reverse. Both follow the same spans and laws."""
    num_bits, axes = data.shape[1], np.empty(2 * len(slots), np.uint8)
    count = 0
    for number in slots:
        axes[count] = axes[count + 1] = number
        count += 2 * (widths[number] > 0)
    for row in range(len(data)):
        bits, label = data[row], labels[row]
        windows = _windows(bits if forward else bits[:0])
        starts = np.zeros(
            1 if forward else num_bits + 1, np.int64
        )  # taken off the value, by the bits then read
        value, span, read, at = 0, 1, 0, 0
        planned = 2 * total(entropies, slots)
        for index in range(count):
            number = np.int64(axes[index])
            span_bits = 64 - leading_zeros(span - 1)  # type: ignore[call-arg]
            owed, width, left = num_bits - read + span_bits, widths[number], count - index
            more = min(_SPAN_BITS - span_bits, num_bits - read)
            if forward:
                value = value << more | windows[read >> 3] >> _WINDOW - (read & 7) - more & (1 << more) - 1
            span, read = span << more, read + more

            excess, shaping = SHAPING_STEPS * owed - planned + left // 2, number % SHAPING_STEPS
            if not 0 <= excess < left:
                shaping = min(max(shaping - excess // left, 0), SHAPING_STEPS - 1)
            if owed > len(label) - at - width:
                shaping = 0
            law = number - number % SHAPING_STEPS + shaping

            # Amplitude 0 is the innermost point, which on the negative half of the axis has the highest rank.
            amplitude, top = 0, (1 << width) - 1
            if forward:
                for bit in range(width - 1, -1, -1):
                    amplitude += (_edge(span, cumulative[law, amplitude + (1 << bit)]) <= value) << bit
                gray = (top - amplitude) ^ (top - amplitude) >> 1
                for bit in range(width):
                    label[at + bit] = gray >> width - 1 - bit & 1
            else:
                rank = 0
                for bit in range(width):
                    rank = rank << 1 | (rank ^ label[at + bit]) & 1
                amplitude = top - rank
            start = _edge(span, cumulative[law, amplitude])
            value, span = value - start, max(_edge(span, cumulative[law, amplitude + 1]) - start, 1)
            planned, at = planned - entropies[number], at + width
            if not forward:
                starts[read] += start
        if not forward:
            carry = 0
            for position in range(num_bits, 0, -1):
                carry += starts[position]
                bits[position - 1], carry = carry & 1, carry >> 1
