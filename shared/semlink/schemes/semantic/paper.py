"""Paper A's system: importance, bit allocation, dithered quantisers, and subcarrier matching."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from semlink.arrays import Array, Bits
from semlink.errors import InvalidInputError
from semlink.link import adaptation
from semlink.link.csi import ChannelState, depth_for
from semlink.link.packets import decode_block, encode_block
from semlink.link.sender import Outgoing, Sender
from semlink.link.slots import Observation, decide, deinterleave, interleave, to_symbols
from semlink.media.source import Source
from semlink.models.backbone import NUM_FEATURES
from semlink.options import LinkConfig
from semlink.phy.codes import CODES
from semlink.phy.qam import MODULATIONS
from semlink.randomness import generator
from semlink.schemes.base import BurstScheme, Encoded, first_slots
from semlink.schemes.semantic import quantiser
from semlink.schemes.semantic.allocators import ALLOCATORS, WITHOUT_ISR
from semlink.schemes.semantic.problem import Problem
from semlink.schemes.semantic.quantiser import MAX_BITS
from semlink.wire.frames import Decoded, Plan, read_array

DITHER, RANDOM_ALLOCATION = 3, 4


class PaperSemantic(BurstScheme):
    defaults: ClassVar[dict[str, Any]] = {
        "task": "stl10",
        "budget_bits": 1100,
        "max_channel_uses": None,
        "modulation": "64qam",
        "code": "none",
        "allocator": "dppo",
        "packing": "sequential",
        "importance": "static",
        "relevance": "absolute",
        "side_info": "sent",
    }
    returns = ("prediction", "features")

    @classmethod
    def configure(cls, given: dict[str, Any]) -> dict[str, Any]:
        fields = cls.defaults | {name: value for name, value in given.items() if value != "auto"}
        if fields["side_info"] == "genie" and fields["importance"] == "static":
            raise InvalidInputError(
                "side_info=genie needs importance=per-image; static importance has no header"
            )
        if fields["allocator"] in WITHOUT_ISR and fields["importance"] != "static":
            raise InvalidInputError(f"allocator={fields['allocator']} has no ISR, so no per-image importance")
        if fields["code"] != "none" and fields["packing"] != "sequential":
            raise InvalidInputError("packing=layered needs code=none, since a code mixes the bit positions")
        return fields

    def __init__(self, link: LinkConfig) -> None:
        super().__init__(link)
        if "auto" in (link.modulation, link.code):
            raise InvalidInputError("the paper's semantic link needs a fixed modulation and code")
        self.budget = link.budget_bits or 0
        if not NUM_FEATURES <= self.budget <= MAX_BITS * NUM_FEATURES:
            raise InvalidInputError(
                f"budget_bits is {self.budget}; profile=paper gives each of {NUM_FEATURES} features 1 to "
                f"{MAX_BITS} bits, so it must be from {NUM_FEATURES} to {MAX_BITS * NUM_FEATURES}"
            )
        self.modulation, self.code = MODULATIONS[str(link.modulation)], CODES[str(link.code)]
        self.coded_bits = self.code.coded_length(self.budget)
        self.num_slots = self.modulation.num_symbols(self.coded_bits)
        if self.num_slots > (link.max_channel_uses or self.num_slots):
            raise InvalidInputError(
                f"budget_bits={self.budget} takes {self.num_slots} channel uses, more than max_channel_uses"
            )
        self.depth = depth_for(self.num_slots, link)
        self.sends_header = link.importance == "per-image" and link.side_info == "sent"

    @cached_property
    def static_importance(self) -> Array:
        without_isr = self.link.allocator in WITHOUT_ISR
        return self._importance(np.ones(NUM_FEATURES, np.float32) if without_isr else None)

    @cached_property
    def order(self) -> Array:
        """The features as they are sent. It is the knowledge base's order, which costs nothing to describe."""
        return np.argsort(-self.static_importance, kind="stable")

    def encode(self, sources: list[Source], sender: Sender) -> list[Encoded]:
        """Importance (Eq. 19) → allocation (Eq. 15) → quantiser (Eq. 7) → packing → QAM."""
        seed, ledgers = sender.setup.seed, sender.ledgers
        per_image = self.link.importance == "per-image"
        importances = [
            self._importance(s.features(self.task.manifest.encoder)[1])
            if per_image
            else self.static_importance
            for s in sources
        ]
        problem = self.problem(np.stack(importances), [ledger.state for ledger in ledgers])
        generators = (generator(seed, RANDOM_ALLOCATION, ledger.item) for ledger in ledgers)
        allocations = ALLOCATORS[str(self.link.allocator)](problem, generators)
        encoded = []
        for source, ledger, importance, depths in zip(
            sources, ledgers, importances, allocations, strict=True
        ):
            features = self.task.encode(source)[self.order]
            dither = generator(seed, DITHER, ledger.item)
            indices = quantiser.quantise(features, depths, self.task.manifest.quantiser_range, dither)
            burst = self._burst(self._pack(indices, depths), depths, ledger.state)
            side_bits = self.budget + 16 if burst.header_slots else 0
            encoded.append(Encoded(burst, self.budget, side_bits, importance, self._by_feature(depths)))
        return encoded

    def decode(self, observation: Observation, plan: Plan) -> tuple[Decoded, Bits | None]:
        """Zero-forced slots (Eq. 10) → hard bits → unpacking → dequantiser → the head."""
        llr = first_slots(observation, self.num_slots).llr(self.modulation)
        depths = self._read_allocation(observation, plan)
        if depths is None:
            return Decoded(), decide(llr)
        indices = self._unpack(llr, depths)
        features = quantiser.dequantise(indices, depths, self.task.manifest.quantiser_range)
        return self.classified(self._by_feature(features)), decide(llr)

    def problem(self, importances: Array, states: list[ChannelState]) -> Problem:
        """What the allocator knows. Behind a channel code, it takes every bit to be safe."""
        slots = self.modulation.num_symbols(self.budget)
        snr_db = np.stack([state.slot_snr_db(slots, self.depth) for state in states])
        if self.code.name != "none":
            snr_db = np.full_like(snr_db, 40)
        return Problem(
            np.ascontiguousarray(importances[:, self.order]),
            snr_db.repeat(self.modulation.bits, axis=1)[:, : self.budget].astype(np.float32),
            self.modulation.error_rates(snr_db).reshape(len(states), -1)[:, : self.budget].astype(np.float32),
            self.modulation,
            self.link.packing,
            self.task.tables.bit_moments,
            self.task.manifest.quantiser_range,
        )

    def _importance(self, similarity: Array | None) -> Array:
        return self.task.importance(similarity, signed=self.link.relevance == "signed")

    def _by_feature(self, as_sent: Array) -> Array:
        values = np.empty_like(as_sent)
        values[self.order] = as_sent
        return values

    def _pack(self, indices: Array, depths: Array) -> Bits:
        stream = np.empty(self.budget, np.uint8)
        places = quantiser.positions(depths, self.link.packing, self.modulation)
        stream[places] = quantiser.write_indices(indices, depths)
        return stream if self.code.name == "none" else interleave(self.code.encode(stream[None])[0])

    def _unpack(self, llr: Array, depths: Array) -> Array:
        if self.code.name == "none":
            stream = decide(llr)
        else:
            stream = self.code.decode(deinterleave(llr, self.coded_bits)[None], self.budget)[0]
        return quantiser.read_indices(
            stream[quantiser.positions(depths, self.link.packing, self.modulation)], depths
        )

    def _burst(self, bits: Bits, depths: Array, state: ChannelState) -> Outgoing:
        """A per-image allocation follows the data as a protected header: a 1 where each feature starts."""
        symbols = to_symbols(bits, self.modulation)
        fields: dict[str, Any] = {
            "modulation": self.modulation.name,
            "code": self.code.name,
            "depth": self.depth,
        }
        if not self.sends_header:
            return Outgoing(symbols, Plan(**fields, allocation=depths.astype(np.uint8).tobytes()), bits)
        modulation, code = adaptation.protect(state, self.budget + 16)
        plan = Plan(**fields, header_modulation=modulation.name, header_code=code.name)
        header = encode_block((quantiser.bit_planes(depths) == 0).view(np.uint8), plan)
        if len(symbols) + len(header) > (self.link.max_channel_uses or np.inf):
            header = header[:0]  # rx then cannot read the features, and the transmission is lost
        return Outgoing(np.concatenate([symbols, header]), plan, bits, len(header))

    def _read_allocation(self, observation: Observation, plan: Plan) -> Array | None:
        if self.sends_header:
            starts = decode_block(observation[self.num_slots :], self.budget + 16, plan)
            depths = None if starts is None else np.diff(np.flatnonzero(starts), append=self.budget)
            return depths if depths is not None and self._is_allocation(depths) else None
        depths = read_array(plan.allocation, np.uint8, "the plan's allocation").astype(np.int64)
        if not self._is_allocation(depths):
            raise InvalidInputError(
                f"the plan's allocation must give each feature 1 to {MAX_BITS} of the bits"
            )
        return depths

    def _is_allocation(self, depths: Array) -> bool:
        whole = len(depths) == NUM_FEATURES and depths.sum() == self.budget
        return bool(whole and depths.min() >= 1 and depths.max() <= MAX_BITS)
