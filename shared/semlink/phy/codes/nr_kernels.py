"""Compiled encoder and layered sum-product decoder for the LDPC codes of 5G NR.

As in `ldpc_kernels`, the Z checks of a layer fill the lanes of a few vectors, and a cyclic shift is a load at an
offset. For that the encoder stores each block column twice in a row. The decoder, which is bound by its loads and
stores, repeats only a column's first vector. Lanes past Z hold rubbish that stays there.

The graph is three int64 arrays: `starts[layers + 1]`, and `columns` and `shifts` with one entry an edge.
A word is the `size` information bits and then the parity bits. The filler bits between them are left out.
"""

import numpy as np
from numba import njit

from semlink.core.arrays import Array, Bits
from semlink.phy.codes.simd import (
    BYTE_LANES,
    HAS_LOOKUP,
    Vector,
    aligned_zeros,
    excess,
    load,
    lookup,
    lowest,
    magnitude,
    maximum,
    minimum,
    saturating_difference,
    saturating_sum,
    store,
    where_negative,
)

CORE_LAYERS = 4
"""The layers that are solved together. Each later one adds a parity column that no other layer touches."""
MAX_DEGREE = 19
LANES = BYTE_LANES

# Beliefs and messages are int8 in 1/8 nat, and saturate. Messages get the whole range: half of it leaves an error
# floor near 1e-4 at low rates.
UNIT = 8
MAX_LLR = 15.0
KNOWN = 127
STEEP_REACH, SHALLOW_REACH = 10, 28
CORRECTION = np.array(
    [2 * max(STEEP_REACH - x, 0) + max(SHALLOW_REACH - x, 0) >> 3 for x in range(64)], np.int8
)
"""log(1 + exp(−x)) in the decoder's units: two straight lines, rounded, and true to 0.08 nat."""


