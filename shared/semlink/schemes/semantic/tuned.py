"""The tuned semantic link: a transform for the task, a plan from the CSI, and soft reconstruction."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from semlink.arrays import Array
from semlink.config import Config
from semlink.errors import InvalidInputError
from semlink.link.config import ModulationName
from semlink.link.segments import Digital, amplitudes
from semlink.link.slots import Observation
from semlink.media.source import Source
from semlink.phy.qam import MODULATIONS
from semlink.plugins.registry import register
from semlink.schemes.base.context import Context
from semlink.schemes.base.features import (
    PAPER_BITS,
    TASK_DEFAULTS,
    FeatureScheme,
    Shares,
    classified,
    uses_to_fill,
)
from semlink.schemes.base.symbols import Encoded
from semlink.schemes.semantic import nested
from semlink.schemes.semantic.loading import Loader
from semlink.schemes.semantic.quantiser import MAX_BITS, write_indices
from semlink.wire.blobs import Blob, read_array
from semlink.wire.frames import Decoded

AUTO_MODULATIONS = ("qpsk", "16qam", "64qam", "256qam")


class TunedPlan(Config):
    modulation: ModulationName
    allocation: Blob = Field(description="uint8: the bits of each component.")
    assignment: Blob = Field(description="uint16: the source bit that each coded bit repeats.")
    tilt: bool = Field(False, description="Each slot's power is in proportion to its reported SNR.")

    def arrays(self, num_components: int) -> tuple[Array, Array]:
        depths = read_array(self.allocation, np.uint8, "the plan's allocation").astype(np.int64)
        assignment = read_array(self.assignment, "<u2", "the plan's assignment")
        if len(depths) > num_components or depths.max() > MAX_BITS or assignment.max() >= depths.sum():
            raise InvalidInputError("the plan's allocation and assignment do not fit the task")
        return depths, assignment


@register
class TunedSemantic(FeatureScheme):
    """Quantised features, for the class alone."""

    name = "semantic"
    is_default = True
    defaults: ClassVar[dict[str, Any]] = TASK_DEFAULTS | {
        "budget_bits": PAPER_BITS,
        "modulation": "auto",
        "code": "auto",
    }
    warm_up_fields = ({}, {"task": "imagenet"})
    Plan = TunedPlan

    @classmethod
    def configure(cls, given: dict[str, Any]) -> dict[str, Any]:
        if given.get("code", "auto") != "auto":
            raise InvalidInputError(
                "the tuned semantic link chooses its own protection; code needs profile=paper"
            )
        return super().configure(given)

    def plan_batch(self, contexts: list[Context]) -> list[Config]:
        """Bits, repetitions, modulation and power, from each transmission's CSI."""
        link, plans = contexts[0].link, list[Config]()
        loader = Loader(contexts[0].task.tables.component_weights, link.budget_bits)
        names = AUTO_MODULATIONS if link.modulation == "auto" else [str(link.modulation)]
        for context in contexts:
            snr_db = context.slot_snr_db(uses_to_fill(link))
            loading = loader.plan(
                snr_db, [MODULATIONS[name] for name in names], may_tilt=link.matching == "on"
            )
            plans.append(
                TunedPlan(
                    modulation=loading.modulation.name,
                    allocation=loading.depths.astype(np.uint8).tobytes(),
                    assignment=loading.assignment.astype("<u2").tobytes(),
                    tilt=loading.tilt,
                )
            )
        return plans

    def encode(self, source: Source, context: Context) -> Encoded:
        """Transform → nested quantisers → repetition → QAM and power."""
        tables, plan = context.task.tables, context.plan
        depths, assignment = plan.arrays(len(tables.analysis))
        components = tables.analysis[: len(depths)] @ context.task.encode(source)
        bits = write_indices(nested.quantise(components, depths), depths)[assignment]
        power = 10 ** (context.slot_snr_db(uses_to_fill(context.link)) / 10) if plan.tilt else None
        shares = Shares(tables.component_weights, np.pad(depths, (0, len(tables.analysis) - len(depths))))
        segment = Digital(bits, MODULATIONS[plan.modulation], power)
        return Encoded([segment], int(depths.sum()), code="repetition", notes=shares)

    def decode(self, observation: Observation, context: Context) -> Decoded:
        """LLRs → the sum over copies → posterior means → inverse transform → the head."""
        synthesis, modulation = context.task.tables.synthesis, MODULATIONS[context.plan.modulation]
        depths, assignment = context.plan.arrays(len(synthesis))
        slots = observation.first(modulation.num_symbols(len(assignment)))
        if context.plan.tilt:
            gain = amplitudes(10 ** (context.slot_snr_db(len(slots.symbols)) / 10))
            slots = Observation(slots.symbols / gain, slots.snr * gain**2, slots.state)
        llr = slots.llr(modulation)[: len(assignment)]
        components = nested.posterior_means(np.bincount(assignment, llr, depths.sum()), depths)
        return classified(components @ synthesis[: len(depths)], context)
