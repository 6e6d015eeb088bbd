"""Compiled polar encoder and successive-cancellation list decoder.

The list's 8 paths are the lanes of one vector. A fork copies no path: it notes which lane each survivor came
from, and a node's LLRs are permuted when they are next read. The arrays are those of `PolarLayout`.
"""

import numpy as np
from numba import njit

from semlink.core.arrays import Array, Bits
from semlink.phy.codes.simd import (
    highest,
    load,
    lowest,
    magnitude,
    minimum,
    permute,
    store,
    where_negative,
)

PATHS = 8
BYTES = 32

# LLRs are int32 in 1/256 nat. A path's metric is at most the sum of 1,024 of them, which stays below 2^26,
# so a metric and a lane number fit one int32 key.
UNIT = 256
MAX_LLR = 128.0
KNOWN = 65_000
UNUSED = 1 << 26


@njit(inline="always")
def _log2(n: int) -> int:
    return round(np.log2(n))


@njit(inline="always")
def _clip(llr: np.float32) -> np.float32:
    limit = np.float32(MAX_LLR)
    value = llr if llr == llr else np.float32(0)
    value = value if value < limit else limit
    return value if value > -limit else -limit


@njit(cache=True, nogil=True)
def encode(bits: Bits, information: Array, sent: Array, n: int) -> Bits:
    """uint8[B, K] → uint8[B, E]."""
    coded = np.empty((len(bits), len(sent)), np.uint8)
    word = np.zeros(n + BYTES, np.uint8)
    upper = np.zeros(5 * BYTES, np.uint8)
    for level in range(5):
        for i in range(BYTES):
            upper[level * BYTES + i] = ~i >> level & 1
    for row in range(len(bits)):
        word[:] = 0
        for i in range(len(information)):
            word[information[i]] = bits[row, i]
        for level in range(_log2(n)):
            half = 1 << level
            for i in range(0, n, BYTES):
                if not i & half:
                    partner = load(word, i + half, BYTES)
                    if half < BYTES:
                        partner = partner & load(upper, level * BYTES, BYTES)
                    store(word, i, load(word, i, BYTES) ^ partner)
        for i in range(len(sent)):
            coded[row, i] = word[sent[i]]
    return coded


@njit(inline="always")
def _leaves(information: Array, n: int) -> Array:
    """int64[n]: −1 at each free bit, and log2 of its size where a wholly frozen subtree starts."""
    levels = np.zeros(n, np.int64)
    position = 0
    for free in information:
        while position < free:
            level = 0
            while position % (2 << level) == 0 and position + (2 << level) <= free:
                level += 1
            levels[position] = level
            position += 1 << level
        levels[position] = -1
        position += 1
    return levels


@njit(cache=True, nogil=True)
def decode(
    llr: Array, size: int, information: Array, syndromes: Array, sent: Array, known: Array, valid: int
) -> Bits:
    """float32[B, E] → uint8[B, size], by the min-sum rules. A path passes the CRC if its syndrome is `valid`."""
    n = len(known)
    depth = _log2(n)
    bits = np.empty((len(llr), size), np.uint8)
    leaves = _leaves(information, n)
    combined = np.empty(n, np.float32)
    # A vector an entry. The open node of 2^level LLRs sits at entry 2^level, and a decided bit is 0 or −1.
    beliefs = np.zeros(2 * n * PATHS, np.int32)
    sums = np.zeros(n * PATHS, np.int32)
    left_origins = np.zeros(depth * PATHS, np.int32)
    choices = np.zeros(len(information) * PATHS, np.int32)
    parents = np.zeros(len(information) * PATHS, np.int32)
    zero = load(sums, 0, PATHS)
    lanes = load(np.arange(PATHS).astype(np.int32), 0, PATHS)

    for row in range(len(llr)):
        combined[:] = 0
        for i in range(len(sent)):
            combined[sent[i]] += _clip(llr[row, i])
        for i in range(n):
            # Rounding to odd numbers lets even the faintest LLR keep its sign. A punctured bit stays at zero.
            belief = np.int32(np.floor(_clip(combined[i]) * np.float32(UNIT))) | (combined[i] != 0)
            store(beliefs, (n + i) * PATHS, zero + (KNOWN if known[i] else belief))

        metrics = where_negative(lanes == 0, 0, UNUSED)
        syndrome = zero + valid
        position, level, decided = 0, depth, 0
        while True:
            # Down the left branches, to the next leaf.
            while level > max(leaves[position], 0):
                level -= 1
                half = PATHS << level
                for i in range(0, half, PATHS):
                    a, b = load(beliefs, 2 * half + i, PATHS), load(beliefs, 3 * half + i, PATHS)
                    weaker = minimum(magnitude(a), magnitude(b))
                    store(beliefs, half + i, where_negative(a ^ b, zero - weaker, weaker))

            origins = lanes
            if leaves[position] >= 0:
                for i in range(0, PATHS << level, PATHS):
                    metrics = metrics - minimum(load(beliefs, (PATHS << level) + i, PATHS), 0)
                    store(sums, position * PATHS + i, zero)
            else:
                # Each path follows its LLR. The best dissenters then take the places of the worst paths.
                leaf = load(beliefs, PATHS, PATHS)
                kept, dissent = metrics << 3 | lanes, (metrics + magnitude(leaf)) << 3 | lanes
                flips = zero
                while True:
                    best, worst = lowest(dissent), highest(kept)
                    if best >> 3 >= worst >> 3:
                        break
                    replaced = kept == worst
                    kept = where_negative(replaced, lanes | (best & ~7), kept)
                    origins = where_negative(replaced, best & 7, origins)
                    flips = flips | replaced
                    dissent = where_negative(dissent == best, 2**31 - 1, dissent)
                metrics = kept >> 3
                choice = (permute(leaf, origins) >> 31) ^ flips
                syndrome = permute(syndrome, origins) ^ (choice & syndromes[decided])
                store(sums, position * PATHS, choice)
                store(choices, decided * PATHS, choice)
                store(parents, decided * PATHS, origins)
                decided += 1
                if decided == len(information):
                    break

            # Up through every node that this leaf completes.
            position += 1 << level
            while not position >> level & 1:
                half = PATHS << level
                for i in range(position * PATHS - 2 * half, position * PATHS - half, PATHS):
                    store(sums, i, permute(load(sums, i, PATHS), origins) ^ load(sums, i + half, PATHS))
                origins = permute(load(left_origins, level * PATHS, PATHS), origins)
                level += 1

            # Across, from a finished left child to its sibling.
            store(left_origins, level * PATHS, origins)
            half = PATHS << level
            for i in range(0, half, PATHS):
                a = permute(load(beliefs, 2 * half + i, PATHS), origins)
                b = permute(load(beliefs, 3 * half + i, PATHS), origins)
                store(
                    beliefs,
                    half + i,
                    where_negative(load(sums, position * PATHS - half + i, PATHS), b - a, b + a),
                )

        path = lowest(where_negative(syndrome == 0, metrics, metrics + 2 * UNUSED) << 3 | lanes) & 7
        for i in range(len(information) - 1, -1, -1):
            if i < size:
                bits[row, i] = choices[i * PATHS + path] & 1
            path = parents[i * PATHS + path]
    return bits
