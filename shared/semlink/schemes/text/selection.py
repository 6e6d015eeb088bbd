"""Which words to keep: for every budget at once, by dynamic programming over estimates of what they cost.

A word costs its bits in the whole text, and more if a gap has just hidden its context. Each gap costs bits too.
"""

from dataclasses import dataclass

import numpy as np

from semlink.core.arrays import Array

CONTEXT_LOST = np.array([0.9, 0.45, 0.25, 0.1])
"""For each word after a gap: the share of the way from its bits in context to those with none."""
WHOLE, IN_GAP = len(CONTEXT_LOST), len(CONTEXT_LOST) + 1
"""The other states: no word has been dropped yet, and the last one was."""
AFTER_KEEPING = np.array([1, 2, 3, 3, WHOLE, 0])
MAX_CHOICES = 512
SLOPES = np.append(np.geomspace(0.03, 2, 120), np.geomspace(4, 4096, 8))
"""Importance a bit. Of more than `MAX_CHOICES` in one state, the best at each of these is kept, and an even sample."""


@dataclass(frozen=True)
class Frontier:
    """Choices of words, by rising bits and rising importance."""

    bits: Array
    importance: Array
    _last: Array
    _steps: list[tuple[Array, Array]]
    """For each word and each choice up to it: the choice that it extends, and whether it keeps the word."""

    def kept(self, choice: int) -> tuple[int, ...]:
        """The positions of its words."""
        place, positions = self._last[choice], []
        for position in reversed(range(len(self._steps))):
            parents, keeps = self._steps[position]
            positions += [position] if keeps[place] else []
            place = parents[place]
        return tuple(reversed(positions))


def frontier(in_context: Array, alone: Array, importance: Array, gap_bits: float) -> Frontier:
    """From each word's bits in the whole text, its bits after a gap, and its importance."""
    bits, total, states, steps = np.zeros(1), np.zeros(1), np.array([WHOLE]), []
    for usual, isolated, weight in zip(in_context, alone, importance, strict=True):
        costs = usual + np.append(CONTEXT_LOST, 0) * max(isolated - usual, 0)
        after = AFTER_KEEPING[states]
        bits = np.append(bits + costs[after] + gap_bits * (states == IN_GAP), bits)
        total, states = np.append(total + weight, total), np.append(after, np.full(len(after), IN_GAP))
        best = np.concatenate(
            [_best(np.flatnonzero(states == each), bits, total) for each in np.unique(states)]
        )
        steps.append(((best % len(after)).astype(np.int16), best < len(after)))
        bits, total, states = bits[best], total[best], states[best]
    last = _undominated(np.arange(len(bits)), bits, total)
    return Frontier(bits[last], total[last], last, steps)


def _best(choices: Array, bits: Array, importance: Array) -> Array:
    if len(choices := _undominated(choices, bits, importance)) <= MAX_CHOICES:
        return choices
    hull = (importance[choices] - np.outer(SLOPES, bits[choices])).argmax(axis=1)
    rising = bits[choices]
    sample = np.searchsorted(rising, np.linspace(rising[0], rising[-1], MAX_CHOICES - len(SLOPES)))
    return choices[np.union1d(hull, sample)]


def _undominated(choices: Array, bits: Array, importance: Array) -> Array:
    """Those that are worth more than every cheaper one, from the cheapest."""
    choices = choices[np.lexsort((-importance[choices], bits[choices]))]
    return choices[np.diff(np.maximum.accumulate(importance[choices]), prepend=-1) > 0]
