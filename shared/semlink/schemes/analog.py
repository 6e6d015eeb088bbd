"""`analog`, paper A's ASC: the features as amplitudes, two to a slot."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from semlink.arrays import Array, Bits
from semlink.errors import InvalidInputError
from semlink.link.csi import depth_for
from semlink.link.sender import Outgoing, Sender
from semlink.link.slots import Observation
from semlink.media.source import Source
from semlink.models.backbone import NUM_FEATURES
from semlink.options import LinkConfig
from semlink.phy.antennas import mmse
from semlink.schemes.base import BurstScheme, Encoded, first_slots
from semlink.wire.frames import Decoded, Plan


class TunedAnalog(BurstScheme):
    """Over OFDM, with the most important features on the best subcarriers, and MMSE equalisation."""

    defaults: ClassVar[dict[str, Any]] = {"task": "stl10", "max_channel_uses": None}
    returns = ("prediction", "features")
    radio_only = True

    @cached_property
    def sent(self) -> Array:
        """The features that fit, most important first."""
        count = min(NUM_FEATURES, 2 * (self.link.max_channel_uses or NUM_FEATURES))
        return np.argsort(-self.task.importance(), kind="stable")[:count]

    def encode(self, sources: list[Source], sender: Sender) -> list[Encoded]:
        """Each image is scaled to mean energy 1. The scale is not sent: it hardly changes the class."""
        plan = Plan(depth=depth_for(len(self.sent) // 2, self.link))
        importance, encoded = self.task.importance(), []
        for source in sources:
            values = self.task.encode(source)[self.sent]
            symbols = (values / np.sqrt(2 * np.mean(values**2) + np.float32(1e-20))).view(np.complex64)
            encoded.append(Encoded(Outgoing(symbols, plan), 0, 0, importance))
        return encoded

    def decode(self, observation: Observation, plan: Plan) -> tuple[Decoded, Bits | None]:
        features = np.zeros(NUM_FEATURES, np.float32)
        symbols = self.equalise(first_slots(observation, len(self.sent) // 2))
        features[self.sent] = np.sqrt(2) * np.clip(symbols.astype(np.complex64).view(np.float32), -1e3, 1e3)
        return self.classified(features), None

    def equalise(self, slots: Observation) -> Array:
        return mmse(slots.symbols, slots.snr)


class PaperAnalog(TunedAnalog):
    """On a single carrier. rx divides by the strongest path, and the other paths interfere."""

    single_carrier = True

    @classmethod
    def configure(cls, given: dict[str, Any]) -> dict[str, Any]:
        if given.get("matching") == "on" or "estimator" in given:
            raise InvalidInputError(
                "the paper's analog link has one carrier: no matching, no choice of estimator"
            )
        return cls.defaults | given | {"matching": "off"}

    def __init__(self, link: LinkConfig) -> None:
        if (link.num_tx, link.num_rx) != (1, 1):
            raise InvalidInputError("the paper's analog link has one antenna at each end")
        super().__init__(link)

    def equalise(self, slots: Observation) -> Array:
        return slots.symbols
