"""The coefficients that go as they are, chosen block by block through a map of classes.

Power goes to them as in SoftCast (Jakubczak and Katabi, 2011), and rx makes the LMMSE estimate of each.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from semlink.core.arrays import Array, Bits
from semlink.core.cancellation import stop_if_abandoned
from semlink.schemes.picture.classes import CLASS_BITS, STEPS_AN_OCTAVE, Classes
from semlink.schemes.picture.layout import THRESHOLD_BITS, AnalogLayout
from semlink.schemes.picture.transform import BLOCK_VALUES
from semlink.schemes.picture.values import Received, gain

THRESHOLD_STEPS_AN_OCTAVE, LOWEST_THRESHOLD = 12, 0.25
SEARCH_ROUNDS = 12
USUAL_THRESHOLD, USUAL_BIT_PRICE, LEAST_BIT_PRICE = 16.0, 4.0, 0.2
"""Where the search starts. A bit's price is in the units of `classes.NOISE_PRICE`."""
CODER_BITS = 32
"""What the entropy coder may add to the map's ideal length."""
WORTH_SENDING = 0.5
"""Where the linear SNR is below the inverse of this, only their product's share of the slots is worth any power."""
MOST_SENT_SHARE = 0.3
"""Of the coefficients. The classes hold few more, and a threshold low enough for those understates every size."""
LEAST_POWER_SHARE = 0.1
LEAST_SQUARED_ERROR = 0.25


@dataclass(frozen=True)
class Detail:
    classes: Classes
    layout: AnalogLayout
    threshold_step: int
    cell_map: Array

    @classmethod
    def choose(cls, coefficients: Array, classes: Classes, layout: AnalogLayout) -> tuple["Detail", Bits]:
        """The threshold and the classes with which both the coefficients and the map fill their slots; and the map."""
        energy_costs = _by_cell(classes.energy_costs(np.square(coefficients)), layout.cell_side)
        blocks = _by_cell(np.ones((layout.rows, layout.columns, 1), np.float32), layout.cell_side)
        wanted = layout.num_detail * min(WORTH_SENDING * layout.snr, 1)
        wanted = min(wanted, MOST_SENT_SHARE * coefficients.size)
        entropy_coded = layout.map_bits < CLASS_BITS * blocks.size

        def cheapest(step: int, bit_price: float) -> tuple[Array, float]:
            stop_if_abandoned()
            costs = energy_costs / _threshold(step) ** 2 + blocks * classes.fixed_costs
            return classes.choose(costs, bit_price * entropy_coded)

        octaves, bit_price = math.log2(USUAL_THRESHOLD / LOWEST_THRESHOLD), USUAL_BIT_PRICE
        for _ in range(SEARCH_ROUNDS):  # the powers damp each move, as the two quantities pull at each other
            step = min(max(round(octaves * THRESHOLD_STEPS_AN_OCTAVE), 0), (1 << THRESHOLD_BITS) - 1)
            cell_map, bits = cheapest(step, bit_price)
            count = (blocks[..., 0] * classes.num_sent[cell_map]).sum()
            octaves += 0.6 * np.clip(math.log2((count + 1) / (wanted + 1)), -3, 3)
            bit_price = max(bit_price * min((bits + CODER_BITS) / layout.map_bits, 2) ** 3, LEAST_BIT_PRICE)
        while (map_bits := classes.write(cell_map, layout.map_bits)) is None:
            bit_price *= 1.1
            cell_map = cheapest(step, bit_price)[0]
        return cls(classes, layout, step, cell_map), map_bits

    def values(self, coefficients: Array) -> Array:
        """What is sent, but for its gain."""
        return coefficients.ravel()[self._sent[0]] * self._weights

    def estimate(self, received: Received, gain_step: int) -> tuple[Array, Array]:
        """The coefficients [rows, columns, 768], and the mean square error expected in each block."""
        (places, sizes), class_map = self._sent, self._class_map
        coefficients = np.zeros((*class_map.shape, BLOCK_VALUES), np.float32)
        estimates, explained = received.part(0, len(places)).lmmse(gain(gain_step) * self._weights, sizes)
        coefficients.reshape(-1)[places] = estimates
        expected = np.square(_threshold(self.threshold_step) * self.classes.sizes).sum(axis=1)[class_map]
        expected -= np.bincount(places // BLOCK_VALUES, explained, class_map.size).reshape(class_map.shape)
        return coefficients, np.maximum(expected / BLOCK_VALUES, LEAST_SQUARED_ERROR)

    @cached_property
    def _class_map(self) -> Array:
        layout = self.layout
        return self.cell_map[
            np.ix_(*(np.arange(n) // layout.cell_side for n in (layout.rows, layout.columns)))
        ]

    @cached_property
    def _sent(self) -> tuple[Array, Array]:
        """The places of the coefficients that are sent, largest first, and their expected RMS."""
        log_sizes = self.classes.log_sizes[self._class_map].ravel()
        places = np.flatnonzero(log_sizes > 0)
        places = places[np.argsort(-log_sizes[places], kind="stable")[: self.layout.num_detail]]
        return places, np.exp2(log_sizes[places] / STEPS_AN_OCTAVE) * _threshold(self.threshold_step)

    @cached_property
    def _weights(self) -> Array:
        """The gains that give each coefficient power in proportion to its size less a water level."""
        sizes, layout = self._sent[1], self.layout
        level = sizes.sum() / (layout.num_values * layout.snr + len(sizes))
        return np.sqrt(np.maximum(sizes - level, LEAST_POWER_SHARE * sizes)) / sizes


def _threshold(step: int) -> float:
    return LOWEST_THRESHOLD * 2 ** (step / THRESHOLD_STEPS_AN_OCTAVE)


def _by_cell(values: Array, cell_side: int) -> Array:
    """The sums of [rows, columns, n] over each cell."""
    for axis in (0, 1):
        values = np.add.reduceat(values, np.arange(0, values.shape[axis], cell_side), axis)
    return values
