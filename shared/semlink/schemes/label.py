"""`label`: tx classifies, and sends only the class. It is the bound for one fixed task."""

from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax

from semlink.arrays import Array, Bits, to_bits
from semlink.errors import InvalidInputError
from semlink.link.csi import depth_for
from semlink.link.sender import Outgoing, Sender
from semlink.link.slots import Observation, decide, to_symbols
from semlink.media.source import Source
from semlink.phy.qam import MODULATIONS, Modulation
from semlink.phy.scrambling import pseudo_random_bits
from semlink.schemes.base import BurstScheme, Encoded, first_slots, paper_uses
from semlink.wire.frames import Decoded, Plan

MAX_SLOTS = 2048


class Label(BurstScheme):
    """Each class has a codeword, and rx picks the likeliest."""

    defaults: ClassVar[dict[str, Any]] = {"task": "stl10", "max_channel_uses": None}
    returns = ("prediction",)

    @property
    def modulation(self) -> Modulation:
        return MODULATIONS["bpsk" if self.link.medium == "bits" else "qpsk"]

    @property
    def label_bits(self) -> int:
        return (len(self.task.manifest.classes) - 1).bit_length()

    def codewords(self) -> Array:
        """[classes, bits]: the class's number, then pseudo-random bits."""
        count = len(self.task.manifest.classes)
        extra = min(paper_uses(self.link), MAX_SLOTS) * self.modulation.bits - self.label_bits
        if extra < 0:
            needed = self.modulation.num_symbols(self.label_bits)
            raise InvalidInputError(f"max_channel_uses is too small: {count} classes need {needed}")
        numbers = to_bits(np.arange(count), self.label_bits).reshape(count, -1)
        return np.hstack([numbers, pseudo_random_bits(count * extra, "labels").reshape(count, extra)])

    def encode(self, sources: list[Source], sender: Sender) -> list[Encoded]:
        codewords, encoded = self.codewords(), []
        depth = depth_for(self.modulation.num_symbols(codewords.shape[1]), self.link)
        plan = Plan(modulation=self.modulation.name, depth=depth)
        for source in sources:
            bits = codewords[self.task.probabilities(self.task.encode(source)).argmax()]
            burst = Outgoing(to_symbols(bits, self.modulation), plan, bits)
            encoded.append(Encoded(burst, self.label_bits, code="codebook"))
        return encoded

    def decode(self, observation: Observation, plan: Plan) -> tuple[Decoded, Bits | None]:
        codewords = self.codewords()
        llr = first_slots(observation, self.modulation.num_symbols(codewords.shape[1])).llr(self.modulation)
        return Decoded(top=self.task.rank(softmax(-(codewords @ llr)))), decide(llr)