@njit(inline="always")
def _double(word: Array, first: int, z: int, doubled: Array, at: int) -> None:
    """Write `z` values of `word` twice in a row. Going down, each store mends the overrun of the last."""
    for lane in range((z - 1) // LANES * LANES, -1, -LANES):
        values = load(word, first + lane, LANES)
        store(doubled, at + lane, values)
        store(doubled, at + lane + z, values)


@njit(cache=True, nogil=True)
def encode(bits: Bits, z: int, starts: Array, columns: Array, shifts: Array, words: Bits) -> None:
    """Fill `words` uint8[B, size + layers·Z] from `bits` uint8[B, size], for at least the core's layers."""
    size = bits.shape[1]
    layers = (words.shape[1] - size) // z
    first_parity = columns[starts[1] - 1] - 1
    stride = 2 * z + 2 * LANES
    word = np.zeros((first_parity + layers) * z + LANES, np.uint8)
    doubled = np.zeros((first_parity + CORE_LAYERS) * stride, np.uint8)
    total = np.zeros(z + LANES, np.uint8)
    zero = load(total, 0, LANES)
    # The first parity column meets the core three times. Two of its shifts are equal, and so cancel.
    odd_shift = 0
    for edge in range(starts[CORE_LAYERS]):
        if columns[edge] == first_parity:
            odd_shift ^= shifts[edge]

    for row in range(len(bits)):
        for i in range(size):
            word[i] = bits[row, i]
        word[size : first_parity * z] = 0
        for column in range(first_parity):
            _double(word, column * z, z, doubled, column * stride)

        # Adding up the core's layers leaves the first parity column alone, shifted.
        for lane in range(0, z, LANES):
            parity = zero
            for edge in range(starts[CORE_LAYERS]):
                if columns[edge] < first_parity:
                    parity = parity ^ load(doubled, columns[edge] * stride + shifts[edge] + lane, LANES)
            store(total, lane, parity)
        at = first_parity * stride
        _double(total, 0, z, doubled, at)
        for lane in range(0, z, LANES):
            store(word, first_parity * z + lane, load(doubled, at + z - odd_shift + lane, LANES))
        _double(word, first_parity * z, z, doubled, at)

        # Every other layer then has one unknown column: its last.
        for layer in range(layers):
            if layer == CORE_LAYERS - 1:
                continue
            last = starts[layer + 1] - 1
            for lane in range(0, z, LANES):
                parity = zero
                for edge in range(starts[layer], last):
                    parity = parity ^ load(doubled, columns[edge] * stride + shifts[edge] + lane, LANES)
                store(word, columns[last] * z + lane, parity)
            if layer < CORE_LAYERS:
                _double(word, columns[last] * z, z, doubled, columns[last] * stride)

        out, parities = words[row], word[first_parity * z :]
        for i in range(size):
            out[i] = word[i]
        out = out[size:]
        for i in range(layers * z):
            out[i] = parities[i]


@njit(inline="always")
def _quantise(llr: Array, beliefs: Array) -> None:
    limit = np.float32(MAX_LLR)
    for i in range(len(llr)):
        value = llr[i] if llr[i] == llr[i] else np.float32(0)
        value = value if value < limit else limit
        value = value if value > -limit else -limit
        beliefs[i] = np.int32(np.floor(value * np.float32(UNIT) + np.float32(0.5)))


@njit(inline="always")
def _correction(x: Vector, table: Vector) -> Vector:
    """`CORRECTION` at x from 0 to 127."""
    if HAS_LOOKUP:
        return lookup(table, x)
    steep = excess((x & 0) + STEEP_REACH, x)
    return (steep + steep + excess((x & 0) + SHALLOW_REACH, x) & 63) >> 3


@njit(inline="always")
def _boxplus(a: Vector, b: Vector, table: Vector) -> Vector:
    """The magnitude of the LLR of the sum of two bits: min(a, b) + c(a + b) − c(|a − b|), c being `CORRECTION`."""
    small = minimum(a, b)
    return excess(small + _correction(saturating_sum(a, b), table), _correction(maximum(a, b) - small, table))


@njit(inline="always")
def _strength(value: Vector) -> Vector:
    """The magnitude, with that of −128 taken as 127."""
    return magnitude(maximum(value, -127))


@njit(inline="always")
def _wrap(position: int, z: int) -> int:
    """A position below 2Z, modulo Z."""
    return position - z if position >= z else position


@njit(cache=True, nogil=True)
def decode(
    llr: Array,
    z: int,
    starts: Array,
    columns: Array,
    shifts: Array,
    iterations: int,
    early_stop: bool,
    bits: Bits,
    saturated: Array,
) -> None:
    """Fill `bits` uint8[B, size] from `llr` float32[B, n], the LLRs of the first n ≥ size bits of each word.

    A layer whose own parity column was never received tells nothing, and is skipped. `saturated` [B] gets −1 for
    a word that stopped early, and for any other the share of its information bits whose belief is at the limit.
    """
    size = bits.shape[1]
    layers = max(-(-(llr.shape[1] - size) // z), CORE_LAYERS)
    first_parity = columns[starts[1] - 1] - 1
    width = first_parity + layers
    span = -(-z // LANES) * LANES
    stride = span + LANES
    word = np.zeros(width * z + LANES, np.int8)
    beliefs = aligned_zeros(width * stride, np.int8)
    # A column is stored under the shift of the last layer that updated it.
    rotations = np.zeros(width, np.int64)
    active = np.ones(layers, np.bool_)
    messages = aligned_zeros(starts[layers] * span, np.int8)
    # The beliefs that a layer's checks take, in their order.
    rotated = aligned_zeros(MAX_DEGREE * span, np.int8)
    # Each holds the boxplus of a check's inputs before or after an edge; `signs` holds the product of all signs.
    before = aligned_zeros(MAX_DEGREE * span, np.int8)
    after = aligned_zeros(span, np.int8)
    signs = aligned_zeros(span, np.int8)
    in_use = np.zeros(span, np.int8)
    in_use[:z] = -1
    zero = load(word, 0, LANES) & 0
    table = load(CORRECTION, 0, LANES)

    for row in range(len(llr)):
        word[size : first_parity * z] = KNOWN
        _quantise(llr[row, :size], word)
        _quantise(llr[row, size:], word[first_parity * z :])
        for column in range(width):
            for lane in range(0, span, LANES):
                store(beliefs, column * stride + lane, load(word, column * z + lane, LANES))
            store(beliefs, column * stride + z, load(word, column * z, LANES))
            rotations[column] = 0
        for layer in range(CORE_LAYERS, layers):
            heard = zero
            for lane in range(0, z, LANES):
                values = load(word, (first_parity + layer) * z + lane, LANES)
                heard = heard | (magnitude(values) & load(in_use, lane, LANES))
            active[layer] = lowest(zero - heard) < 0
        if row:
            messages[:] = 0

        converged = False
        for _ in range(iterations):
            for layer in range(layers):
                if not active[layer]:
                    continue
                first, degree = starts[layer], starts[layer + 1] - starts[layer]
                for k in range(degree):
                    column, at = columns[first + k], (first + k) * span
                    offset = _wrap(z + shifts[first + k] - rotations[column], z)
                    rotations[column] = shifts[first + k]
                    for lane in range(0, span, LANES):
                        belief = load(beliefs, column * stride + _wrap(offset + lane, z), LANES)
                        store(rotated, k * span + lane, belief)
                        value = saturating_difference(belief, load(messages, at + lane, LANES))
                        if k == 0:
                            store(signs, lane, value)
                            store(before, span + lane, _strength(value))
                        else:
                            store(signs, lane, load(signs, lane, LANES) ^ value)
                            if k < degree - 1:
                                so_far = load(before, k * span + lane, LANES)
                                store(
                                    before, (k + 1) * span + lane, _boxplus(so_far, _strength(value), table)
                                )

                for k in range(degree - 1, -1, -1):
                    column, at = columns[first + k], (first + k) * span
                    for lane in range(0, span, LANES):
                        belief, old = load(rotated, k * span + lane, LANES), load(messages, at + lane, LANES)
                        value = saturating_difference(belief, old)
                        if k == degree - 1:
                            strength = load(before, k * span + lane, LANES)
                            store(after, lane, _strength(value))
                        elif k == 0:
                            strength = load(after, lane, LANES)
                        else:
                            rest = load(after, lane, LANES)
                            strength = _boxplus(load(before, k * span + lane, LANES), rest, table)
                            store(after, lane, _boxplus(rest, _strength(value), table))
                        message = where_negative(load(signs, lane, LANES) ^ value, zero - strength, strength)
                        # Only as much of the message is kept as the belief took. So a belief stays the sum of
                        # its channel's LLR and its messages, and saturation loses nothing of the channel's.
                        updated = saturating_sum(belief, saturating_difference(message, old))
                        store(messages, at + lane, old + (updated - belief))
                        store(beliefs, column * stride + lane, updated)
                    store(beliefs, column * stride + z, load(beliefs, column * stride, LANES))

            if early_stop:
                violated = zero
                for layer in range(layers):
                    if not active[layer]:
                        continue
                    for lane in range(0, span, LANES):
                        parity = zero
                        for edge in range(starts[layer], starts[layer + 1]):
                            offset = _wrap(z + shifts[edge] - rotations[columns[edge]], z)
                            at = columns[edge] * stride + _wrap(offset + lane, z)
                            parity = parity ^ load(beliefs, at, LANES)
                        violated = violated | (parity & load(in_use, lane, LANES))
                    if lowest(violated) < 0:
                        break
                else:
                    converged = True
                    break

        at_limit = 0
        for column in range(-(-size // z)):
            offset = _wrap(z - rotations[column], z)
            for lane in range(0, z, LANES):
                store(after, lane, load(beliefs, column * stride + _wrap(offset + lane, z), LANES))
            decided = bits[row, column * z : (column + 1) * z]
            for i in range(len(decided)):
                decided[i] = after[i] < 0
            for i in range(0 if converged else len(decided)):
                at_limit += int(abs(np.int32(after[i])) >= KNOWN)
        saturated[row] = -1 if converged else at_limit / size
