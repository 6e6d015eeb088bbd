"""`code_rate`: NR LDPC at one rate, on one unshaped modulation at even power, as papers have it."""

import math

from semlink.link.adaptation.rates import FINAL_LOSS, BlerTarget, RateAdapter
from semlink.link.csi.state import ChannelState
from semlink.link.framing.burst_header import STEPS_PER_OCTAVE, coded_bits

TYPICAL_BITS = 4096
"""The modulation is link configuration, so it is chosen for a packet of this length, not the real one."""


class FixedRate(RateAdapter):
    """Every first transmission has the same rate. Incremental redundancy still follows what rx lacks."""

    def __init__(self, state: ChannelState, modulation: str, code_rate: float, margin_db: float) -> None:
        super().__init__(state, modulation, margin_db)
        self._step = nearest_step(code_rate)

    def first_format(self, num_bits: int, target: BlerTarget) -> tuple[int, bool]:
        return self._step, False

    @property
    def is_reliable(self) -> bool:
        return self._least_step(TYPICAL_BITS, False, BlerTarget(FINAL_LOSS)) <= self._step


def nearest_step(code_rate: float) -> int:
    """The header's steps give 1/2, 2/3 and 1/3 exactly, and any other rate to within 0.2%."""
    size = 1 << 20
    octave = math.floor(math.log2(size / code_rate / coded_bits(size, 0)))
    first = STEPS_PER_OCTAVE * octave
    return first + round(STEPS_PER_OCTAVE * (size / code_rate / coded_bits(size, first) - 1))


def fixed_rates(
    state: ChannelState, modulation: str | None, code_rate: float, margin_db: float = 0
) -> RateAdapter:
    """With no modulation given, the densest on which the rate is reliable, or else the sparsest."""
    names = [each.name for each in sorted(state.modulations, key=lambda each: each.bits)]
    sparsest, *denser = [modulation] if modulation in names else names
    rates = (FixedRate(state, name, code_rate, margin_db) for name in reversed(denser))
    reliable = next((each for each in rates if each.is_reliable), None)
    return reliable or FixedRate(state, sparsest, code_rate, margin_db)
