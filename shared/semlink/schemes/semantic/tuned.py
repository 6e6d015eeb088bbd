"""The tuned semantic link: a transform for the task, a plan from the CSI, and soft reconstruction.

The plan takes whichever of two ways is expected to leave less error: `levels`, or the bits of `repetition`.
The bsc and a fixed modulation allow only bits.
"""

from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from semlink.core.arrays import Array
from semlink.core.blobs import Blob, read_array
from semlink.core.config import Config
from semlink.core.decoded import Decoded
from semlink.errors import InvalidInputError
from semlink.link.framing.slots import Observation
from semlink.link.segments import Digital, amplitudes
from semlink.phy.qam import MODULATIONS
from semlink.plugins.registry import register
from semlink.radio.config import ModulationName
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
from semlink.schemes.semantic import levels, nested
from semlink.schemes.semantic.axes import Axes, AxesPlan, axis_snr, weights_of
from semlink.schemes.semantic.quantiser import MAX_BITS, write_indices
from semlink.schemes.semantic.repetition import Loader
from semlink.sources.image.tasks import Task
from semlink.sources.source import Source

AUTO_MODULATIONS = ("qpsk", "16qam", "64qam", "256qam")


class TunedPlan(Config):
    allocation: Blob = Field(description="uint8: the bits of each component.")
    axes: AxesPlan | None = Field(None, description="For levels. The other fields are for repeated bits.")
    modulation: ModulationName = "bpsk"
    assignment: Blob | None = Field(None, description="uint16: the source bit that each coded bit repeats.")
    tilt: bool = Field(False, description="Each slot's power is in proportion to its reported SNR.")

    @property
    def depths(self) -> Array:
        return read_array(self.allocation, np.uint8, "the plan's allocation").astype(np.int64)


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
    warm_up_fields = ({"task": "imagenet"}, {"modulation": "qpsk"})
    Plan = TunedPlan

    @classmethod
    def configure(cls, given: dict[str, Any]) -> dict[str, Any]:
        if given.get("code", "auto") != "auto":
            raise InvalidInputError(
                "the tuned semantic link chooses its own protection; code needs profile=paper"
            )
        return super().configure(given)

    def plan_batch(self, contexts: list[Context]) -> list[Config]:
        loader = _loader(contexts[0].task, contexts[0].link.budget_bits)
        return [_plan(loader, context) for context in contexts]

    def encode(self, source: Source, context: Context) -> Encoded:
        """Transform → quantisers → QAM levels or repeated bits, with their power."""
        return (_encode_levels if context.plan.axes else _encode_bits)(context.task.encode(source), context)

    def decode(self, observation: Observation, context: Context) -> Decoded:
        """Each component's estimate from all its copies → inverse transform → the head."""
        return classified(
            (_decode_levels if context.plan.axes else _decode_bits)(observation, context), context
        )


@lru_cache(maxsize=16)
def _loader(task: Task, budget_bits: int | None) -> Loader:
    return Loader(task.tables.component_weights, budget_bits)


def _plan(loader: Loader, context: Context) -> TunedPlan:
    link, num_slots = context.link, uses_to_fill(context.link)
    names = AUTO_MODULATIONS if link.modulation == "auto" else [str(link.modulation)]
    modulations = [MODULATIONS[name] for name in names]
    loading = loader.plan(context.slot_snr_db(num_slots), modulations, may_tilt=link.matching == "on")
    if link.modulation == "auto":
        axes = Axes.load(context, num_slots)
        found = levels.allocate(axes, weights_of(context), axis_snr(context, num_slots), link.budget_bits)
        if found and found[1] <= loading.error:
            return TunedPlan(allocation=found[0].astype(np.uint8).tobytes(), axes=axes.plan())
    return TunedPlan(
        allocation=loading.depths.astype(np.uint8).tobytes(),
        modulation=loading.modulation.name,
        assignment=loading.assignment.astype("<u2").tobytes(),
        tilt=loading.tilt,
    )


def _encode_levels(features: Array, context: Context) -> Encoded:
    axes, depths = Axes.read(context.plan.axes, context), context.plan.depths
    segment = levels.to_levels(axes.analyse(features, context), depths, axes)
    shares = Shares(context.task.tables.component_weights, depths[:-1])
    return Encoded([segment], int(depths[:-1].sum()), "levels", side_bits=int(depths[-1]), notes=shares)


def _decode_levels(observation: Observation, context: Context) -> Array:
    axes, depths = Axes.read(context.plan.axes, context), context.plan.depths
    if len(depths) != axes.count or depths.max() >= len(levels.ERRORS):
        raise InvalidInputError("the plan's allocation does not fit the task")
    return axes.synthesise(levels.dequantise(axes.estimate(observation), depths), context)


def _encode_bits(features: Array, context: Context) -> Encoded:
    tables, plan, depths = context.task.tables, context.plan, context.plan.depths
    indices = nested.quantise(tables.analysis[: len(depths)] @ features, depths)
    bits = write_indices(indices, depths)[np.frombuffer(plan.assignment, "<u2")]
    power = 10 ** (context.slot_snr_db(uses_to_fill(context.link)) / 10) if plan.tilt else None
    shares = Shares(tables.component_weights, np.pad(depths, (0, len(tables.analysis) - len(depths))))
    return Encoded(
        [Digital(bits, MODULATIONS[plan.modulation], power)], int(depths.sum()), "repetition", notes=shares
    )


def _decode_bits(observation: Observation, context: Context) -> Array:
    synthesis, plan, depths = context.task.tables.synthesis, context.plan, context.plan.depths
    modulation, assignment = (
        MODULATIONS[plan.modulation],
        read_array(plan.assignment, "<u2", "the plan's assignment"),
    )
    if len(depths) > len(synthesis) or depths.max() > MAX_BITS or assignment.max() >= depths.sum():
        raise InvalidInputError("the plan's allocation and assignment do not fit the task")
    slots = observation.first(modulation.num_symbols(len(assignment)))
    if plan.tilt:
        gain = amplitudes(10 ** (context.slot_snr_db(len(slots.symbols)) / 10))
        slots = Observation(slots.symbols / gain, slots.snr * gain**2, slots.state)
    llr = slots.llr(modulation)[: len(assignment)]
    return (
        nested.posterior_means(np.bincount(assignment, llr, depths.sum()), depths) @ synthesis[: len(depths)]
    )
