"""Compiled encoder and layered decoder for quasi-cyclic LDPC codes with a dual diagonal.

The Z checks of a layer fill the lanes of a few vectors, so one codeword is as quick as one among thousands.
Each block column is stored twice in a row, which turns a cyclic shift into a load at an offset; while it iterates,
the decoder repeats only a column's first vector. Lanes past Z hold rubbish that never reaches a lane below Z.

The graph is three uint32 arrays: `starts[layers + 1]`, and `columns` and `shifts` with one entry an edge.
"""

import numpy as np
from numba import njit

from semlink.core.arrays import Array, Bits
from semlink.phy.codes.simd import (
    Vector,
    aligned_zeros,
    excess,
    load,
    lowest,
    magnitude,
    maximum,
    minimum,
    store,
    where_negative,
)

COLUMNS = 24
LANES = 32
SPAN = 96  # the largest Z, 81, in whole vectors
STRIDE = 2 * SPAN

# Beliefs are int16 in 1/32 nat. A column has at most 12 edges, and KNOWN + 12 × MAX_MESSAGE cannot overflow.
UNIT = 32
MAX_LLR = 24.0
MAX_MESSAGE = 40 * UNIT
KNOWN = 16_000


@njit(inline="always")
def _copy(source: Array, target: Array) -> None:
    """Far quicker than numba's slice assignment, which allows for broadcasting and overlap."""
    for i in range(len(source)):
        target[i] = source[i]


