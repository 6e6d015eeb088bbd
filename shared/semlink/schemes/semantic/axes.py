"""A task's components on the I and Q axes of the slots, one an axis. Tuned `analog` and `semantic` share it.

With power p on an axis of SNR s, a component of weight w leaves an error of w / (1 + p·s). The sum is least for
p = (√(w·s / λ) − 1) / s where that is positive, with the heaviest components on the best axes (Lee and
Petersen, 1976). Each image is scaled to the burst's energy, and the logarithm of its scale is one more component.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field

from semlink.core.arrays import Array
from semlink.core.blobs import Blob, read_array
from semlink.core.config import Config
from semlink.errors import InvalidInputError
from semlink.link.framing.slots import Observation
from semlink.schemes.base.context import Context

SCALE_DEVIATION = 0.3
"""About how much the natural logarithm of an image's scale varies over the training images."""
SCALE_WEIGHT = 0.003
"""Less than its share of the squared error, as a wrong scale seldom changes the class. Set on training images."""
SPARE_POWER = 0.01
"""Of an axis that is too poor for a component of its own, and repeats another's."""
MAX_DEVIATIONS = 6
"""Bounds rx's estimate of the scale's component."""


class AxesPlan(Config):
    components: Blob = Field(
        description="uint16: the component on each axis. The last number is the scale's."
    )
    power: Blob = Field(description="float32: each axis's power, with a mean of 1.")


@dataclass(frozen=True)
class Axes:
    """Axes 2i and 2i + 1 are I and Q of slot i."""

    components: Array
    power: Array
    count: int
    """The task's components, and one for the scale."""

    @classmethod
    def load(cls, context: Context, num_slots: int) -> Self:
        """Without matching, tx does not choose subcarriers, and so spreads each component over the band."""
        weights, snr = weights_of(context), axis_snr(context, num_slots)
        order = np.argsort(-weights, kind="stable")[: len(snr)]
        matched = context.link.matching == "on" and context.link.csi != "none"
        energy = _water_fill(weights[order], snr if matched else np.full_like(snr, snr.mean()))
        ranks, power = _repeat_weakly(energy, len(snr)) if matched else _spread(energy, len(snr))
        return cls(order[ranks], (power / power.mean()).astype(np.float32), len(weights))

    @classmethod
    def read(cls, plan: AxesPlan, context: Context) -> Self:
        components = read_array(plan.components, "<u2", "the plan's components").astype(np.intp)
        power = read_array(plan.power, "<f4", "the plan's power", len(components))
        count = len(context.task.tables.analysis) + 1
        if len(components) % 2 or components.max() >= count or power.min() <= 0:
            raise InvalidInputError("the plan's components and power do not fit the task")
        return cls(components, power, count)

    def plan(self) -> AxesPlan:
        return AxesPlan(components=self.components.astype("<u2").tobytes(), power=self.power.tobytes())

    def total(self, by_axis: Array) -> Array:
        """For each component, the sum over its axes."""
        return np.bincount(self.components, by_axis, self.count)

    def analyse(self, features: Array, context: Context) -> Array:
        """Standardised features to components that have a mean energy of 1 on these axes, and then their scale's."""
        shares, values = self.total(self.power) / len(self.power), np.zeros(self.count)
        reach = np.flatnonzero(shares[:-1]).max(initial=0) + 1
        values[:reach] = context.task.tables.analysis[:reach] @ features
        scale = np.sqrt(shares @ values**2 / (1 - shares[-1]) + 1e-20)
        values /= scale
        values[-1] = np.clip(np.log(scale) / SCALE_DEVIATION, -MAX_DEVIATIONS, MAX_DEVIATIONS)
        # The scale's own axes take more or less than their share, which the others make up for.
        values[:-1] *= np.sqrt(max(1 - shares[-1] * values[-1] ** 2, 0.25) / (1 - shares[-1]))
        return values

    def estimate(self, observation: Observation) -> Array:
        """The LMMSE estimate of each component, for a variance of 1, from all of its axes."""
        slots = observation.first(len(self.power) // 2)
        snr = slots.snr.repeat(2).astype(float)
        arrived = np.sqrt(2) * slots.symbols.astype(np.complex64).view(np.float32)
        return self.total(np.sqrt(self.power) * snr * arrived) / (1 + self.total(self.power * snr))

    def synthesise(self, values: Array, context: Context) -> Array:
        """The inverse of `analyse`."""
        share, deviations = (
            self.total(self.power)[-1] / len(self.power),
            np.clip(values[-1], -MAX_DEVIATIONS, MAX_DEVIATIONS),
        )
        scale = np.exp(SCALE_DEVIATION * deviations) * np.sqrt(
            (1 - share) / max(1 - share * deviations**2, 0.25)
        )
        reach = np.flatnonzero(values[:-1]).max(initial=0) + 1
        return (scale * values[:reach]).clip(-1e3, 1e3).astype(np.float32) @ context.task.tables.synthesis[
            :reach
        ]


def weights_of(context: Context) -> Array:
    """What an error costs in each of the task's components, and then in the scale's."""
    weights = context.task.tables.component_weights
    return np.append(weights, min(SCALE_WEIGHT, weights[0] / 2))


def axis_snr(context: Context, num_slots: int) -> Array:
    return 10 ** (context.slot_snr_db(num_slots).repeat(2) / 10)


def _water_fill(weights: Array, snr: Array) -> Array:
    """The energy of each component that is worth any, out of 1 for every axis."""
    total, snr = len(snr), snr[: len(weights)]
    levels = (total + np.cumsum(1 / snr)) / np.cumsum(np.sqrt(weights / snr))
    count = int(np.logical_and.accumulate(levels * np.sqrt(weights * snr) > 1).sum()) or 1
    return np.maximum((levels[count - 1] * np.sqrt(weights * snr) - 1) / snr, SPARE_POWER)[:count]


def _repeat_weakly(energy: Array, num_axes: int) -> tuple[Array, Array]:
    """Each axis's component, by rank, and its power. The best axes get all but `SPARE_POWER`."""
    return np.arange(num_axes) % len(energy), np.append(energy, np.full(num_axes - len(energy), SPARE_POWER))


def _spread(energy: Array, num_axes: int) -> tuple[Array, Array]:
    """As `_repeat_weakly`, with each component's energy on evenly spaced axes, the more the more it has."""
    edges = np.rint(np.cumsum(energy) / energy.sum() * (num_axes - len(energy))).astype(int)
    copies = 1 + np.diff(edges, prepend=0)
    ranks = np.arange(len(energy)).repeat(copies)
    copy = np.arange(num_axes) - (np.cumsum(copies) - copies)[ranks]
    offsets = np.arange(len(energy)) * (5**0.5 - 1) / 2 % 1
    ranks = ranks[np.argsort((copy + offsets[ranks]) / copies[ranks], kind="stable")]
    return ranks, (energy / copies)[ranks]
