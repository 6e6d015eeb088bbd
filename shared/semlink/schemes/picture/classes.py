"""The analog mode's classes of blocks. A class says which coefficients of a block are sent, and how large they are.

Sizes are in units of a threshold, which tx chooses for each picture as a codec chooses its quantiser: a
coefficient is sent if its class expects it to be larger. The map of classes is entropy coded, each class by those
to its left and above.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from safetensors.numpy import load_file

from semlink.core.arrays import Array, Bits, from_bits, to_bits
from semlink.models.graphs import ARTEFACTS
from semlink.schemes.carrier import ans

CLASS_BITS = 7
NUM_CLASSES = OUTSIDE = 1 << CLASS_BITS
"""A neighbour beyond the picture's edge has the class OUTSIDE."""
STEPS_AN_OCTAVE = 8
NOISE_PRICE = 0.3
"""The noise on a coefficient at the threshold, against its own power, at about 10 dB. A coefficient x of expected
size σ then costs NOISE_PRICE·(σ + x²/σ) in noise and power, and the rest of 1 for its slot; unsent, it costs x²."""
TABLES = {False: "picture/picture_classes.safetensors", True: "picture/residual_classes.safetensors"}
"""By whether they are for a base's residual."""


@dataclass(frozen=True, eq=False)
class Classes:
    log_sizes: Array
    """int8 [classes, 768]: each coefficient's RMS, in eighths of an octave above the threshold."""
    after_left: Array
    """float32 [classes + 1, classes]. A class is as likely as the product of this and `after_above`."""
    after_above: Array

    @cached_property
    def sizes(self) -> Array:
        return np.exp2(self.log_sizes / np.float32(STEPS_AN_OCTAVE))

    @cached_property
    def sent(self) -> Array:
        return self.log_sizes > 0

    @cached_property
    def num_sent(self) -> Array:
        return self.sent.sum(axis=1)

    @cached_property
    def fixed_costs(self) -> Array:
        return ((NOISE_PRICE * self.sizes + 1 - 2 * NOISE_PRICE) * self.sent).sum(axis=1, dtype=np.float32)

    def energy_costs(self, energies: Array) -> Array:
        """Squared coefficients [..., 768] to the part of each class's cost that grows with them: [..., classes]."""
        weights = np.where(self.sent, NOISE_PRICE / self.sizes, np.float32(1))
        return (energies.reshape(-1, weights.shape[1]) @ weights.T).reshape(*energies.shape[:-1], -1)

    @cached_property
    def _code_lengths(self) -> Array:
        """In bits: [left, above, class]."""
        odds = self.after_left[:, None] * self.after_above[None]
        return np.log2(odds.sum(axis=2, keepdims=True) / odds)

    def choose(self, costs: Array, bit_price: float) -> tuple[Array, float]:
        """Each cell's cheapest class, its bits included, from costs [rows, columns, classes]; and the map's bits."""
        bordered, bits = _bordered(*costs.shape[:2]), 0.0
        for row, column in _diagonals(*costs.shape[:2]):
            lengths = self._code_lengths[bordered[row + 1, column], bordered[row, column + 1]]
            bordered[row + 1, column + 1] = best = (costs[row, column] + bit_price * lengths).argmin(axis=1)
            bits += float(lengths[np.arange(len(best)), best].sum())
        return bordered[1:, 1:], bits

    def write(self, class_map: Array, num_bits: int) -> Bits | None:
        """The map in exactly `num_bits`, or None if it needs more."""
        if num_bits == CLASS_BITS * class_map.size:
            return to_bits(class_map, CLASS_BITS)
        bordered, intervals = _bordered(*class_map.shape), []
        bordered[1:, 1:] = class_map
        for row, column in _diagonals(*class_map.shape):
            chosen = class_map[row, column, None] + np.arange(2)
            intervals.append(np.take_along_axis(self._edges(bordered, row, column), chosen, axis=1))
        starts, ends = np.concatenate(intervals).T
        stream = ans.write(starts, ends - starts)
        return np.pad(stream, (num_bits - len(stream), 0)) if len(stream) <= num_bits else None

    def read(self, bits: Bits, rows: int, columns: int) -> Array:
        if len(bits) == CLASS_BITS * rows * columns:
            return from_bits(bits, CLASS_BITS).reshape(rows, columns)
        bordered, reader = _bordered(rows, columns), ans.Reader([bits], np.zeros(1, np.int64))
        for row, column in _diagonals(rows, columns):
            edges = self._edges(bordered, row, column)
            bordered[row + 1, column + 1] = reader.read(edges, np.arange(len(row))[None])[0]
        return bordered[1:, 1:]

    def _edges(self, bordered: Array, row: Array, column: Array) -> Array:
        left, above = bordered[row + 1, column], bordered[row, column + 1]
        return ans.interval_edges(self.after_left[left] * self.after_above[above])


@cache
def fitted() -> dict[bool, Classes]:
    return {residual: Classes(**load_file(ARTEFACTS / path)) for residual, path in TABLES.items()}


def _bordered(rows: int, columns: int) -> Array:
    return np.full((rows + 1, columns + 1), OUTSIDE)


def _diagonals(rows: int, columns: int) -> Iterator[tuple[Array, Array]]:
    """The cells whose neighbours to the left and above have all come before."""
    for diagonal in range(rows + columns - 1):
        row = np.arange(max(diagonal - columns + 1, 0), min(diagonal + 1, rows))
        yield row, diagonal - row