@njit(inline="always")
def _double(word: Array, column: int, z: int, doubled: Array) -> None:
    """Write a column of `word` twice in a row. Going down, each store mends the overrun of the last."""
    for lane in range((z - 1) // LANES * LANES, -1, -LANES):
        values = load(word, column * z + lane, LANES)
        store(doubled, column * STRIDE + lane, values)
        store(doubled, column * STRIDE + lane + z, values)


@njit(cache=True, nogil=True)
def encode(bits: Bits, count: int, z: int, starts: Array, columns: Array, shifts: Array, coded: Bits) -> None:
    """Fill `coded` uint8[B, coded_length] from `bits` uint8[B, num_bits], `count` codewords a row."""
    layers = len(starts) - 1
    first_parity = COLUMNS - layers
    k = first_parity * z
    word = np.zeros(COLUMNS * z + LANES, np.uint8)
    doubled = np.zeros(COLUMNS * STRIDE, np.uint8)
    sums = np.zeros(layers * SPAN, np.uint8)
    zero = load(sums, 0, LANES)
    for row in range(len(bits)):
        for index in range(count):
            start, stop = index * bits.shape[1] // count, (index + 1) * bits.shape[1] // count
            _copy(bits[row, start:stop], word)
            word[stop - start : k] = 0
            for column in range(first_parity):
                _double(word, column, z, doubled)

            # Adding up all the layers cancels the dual diagonal, and leaves the first parity column.
            for lane in range(0, z, LANES):
                total = zero
                for layer in range(layers):
                    parity = zero
                    for edge in range(starts[layer], starts[layer + 1]):
                        if columns[edge] < first_parity:
                            parity = parity ^ load(
                                doubled, columns[edge] * STRIDE + shifts[edge] + lane, LANES
                            )
                    store(sums, layer * SPAN + lane, parity)
                    total = total ^ parity
                store(word, k + lane, total)
            _double(word, first_parity, z, doubled)

            # Each layer then gives the next column.
            for layer in range(layers - 1):
                for lane in range(0, z, LANES):
                    parity = load(sums, layer * SPAN + lane, LANES)
                    if layer:
                        parity = parity ^ load(word, k + layer * z + lane, LANES)
                    for edge in range(starts[layer], starts[layer + 1]):
                        if columns[edge] == first_parity:
                            parity = parity ^ load(
                                doubled, first_parity * STRIDE + shifts[edge] + lane, LANES
                            )
                    store(word, k + (layer + 1) * z + lane, parity)

            out = coded[row, start + index * layers * z :]
            _copy(word[: stop - start], out)
            _copy(word[k : COLUMNS * z], out[stop - start :])


@njit(inline="always")
def _quantise(llr: Array, beliefs: Array) -> None:
    """Round to odd numbers, so that even the faintest LLR keeps its sign."""
    limit = np.float32(MAX_LLR)
    for i in range(len(llr)):
        value = llr[i] if llr[i] == llr[i] else np.float32(0)
        value = value if value < limit else limit
        value = value if value > -limit else -limit
        beliefs[i] = np.int32(np.floor(value * np.float32(UNIT))) | 1


@njit(inline="always")
def _correction(x: Vector) -> Vector:
    """log(1 + exp(−x)) for x ≥ 0, as the larger of two lines."""
    return maximum(excess((x >> 3) + 21, x >> 1), excess((x & 0) + 12, x >> 3))


@njit(inline="always")
def _boxplus(small: Vector, large: Vector) -> Vector:
    """The magnitude of the LLR of the sum of two bits, from their own magnitudes in order."""
    return excess(small + _correction(small + large), _correction(large - small))


@njit(inline="always")
def _wrap(position: int, z: int) -> int:
    """A position below 2Z, modulo Z."""
    return position - z if position >= z else position


@njit(inline="always")
def _schedule(z: int, columns: Array, shifts: Array) -> tuple[Array, Array, Array]:
    """Where the decoder finds its beliefs. A column is stored under the shift of the last layer that updated it.

    Returns each column's shift between iterations, and then where each vector of each edge starts, as uint32
    [vectors, edges]: when its layer's turn comes, and between iterations.
    """
    at_rest, latest = np.zeros(COLUMNS, np.int64), np.zeros(COLUMNS, np.int64)
    for edge in range(len(columns)):
        at_rest[columns[edge]] = latest[columns[edge]] = shifts[edge]
    in_turn = np.empty((-(-z // LANES), len(columns)), np.uint32)
    between = np.empty_like(in_turn)
    for edge in range(len(columns)):
        column, shift = columns[edge], shifts[edge]
        for vector in range(len(in_turn)):
            lane = _wrap(shift + vector * LANES, z)
            in_turn[vector, edge] = column * STRIDE + _wrap(z + lane - latest[column], z)
            between[vector, edge] = column * STRIDE + _wrap(z + lane - at_rest[column], z)
        latest[column] = shift
    return at_rest, in_turn, between


@njit(cache=True, nogil=True)
def decode(
    llr: Array,
    count: int,
    z: int,
    starts: Array,
    columns: Array,
    shifts: Array,
    iterations: int,
    early_stop: bool,
    min_sum: bool,
    bits: Bits,
) -> None:
    """Fill `bits` uint8[B, num_bits] from `llr` float32[B, coded_length], `count` codewords a row.

    A check combines its three weakest inputs by the sum-product rule and ignores the rest (λ-min, λ = 3), or
    takes only the weakest with `min_sum`. With `early_stop`, a codeword stops as soon as every check holds.
    """
    layers = len(starts) - 1
    k = (COLUMNS - layers) * z
    word = np.zeros(COLUMNS * z + LANES, np.int16)
    beliefs = aligned_zeros(COLUMNS * STRIDE, np.int16)
    at_rest, in_turn, between = _schedule(z, columns, shifts)
    vectors, edges = in_turn.shape
    # Between a layer's two passes, its messages' places hold the checks' inputs.
    messages = aligned_zeros(vectors * edges * LANES, np.int16)
    summary = aligned_zeros(4 * SPAN, np.int16)
    in_use = np.zeros(SPAN, np.int16)
    in_use[:z] = -1
    zero = load(word, 0, LANES) & 0

    for row in range(len(llr)):
        for index in range(count):
            start, stop = index * bits.shape[1] // count, (index + 1) * bits.shape[1] // count
            size = stop - start
            received = llr[row, start + index * layers * z :]
            _quantise(received[:size], word)
            word[size:k] = KNOWN
            _quantise(received[size : size + layers * z], word[k:])
            # Rotate each column to its shift at rest.
            for column in range(COLUMNS):
                _double(word, column, z, beliefs)
            for column in range(COLUMNS):
                for lane in range(0, z, LANES):
                    store(
                        word,
                        column * z + lane,
                        load(beliefs, column * STRIDE + at_rest[column] + lane, LANES),
                    )
            for column in range(COLUMNS):
                _double(word, column, z, beliefs)

            for iteration in range(iterations):
                violated = zero
                for layer in range(layers):
                    for vector in range(vectors):
                        signs = zero
                        for edge in range(starts[layer], starts[layer + 1]):
                            signs = signs ^ load(beliefs, between[vector, edge], LANES)
                        violated = violated | (signs & load(in_use, vector * LANES, LANES))
                    if lowest(violated) < 0 or not early_stop:
                        break
                else:
                    break

                # The last codeword's messages are masked rather than cleared.
                live = zero - min(iteration, 1)
                for layer in range(layers):
                    for vector in range(vectors):
                        lane, signs = vector * LANES, zero
                        least = second = third = zero + MAX_MESSAGE
                        for edge in range(starts[layer], starts[layer + 1]):
                            at = (vector * edges + edge) * LANES
                            value = load(beliefs, in_turn[vector, edge], LANES) - (
                                load(messages, at, LANES) & live
                            )
                            store(messages, at, value)
                            signs = signs ^ value
                            strength = magnitude(value)
                            third = minimum(third, maximum(second, strength))
                            second = minimum(second, maximum(least, strength))
                            least = minimum(least, strength)
                        to_least = _boxplus(second, third)
                        to_others = _boxplus(minimum(least, to_least), maximum(least, to_least))
                        if min_sum:
                            to_least, to_others = second, least
                        store(summary, lane, signs)
                        store(summary, lane + SPAN, least)
                        store(summary, lane + 2 * SPAN, to_least)
                        store(summary, lane + 3 * SPAN, to_others)

                    # Going down, the first vector's repeat mends the overrun of the last.
                    for vector in range(vectors - 1, -1, -1):
                        lane = vector * LANES
                        signs = load(summary, lane, LANES)
                        least = load(summary, lane + SPAN, LANES)
                        to_least = load(summary, lane + 2 * SPAN, LANES)
                        to_others = load(summary, lane + 3 * SPAN, LANES)
                        for edge in range(starts[layer], starts[layer + 1]):
                            at = (vector * edges + edge) * LANES
                            value = load(messages, at, LANES)
                            strength = where_negative(magnitude(value) == least, to_least, to_others)
                            message = where_negative(signs ^ value, zero - strength, strength)
                            store(messages, at, message)
                            store(beliefs, columns[edge] * STRIDE + lane, value + message)
                            if not vector:
                                store(beliefs, columns[edge] * STRIDE + z, value + message)

            for column in range(COLUMNS - layers):
                for lane in range(0, z, LANES):
                    at = column * STRIDE + _wrap(_wrap(z - at_rest[column], z) + lane, z)
                    store(word, column * z + lane, load(beliefs, at, LANES))
            decided = bits[row, start:stop]
            for i in range(size):
                decided[i] = word[i] < 0
