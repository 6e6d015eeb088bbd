"""Coded bits in slots: the step between a scheme's bits and the symbols that a burst carries."""

from dataclasses import dataclass

import numpy as np

from semlink.core.arrays import Array, Bits
from semlink.errors import InvalidInputError
from semlink.link.csi.state import ChannelState
from semlink.link.framing.layers import Mixture
from semlink.link.framing.spread import Spread
from semlink.phy.qam import Modulation
from semlink.phy.scrambling import descramble, scramble


@dataclass(frozen=True)
class Observation:
    """One burst at rx, zero-forced."""

    symbols: Array
    """complex64 [slots], in the order in which they were filled. Empty slots at the end are included."""
    snr: Array
    state: ChannelState
    detected: bool = True
    """False if the burst's known symbols cannot be told from noise."""
    equaliser_gain: Array | None = None
    """What the field `equaliser` multiplies each of the unbiased `symbols` by, unless it is zf."""
    mixture: Mixture | None = None
    """Of a burst in layers."""

    def __getitem__(self, slots: slice) -> "Observation":
        equaliser_gain = None if self.equaliser_gain is None else self.equaliser_gain[slots]
        return Observation(self.symbols[slots], self.snr[slots], self.state, self.detected, equaliser_gain)

    @property
    def equalised(self) -> Array:
        """The symbols as `equaliser` gives them: y / h, the MMSE estimate, or y itself."""
        return self.symbols if self.equaliser_gain is None else self.symbols * self.equaliser_gain

    def first(self, count: int) -> "Observation":
        """The first `count` slots, which the burst must have."""
        if len(self.symbols) < count:
            raise InvalidInputError("a burst is shorter than its plan")
        return self[:count]

    def best_first(self, spread: Spread, depth: int) -> "Observation":
        """A scheme's own symbols in the order in which it gave them: the inverse of `Spread.scatter`."""
        if len(self.symbols) < spread.num_uses * self.state.num_streams:
            raise InvalidInputError("a burst is shorter than its plan")
        places, boost = spread.places(self.state, depth), np.float32(spread.boost(self.state))
        snr = self.snr[places] * boost
        equaliser_gain = None if self.equaliser_gain is None else snr / (1 + snr)
        return Observation(
            self.symbols[places] / np.sqrt(boost), snr, self.state, self.detected, equaliser_gain
        )

    @property
    def silent(self) -> bool:
        return not self.snr.any()

    def llr(self, modulation: Modulation) -> Array:
        """The descrambled LLRs of every slot: the inverse of `to_symbols`."""
        return descramble(modulation.demap(self.symbols, self.snr))


def to_symbols(bits: Bits, modulation: Modulation) -> Array:
    """Pad to whole symbols, scramble and modulate."""
    if spare := -len(bits) % modulation.bits:
        bits = np.concatenate([bits, np.zeros(spare, np.uint8)])
    return modulation.modulate(scramble(bits))


def decide(llr: Array) -> Bits:
    return (llr < 0).view(np.uint8)
