"""The paper's bit stream: quantiser indices to coded bits, and LLRs back to indices."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from semlink.core.arrays import Array, Bits
from semlink.link.framing.slots import decide
from semlink.phy.codes import CODES, Code
from semlink.phy.qam import MODULATIONS, Modulation
from semlink.phy.scrambling import deinterleave, interleave
from semlink.schemes.base.link_config import LinkConfig
from semlink.schemes.semantic import quantiser


@dataclass(frozen=True)
class Stream:
    budget: int
    modulation: Modulation
    code: Code
    packing: str

    @classmethod
    def of(cls, link: LinkConfig, packing: str) -> Self:
        return cls(link.budget_bits or 0, MODULATIONS[str(link.modulation)], CODES[str(link.code)], packing)

    @property
    def is_coded(self) -> bool:
        return self.code.name != "none"

    @property
    def num_slots(self) -> int:
        return self.modulation.num_symbols(self.code.coded_length(self.budget))

    def write(self, indices: Array, depths: Array) -> Bits:
        bits = np.empty(self.budget, np.uint8)
        bits[quantiser.positions(depths, self.packing, self.modulation)] = quantiser.write_indices(
            indices, depths
        )
        return interleave(self.code.encode(bits[None])[0]) if self.is_coded else bits

    def read(self, llr: Array, depths: Array) -> Array:
        if self.is_coded:
            bits = self.code.decode(
                deinterleave(llr, self.code.coded_length(self.budget))[None], self.budget
            )[0]
        else:
            bits = decide(llr)
        return quantiser.read_indices(
            bits[quantiser.positions(depths, self.packing, self.modulation)], depths
        )
