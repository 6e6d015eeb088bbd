"""An embedded stream of some frames' codes: the most useful come first, so that any start of it can be played.

stream:  the clip's level (6 bits) | each frame's loudness class (2) | codes (11 each)

The first code of each of its own frames leads. Code k of a frame then ranks by (2k + 1) times the frame's cost, so
a frame gets codebooks in inverse proportion to its cost. The costs are integers, so both ends find the same order.
"""

from dataclasses import dataclass, field

import numpy as np

from semlink.core.arrays import Array, Bits, from_bits, to_bits
from semlink.schemes.speech.mimi.quantiser import CODE_BITS, MISSING, NUM_CODEBOOKS

LEVEL_BITS, CLASS_BITS = 6, 2
CLASS_COSTS = np.array([5, 7, 10, 14])
"""From the loudest class down. They follow the fourth root of a frame's amplitude, which is best on speech."""
OWN_WEIGHT = 16
"""Multiplies the costs of a stream's own frames, as its `copy_weight` does those of copies."""
OWN_RANKS = np.append(0, 2 * np.arange(1, NUM_CODEBOOKS) + 1)
COPY_RANKS = np.maximum(OWN_RANKS, OWN_RANKS[2])
"""A copy's first three codes go together, since fewer do no better than concealment."""


@dataclass(frozen=True)
class Tokens:
    """A clip as Mimi sends it."""

    level: int
    classes: Array
    """[frames]."""
    codes: Array
    """[frames, 32]."""


@dataclass(frozen=True)
class Stream:
    own: Array
    """The numbers of its own frames."""
    copied: Array = field(default_factory=lambda: np.empty(0, int))
    """Those of another stream's frames, of which it holds a coarser copy."""
    copy_weight: int = OWN_WEIGHT

    @property
    def frames(self) -> Array:
        return np.append(self.own, self.copied)

    @property
    def header_bits(self) -> int:
        return LEVEL_BITS + CLASS_BITS * len(self.frames)

    @property
    def total_bits(self) -> int:
        return self.header_bits + CODE_BITS * NUM_CODEBOOKS * len(self.frames)

    def num_bits(self, codebooks: float) -> int:
        """The length that holds so many codes for each of its own frames, on average."""
        return self.header_bits + CODE_BITS * round(codebooks * len(self.own))

    def write(self, tokens: Tokens, num_bits: int) -> Bits:
        """Its first `num_bits`, with zeros past its end."""
        classes = tokens.classes[self.frames]
        codes = tokens.codes[self._order(classes)]
        bits = np.concatenate(
            [to_bits(tokens.level, LEVEL_BITS), to_bits(classes, CLASS_BITS), to_bits(codes, CODE_BITS)]
        )
        return np.pad(bits[:num_bits], (0, max(num_bits - len(bits), 0)))

    def read(self, bits: Bits, codes: Array) -> int:
        """Put the whole codes that `bits` holds into `codes` [all frames, 32], and return the level."""
        order = self._order(from_bits(bits[LEVEL_BITS : self.header_bits], CLASS_BITS))
        count = self.num_codes(len(bits))
        arrived = from_bits(bits[self.header_bits :][: count * CODE_BITS], CODE_BITS)
        codes[order[0][:count], order[1][:count]] = arrived
        return int(from_bits(bits[:LEVEL_BITS], LEVEL_BITS)[0])

    def num_codes(self, num_bits: int) -> int:
        return min((num_bits - self.header_bits) // CODE_BITS, NUM_CODEBOOKS * len(self.frames))

    def source_bits(self, tokens: Tokens, num_bits: int) -> int:
        """Those of the codes in its first `num_bits`, but for copies."""
        frames = self._order(tokens.classes[self.frames])[0][: self.num_codes(num_bits)]
        return CODE_BITS * int(np.isin(frames, self.own).sum())

    def _order(self, classes: Array) -> tuple[Array, Array]:
        """The frame and the codebook of each code in turn."""
        own, copied = np.split(CLASS_COSTS[classes], [len(self.own)])
        ranks = np.vstack(
            [np.outer(OWN_WEIGHT * own, OWN_RANKS), np.outer(self.copy_weight * copied, COPY_RANKS)]
        )
        rows, codebooks = np.divmod(np.argsort(ranks, axis=None, kind="stable"), NUM_CODEBOOKS)
        return self.frames[rows], codebooks


def no_codes(num_frames: int) -> Array:
    return np.full((num_frames, NUM_CODEBOOKS), MISSING, np.int16)
