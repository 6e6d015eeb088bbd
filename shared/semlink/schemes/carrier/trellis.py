"""A syndrome-trellis code (Filler, Judas and Fridrich, 2011): the payload is the mask's syndrome.

A payload of m bits has 2^(n − m) masks of n patches. The parity-check matrix is a band, so the Viterbi
algorithm finds the cheapest of them exactly. The patches meet the band in the order of a lattice, which gives
every stretch of it some cheap ones.
"""

import numpy as np
from numba import njit

from semlink.core.arrays import Array, Bits
from semlink.errors import InvalidInputError
from semlink.schemes.carrier.grid import ACROSS, scramble

HEIGHT = 14
"""The rows that one column of the band spans. The trellis has 2^HEIGHT states."""
LEAD = 11
"""The spare columns start this many rows early."""
LATTICE = (49471, 37345)
"""In 65536ths, the inverse of the plastic number and of its square: they spread a grid evenly along a line."""


def embed(payload: Bits, costs: Array, across: int = ACROSS) -> Array:
    """The mask, bool [n], of least total cost whose syndrome is `payload`.

    `costs` [n] count as integers. The patches are in raster order, `across` to a row.
    """
    if not 0 < len(payload) <= len(costs):
        raise InvalidInputError(f"{len(costs)} patches hold 1 to {len(costs)} bits; got {len(payload)}")
    order, rows, columns = _band(len(payload), len(costs), across)
    mask = np.empty(len(costs), bool)
    mask[order] = _viterbi(payload.astype(np.int64), costs[order].astype(np.int64), rows, columns)
    return mask


def extract(mask: Array, length: int, across: int = ACROSS) -> Bits:
    """The syndrome of `mask`: a payload of `length` bits, from 1 to len(mask)."""
    order, rows, columns = _band(length, len(mask), across)
    chosen, depths = mask[order], np.arange(HEIGHT)
    touched = (columns[chosen, None] >> depths) & 1 == 1
    return (np.bincount((rows[chosen, None] + depths)[touched], minlength=length) & 1).astype(np.uint8)


def _band(length: int, count: int, across: int) -> tuple[Array, Array, Array]:
    """For each column: its patch, its first row, and its entries from that row down as the bits of an int.

    The first rows get extra columns and the last ones fewer, because a column reaches only downwards. Every
    row starts at least one column, whose top entry is set, so that every syndrome has a mask.
    """
    spare = count - length
    starts = (np.arange(spare) * length // max(spare, 1) - LEAD).clip(0)
    rows = np.sort(np.concatenate([np.arange(length), starts]))
    columns = (scramble(np.arange(count) + count) >> np.uint64(64 - HEIGHT)).astype(np.int64)
    columns |= 1 | 1 << (HEIGHT - 1)
    columns &= (1 << np.minimum(length - rows, HEIGHT)) - 1
    down, right = np.divmod(np.arange(count), across)
    return np.argsort((down * LATTICE[0] + right * LATTICE[1]) % 65536, kind="stable"), rows, columns


@njit(cache=True, nogil=True)
def _viterbi(payload: Array, costs: Array, rows: Array, columns: Array) -> Array:
    """A state is the partial syndrome of the rows still open. Integer costs make ties fall alike anywhere."""
    count, states, barred = len(costs), 1 << HEIGHT, 1 << 60
    totals, spare = np.full(states, barred), np.empty(states, np.int64)
    totals[0] = 0
    choices, eighth = np.empty(states, np.uint8), states // 8
    taken = np.zeros((count, eighth), np.uint8)  # eight states to a byte
    for n in range(count):
        cost, column, packed = costs[n], np.uint64(columns[n]), taken[n]
        for here in range(np.uint64(states)):
            masked = totals[np.uint64(here) ^ column] + cost
            choices[here] = masked < totals[here]
            spare[here] = min(masked, totals[here])
        for bit, part in enumerate(choices.reshape(8, eighth)):
            for byte in range(eighth):
                packed[byte] |= part[byte] << bit
        if n + 1 == count or rows[n + 1] != rows[n]:
            totals[: states // 2] = spare[payload[rows[n]] :: 2]
            totals[states // 2 :] = barred
        else:
            totals, spare = spare, totals

    mask, state = np.empty(count, np.bool_), 0
    for n in range(count - 1, -1, -1):
        if n + 1 == count or rows[n + 1] != rows[n]:
            state = 2 * state + payload[rows[n]]
        mask[n] = taken[n, state % eighth] >> state // eighth & 1
        if mask[n]:
            state ^= columns[n]
    return mask
