"""`analog`, paper A's ASC: an image's features as amplitudes, two to a slot."""

from typing import Any

import numpy as np
from pydantic import Field

from semlink.core.arrays import Array
from semlink.core.config import Config
from semlink.core.decoded import Decoded
from semlink.errors import InvalidInputError
from semlink.link.framing.slots import Observation
from semlink.link.segments import Analog
from semlink.phy.antennas import mmse
from semlink.plugins.registry import register
from semlink.schemes.base.context import Context
from semlink.schemes.base.features import MAX_USES, FeatureScheme, Shares, classified
from semlink.schemes.base.link_config import LinkConfig
from semlink.schemes.base.symbols import Encoded
from semlink.schemes.semantic.axes import Axes, AxesPlan
from semlink.sources.source import Source


class AnalogPlan(Config):
    axes: AxesPlan | None = Field(
        None, description="None in a version 1 recording, which has plain features."
    )


@register
class TunedAnalog(FeatureScheme):
    """The baseline for features: tuned semantic's transform and power, with no quantiser."""

    name = "analog"
    radio_only = True
    Plan = AnalogPlan

    def plan(self, context: Context) -> Config:
        """It fills its cap, and without one takes a slot for every two features."""
        num_slots = min(context.channel_uses or -(-context.task.width // 2), MAX_USES)
        return AnalogPlan(axes=Axes.load(context, num_slots).plan())

    def encode(self, source: Source, context: Context) -> Encoded:
        axes = Axes.read(context.plan.axes, context)
        values = axes.analyse(context.task.encode(source), context)[axes.components] * np.sqrt(axes.power)
        return Encoded([_at_unit_energy(values)], notes=Shares(context.task.tables.component_weights))

    def decode(self, observation: Observation, context: Context) -> Decoded:
        if context.plan.axes is None:
            return _plain_features(mmse(observation.symbols, observation.snr), context)
        axes = Axes.read(context.plan.axes, context)
        return classified(axes.synthesise(axes.estimate(observation), context), context)


@register
class PaperAnalog(FeatureScheme):
    """The features as amplitudes on a single carrier.

    rx divides by the strongest path, and the other paths interfere.
    """

    name = "analog"
    profile = "paper"
    radio_only = single_carrier = True

    @classmethod
    def configure(cls, given: dict[str, Any]) -> dict[str, Any]:
        if given.get("matching") == "on" or "estimator" in given:
            raise InvalidInputError(
                "the paper's analog link has one carrier: no matching, no choice of estimator"
            )
        return super().configure(given) | {"matching": "off"}

    def check(self, link: LinkConfig) -> None:
        if (link.num_tx, link.num_rx) != (1, 1):
            raise InvalidInputError("the paper's analog link has one antenna at each end")

    def encode(self, source: Source, context: Context) -> Encoded:
        """Each image is scaled to mean energy 1. The scale is not sent: it hardly changes the class."""
        values = context.task.encode(source)[_most_important(context)]
        segment = _at_unit_energy(np.pad(values, (0, len(values) % 2)))
        return Encoded([segment], notes=Shares(context.task.importance()))

    def decode(self, observation: Observation, context: Context) -> Decoded:
        return _plain_features(observation.equalised, context)


def _at_unit_energy(values: Array) -> Analog:
    values = values.astype(np.float32)
    return Analog((values / np.sqrt(2 * np.mean(values**2) + np.float32(1e-20))).view(np.complex64))


def _most_important(context: Context) -> Array:
    """The features that fit, in the order in which they are sent."""
    return np.argsort(-context.task.importance(), kind="stable")[
        : context.channel_uses and 2 * context.channel_uses
    ]


def _plain_features(symbols: Array, context: Context) -> Decoded:
    features, sent = np.zeros(context.task.width, np.float32), _most_important(context)
    if len(values := symbols.astype(np.complex64).view(np.float32)[: len(sent)]) < len(sent):
        raise InvalidInputError("a burst is shorter than its plan")
    features[sent] = np.sqrt(2) * np.clip(values, -1e3, 1e3)
    return classified(features, context)
