"""Paper A's system: importance, bit allocation, dithered quantisers, and subcarrier matching."""

from typing import Annotated, Any, ClassVar, Literal, Self

import numba
import numpy as np
from pydantic import Field, model_validator

from semlink.core.arrays import Array
from semlink.core.blobs import Blob, read_array
from semlink.core.config import Config, choice
from semlink.core.decoded import Decoded
from semlink.core.memo import Remembered
from semlink.errors import InvalidInputError
from semlink.link.framing.slots import Observation
from semlink.link.segments import Digital, Header, Segment
from semlink.plugins.registry import register
from semlink.schemes.base.context import Context
from semlink.schemes.base.features import PAPER_BITS, TASK_DEFAULTS, FeatureScheme, Shares, classified
from semlink.schemes.base.link_config import LinkConfig
from semlink.schemes.base.symbols import Encoded
from semlink.schemes.semantic import quantiser
from semlink.schemes.semantic.allocation import AllocationProblem
from semlink.schemes.semantic.allocators import ALLOCATORS, WITHOUT_ISR
from semlink.schemes.semantic.quantiser import MAX_BITS
from semlink.schemes.semantic.stream import Stream
from semlink.sources.image.backbone import NUM_FEATURES
from semlink.sources.image.tasks import Task, load_task
from semlink.sources.source import Source

DITHER, RANDOM_ALLOCATION = range(2)
"""The scheme's random streams."""
SAFE_SNR_DB = 40
"""Behind a channel code, the allocator takes every bit to be as safe as at this SNR."""
AllocatorName = Annotated[str, *choice(ALLOCATORS)]


