"""The mask of a model that chooses its channels, in the fewest bits: an enumerative code.

There are C(total, count) · count masks, as one of the chosen channels goes last and may be cut short. A set
c₁ < c₂ < … has the index Σ C(cᵢ, i) in the combinatorial number system.
"""

from math import comb

import numpy as np

from semlink.core.arrays import Array, Bits

TIE_TOLERANCE = 1e-6
"""Scores that differ by less than this share of the largest tie: float32's rounding would decide between them."""


def ranking(scores: Array) -> Array:
    """The channels from the highest score down. Of those that tie, the first comes first."""
    falling = np.argsort(-scores, kind="stable")
    drops = -np.diff(scores[falling], prepend=scores.max()) > TIE_TOLERANCE * np.abs(scores).max()
    return falling[np.lexsort((falling, drops.cumsum()))]


def choose(scores: Array, count: int) -> Array:
    """The best `count` channels as they are sent: in their own order, but with the weakest last."""
    best = ranking(scores)[:count]
    return np.append(np.sort(best[:-1]), best[-1])


def num_bits(total: int, count: int) -> int:
    return (comb(total, count) * count - 1).bit_length()


def write(chosen: Array, total: int) -> Bits:
    members = sorted(chosen.tolist())
    index = sum(comb(channel, place) for place, channel in enumerate(members, 1))
    number = index * len(members) + members.index(chosen[-1])
    return np.array([number >> bit & 1 for bit in range(num_bits(total, len(members)))], np.uint8)


def read(bits: Bits, total: int, count: int) -> Array | None:
    """The inverse of `write`, or None for bits that it cannot have made."""
    index, last = divmod(sum(bit << place for place, bit in enumerate(bits.tolist())), count)
    if index >= comb(total, count):
        return None
    members: list[int] = []
    for channel in reversed(range(total)):
        if (place := count - len(members)) and (below := comb(channel, place)) <= index:
            members.insert(0, channel)
            index -= below
    members.append(members.pop(last))
    return np.array(members)
