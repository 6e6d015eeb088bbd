"""`analog`, paper A's ASC: the features as amplitudes, two to a slot."""

from typing import Any

import numpy as np

from semlink.arrays import Array
from semlink.errors import InvalidInputError
from semlink.link.config import LinkConfig
from semlink.link.segments import Analog
from semlink.link.slots import Observation
from semlink.media.source import Source
from semlink.models.backbone import NUM_FEATURES
from semlink.phy.antennas import mmse
from semlink.plugins.registry import register
from semlink.schemes.base.context import Context
from semlink.schemes.base.features import FeatureScheme, Shares, classified
from semlink.schemes.base.symbols import Encoded
from semlink.wire.frames import Decoded


@register
class TunedAnalog(FeatureScheme):
    """The features as amplitudes, the most important on the best subcarriers."""

    name = "analog"
    radio_only = True

    def encode(self, source: Source, context: Context) -> Encoded:
        """Each image is scaled to mean energy 1. The scale is not sent: it hardly changes the class."""
        values = context.task.encode(source)[_sent(context)]
        symbols = (values / np.sqrt(2 * np.mean(values**2) + np.float32(1e-20))).view(np.complex64)
        return Encoded([Analog(symbols)], notes=Shares(context.task.importance()))

    def decode(self, observation: Observation, context: Context) -> Decoded:
        features, sent = np.zeros(NUM_FEATURES, np.float32), _sent(context)
        symbols = self.equalise(observation.first(len(sent) // 2))
        features[sent] = np.sqrt(2) * np.clip(symbols.astype(np.complex64).view(np.float32), -1e3, 1e3)
        return classified(features, context)

    def equalise(self, slots: Observation) -> Array:
        return mmse(slots.symbols, slots.snr)


@register
class PaperAnalog(TunedAnalog):
    """The features as amplitudes on a single carrier.

    rx divides by the strongest path, and the other paths interfere.
    """

    profile = "paper"
    single_carrier = True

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

    def equalise(self, slots: Observation) -> Array:
        return slots.symbols


def _sent(context: Context) -> Array:
    """The features that fit, most important first."""
    count = min(NUM_FEATURES, 2 * (context.channel_uses or NUM_FEATURES))
    return np.argsort(-context.task.importance(), kind="stable")[:count]
