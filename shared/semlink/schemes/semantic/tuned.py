"""The tuned semantic link: a transform for the task, a plan from the CSI, and soft reconstruction."""

from typing import Any, ClassVar

import numpy as np

from semlink.arrays import Bits
from semlink.errors import InvalidInputError
from semlink.link.csi import depth_for
from semlink.link.sender import Outgoing, Sender
from semlink.link.slots import Observation, decide, to_symbols
from semlink.media.source import Source
from semlink.phy.qam import MODULATIONS
from semlink.schemes.base import BurstScheme, Encoded, first_slots, paper_uses
from semlink.schemes.semantic import nested
from semlink.schemes.semantic.loading import Loader, amplitudes
from semlink.schemes.semantic.quantiser import MAX_BITS, write_indices
from semlink.wire.frames import Decoded, Plan, read_array

AUTO_MODULATIONS = ("qpsk", "16qam", "64qam", "256qam")


class TunedSemantic(BurstScheme):
    defaults: ClassVar[dict[str, Any]] = {
        "task": "stl10",
        "budget_bits": 1100,
        "max_channel_uses": None,
        "modulation": "auto",
        "code": "auto",
    }
    returns = ("prediction", "features")

    @classmethod
    def configure(cls, given: dict[str, Any]) -> dict[str, Any]:
        if given.get("code", "auto") != "auto":
            raise InvalidInputError(
                "the tuned semantic link chooses its own protection; code needs profile=paper"
            )
        return cls.defaults | given

    def encode(self, sources: list[Source], sender: Sender) -> list[Encoded]:
        """Transform → loading from the CSI → nested quantisers → repetition → QAM and power."""
        tables, link = self.task.tables, self.link
        loader = Loader(tables.component_weights, link.budget_bits or 1)
        names = AUTO_MODULATIONS if link.modulation == "auto" else [str(link.modulation)]
        num_slots = paper_uses(link)
        depth = depth_for(num_slots, link)
        encoded = []
        for source, ledger in zip(sources, sender.ledgers, strict=True):
            snr_db = ledger.state.slot_snr_db(num_slots, depth)
            loading = loader.plan(
                snr_db, [MODULATIONS[name] for name in names], may_tilt=link.matching == "on"
            )
            depths = loading.depths
            components = tables.analysis[: len(depths)] @ self.task.encode(source)
            bits = write_indices(nested.quantise(components, depths), depths)[loading.assignment]
            symbols = to_symbols(bits, loading.modulation)
            plan = Plan(
                modulation=loading.modulation.name,
                depth=depth,
                allocation=depths.astype(np.uint8).tobytes(),
                assignment=loading.assignment.astype("<i2").tobytes(),
                tilt=loading.tilt,
            )
            burst = Outgoing(symbols * amplitudes(snr_db) if plan.tilt else symbols, plan, bits)
            allocation = np.pad(depths, (0, len(tables.analysis) - len(depths)))
            encoded.append(
                Encoded(burst, int(depths.sum()), 0, tables.component_weights, allocation, "repetition")
            )
        return encoded

    def decode(self, observation: Observation, plan: Plan) -> tuple[Decoded, Bits | None]:
        """LLRs → the sum over copies → posterior means → inverse transform → the head."""
        synthesis, modulation = self.task.tables.synthesis, MODULATIONS[plan.modulation or "bpsk"]
        depths = read_array(plan.allocation, np.uint8, "the plan's allocation").astype(np.int64)
        assignment = read_array(plan.assignment, "<u2", "the plan's assignment")
        if len(depths) > len(synthesis) or depths.max() > MAX_BITS or assignment.max() >= depths.sum():
            raise InvalidInputError("the plan's allocation and assignment do not fit the task")
        slots = first_slots(observation, modulation.num_symbols(len(assignment)))
        if plan.tilt:
            gain = amplitudes(slots.state.slot_snr_db(len(slots.symbols), plan.depth))
            slots = Observation(slots.symbols / gain, slots.snr * gain**2, slots.state)
        llr = slots.llr(modulation)[: len(assignment)]
        components = nested.posterior_means(np.bincount(assignment, llr, depths.sum()), depths)
        return self.classified(components @ synthesis[: len(depths)]), decide(llr)
