"""The paper's bit stream: quantiser indices to coded bits, and LLRs back to indices."""

from dataclasses import dataclass
from typing import Self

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
        bits = quantiser.write_indices(indices, depths)
        if self.packing == "layered":
            bits[quantiser.positions(depths, self.packing, self.modulation)] = bits.copy()
        return interleave(self.code.encode(bits[None])[0]) if self.is_coded else bits

    def read(self, llr: Array, depths: Array) -> Array:
        if self.is_coded:
            bits = self.code.decode(
                deinterleave(llr, self.code.coded_length(self.budget))[None], self.budget
            )[0]
        else:
            bits = decide(llr)
        if self.packing == "layered":
            bits = bits[quantiser.positions(depths, self.packing, self.modulation)]
        return quantiser.read_indices(bits, depths)