class PaperConfig(Config):
    allocator: AllocatorName = Field(
        "dppo", description="Shares out the bits. Naming one selects profile=paper."
    )
    packing: Literal["sequential", "layered"] = Field(
        "sequential", description="layered puts every feature's top bit on the most reliable QAM positions."
    )
    importance: Literal["static", "per-image"] = Field(
        "static", description="per-image sends its allocation in a protected header."
    )
    relevance: Literal["absolute", "signed"] = Field(
        "absolute", description="signed is paper A's Eq. 16 to the letter."
    )
    side_info: Literal["sent", "genie"] = Field(
        "sent", description="genie, an idealisation, gives rx a per-image allocation for free."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.side_info == "genie" and self.importance == "static":
            raise ValueError("side_info=genie needs importance=per-image; static importance has no header")
        if self.allocator in WITHOUT_ISR and self.importance != "static":
            raise ValueError(f"allocator={self.allocator} has no ISR, so no per-image importance")
        return self

    def idealisations(self) -> list[str]:
        return ["side_info=genie"] * (self.side_info == "genie")


class PaperPlan(Config):
    allocation: Blob | None = Field(None, description="uint8: the bits of each feature, in the order sent.")

    @classmethod
    def of(cls, depths: Array) -> Self:
        return cls(allocation=depths.astype(np.uint8).tobytes())

    @property
    def depths(self) -> Array:
        return read_array(self.allocation, np.uint8, "the plan's allocation").astype(np.int64)


@register
class PaperSemantic(FeatureScheme):
    """Paper A: each feature gets 1 to 8 bits by its importance, for the class alone."""

    name = "semantic"
    profile = "paper"
    selected_by = frozenset({"allocator"})
    defaults: ClassVar[dict[str, Any]] = TASK_DEFAULTS | {
        "budget_bits": PAPER_BITS,
        "modulation": "64qam",
        "code": "none",
    }
    warm_up_fields = (
        *({"allocator": name} for name in ("dppo", "dppo-str", "rbam", "greedy")),
        {"allocator": "greedy", "packing": "layered"},
    )
    Config = PaperConfig
    Plan = PaperPlan

    @classmethod
    def configure(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Its bits are fixed whatever the cap: as many a feature as the paper's. `auto` is its own choice."""
        budget = PAPER_BITS * load_task(given.get("task", cls.defaults["task"])).width // NUM_FEATURES
        return (
            cls.defaults
            | {"budget_bits": budget}
            | {name: value for name, value in given.items() if value != "auto"}
        )

    def check(self, link: LinkConfig) -> None:
        if "auto" in (link.modulation, link.code):
            raise InvalidInputError("the paper's semantic link needs a fixed modulation and code")
        stream = Stream.of(link, self.config.packing)
        if stream.is_coded and stream.packing != "sequential":
            raise InvalidInputError("packing=layered needs code=none, since a code mixes the bit positions")
        if not (width := load_task(str(link.task)).width) <= stream.budget <= MAX_BITS * width:
            raise InvalidInputError(
                f"budget_bits is {stream.budget}; profile=paper gives each of {width} features 1 to "
                f"{MAX_BITS} bits, so it must be from {width} to {MAX_BITS * width}"
            )
        if (uses := -(-stream.num_slots // (link.fixed_streams or 1))) > (link.max_channel_uses or uses):
            raise InvalidInputError(
                f"budget_bits={stream.budget} takes {uses} channel uses, more than max_channel_uses"
            )

    def plan_batch(self, contexts: list[Context]) -> list[Any]:
        """With static importance, the allocation (Eq. 15) follows from the CSI alone."""
        if self.config.importance == "per-image":
            return [PaperPlan()] * len(contexts)
        importances = np.tile(self.importance(contexts[0].task), (len(contexts), 1))
        return list(map(PaperPlan.of, self._allocate(importances, contexts)))

    def encode_batch(self, sources: list[Source], contexts: list[Context]) -> list[Encoded]:
        """Importance (Eq. 19) → allocation (Eq. 15) → `_encode`."""
        task = contexts[0].task
        order = self.order(task)
        if self.config.importance == "per-image":
            importances = np.stack([self.importance(task, task.similarity(source)) for source in sources])
            allocations = list(self._allocate(importances, contexts))
        else:
            importances = np.tile(self.importance(task), (len(sources), 1))
            allocations = [context.plan.depths for context in contexts]
        return [
            self._encode(
                task.encode(source)[order], depths, Shares(importance, _unsort(depths, order)), context
            )
            for source, context, importance, depths in zip(
                sources, contexts, importances, allocations, strict=True
            )
        ]

    def encode(self, source: Source, context: Context) -> Encoded:
        return self.encode_batch([source], [context])[0]

    def decode(self, observation: Observation, context: Context) -> Decoded:
        """Zero-forced slots (Eq. 10) → hard bits → unpacking → dequantiser → the head."""
        stream, task = Stream.of(context.link, self.config.packing), context.task
        llr = observation.first(stream.num_slots).llr(stream.modulation)
        if self._sends_header:
            starts = context.read_header(observation[stream.num_slots :], stream.budget)
            depths = None if starts is None else np.diff(np.flatnonzero(starts), append=stream.budget)
            if depths is None or not _is_allocation(depths, task.width, stream.budget):
                return Decoded(reason="the header with the image's allocation did not pass its CRC")
        elif not _is_allocation(depths := context.plan.depths, task.width, stream.budget):
            raise InvalidInputError(
                f"the plan's allocation must give each feature 1 to {MAX_BITS} of the bits"
            )
        features = quantiser.dequantise(stream.read(llr, depths), depths, task.manifest.quantiser_range)
        return classified(_unsort(features, self.order(task)), context)

    def importance(self, task: Task, similarity: Array | None = None) -> Array:
        """Of each feature: from an image's own ISR, or else the knowledge base's."""
        if self.config.allocator in WITHOUT_ISR:
            similarity = np.ones(task.width, np.float32)
        return task.importance(similarity, signed=self.config.relevance == "signed")

    def order(self, task: Task) -> Array:
        """The features as they are sent. It is the knowledge base's order, which costs nothing to describe."""
        return _order(task, self.config)

    def problem(self, importances: Array, contexts: list[Context]) -> AllocationProblem:
        """What the allocator knows."""
        stream, task = Stream.of(contexts[0].link, self.config.packing), contexts[0].task
        budget, modulation = stream.budget, stream.modulation
        slots = modulation.num_symbols(budget)
        if stream.is_coded:
            snr_db = np.full((len(contexts), slots), SAFE_SNR_DB, float)
        else:
            snr_db = np.stack([context.slot_snr_db(slots) for context in contexts])
        return AllocationProblem(
            np.ascontiguousarray(importances[:, self.order(task)]),
            snr_db.repeat(modulation.bits, axis=1)[:, :budget].astype(np.float32),
            modulation.error_rates(snr_db).reshape(len(contexts), -1)[:, :budget].astype(np.float32),
            modulation,
            stream.packing,
            task,
        )

    @property
    def _sends_header(self) -> bool:
        return self.config.importance == "per-image" and self.config.side_info == "sent"

    def _allocate(self, importances: Array, contexts: list[Context]) -> Array:
        generators = (context.stream(RANDOM_ALLOCATION) for context in contexts)
        return ALLOCATORS[self.config.allocator](self.problem(importances, contexts), generators)

    def _encode(self, features: Array, depths: Array, shares: Shares, context: Context) -> Encoded:
        """Quantiser (Eq. 7) → packing → QAM. A per-image allocation follows: a 1 where each feature starts."""
        stream = Stream.of(context.link, self.config.packing)
        indices = quantiser.quantise(
            features, depths, context.task.manifest.quantiser_range, context.stream(DITHER)
        )
        segments: list[Segment] = [Digital(stream.write(indices, depths), stream.modulation)]
        if self._sends_header:
            needed = stream.num_slots + context.header_uses(stream.budget)
            if needed > (context.channel_uses or needed):
                uses = context.state.uses_of(needed)
                return Encoded(
                    reason=f"the features and their header need {uses:,} channel uses", notes=shares
                )
            segments.append(Header((quantiser.bit_planes(depths) == 0).view(np.uint8)))
        genie_plan = PaperPlan.of(depths) if self.config.side_info == "genie" else None
        return Encoded(segments, stream.budget, stream.code.name, notes=shares, genie_plan=genie_plan)


@Remembered
def _order(task: Task, config: PaperConfig) -> Array:
    return np.argsort(-PaperSemantic.create(config).importance(task), kind="stable")


def _unsort(as_sent: Array, order: Array) -> Array:
    values = np.empty_like(as_sent)
    values[order] = as_sent
    return values


@numba.njit(cache=True)
def _is_allocation(depths: Array, width: int, budget: int) -> bool:
    return len(depths) == width and depths.sum() == budget and depths.min() >= 1 and depths.max() <= MAX_BITS
