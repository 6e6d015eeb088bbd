"""All that a scheme knows besides its source: the link configuration and the reported channel."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from semlink.core.arrays import Array, Bits
from semlink.core.randomness import scheme_generator
from semlink.errors import InvalidInputError
from semlink.link.csi.state import ChannelState
from semlink.link.framing.packets import block_slots, decode_block
from semlink.link.framing.plan import Plan, depth_for
from semlink.link.framing.slots import Observation
from semlink.link.framing.spread import Spread
from semlink.link.segments import ROBUST, Protection, header_plan
from semlink.schemes.base.link_config import LinkConfig
from semlink.sources.image.tasks import Task
from semlink.sources.kind import SourceKind


def seeded_streams(seed: int, item: int) -> Callable[[int], np.random.Generator]:
    """Makes a transmission's numbered random streams."""
    return partial(scheme_generator, seed, item)


@dataclass(frozen=True)
class Context:
    """One transmission, as a scheme sees it. Both ends get the same, but for `rng` and `budget_bits`."""

    link: LinkConfig
    csi: ChannelState | None = None
    """The channel as rx reported it. None where rx puts packets together, which may have met several."""
    channel_uses: int | None = None
    """The most symbols that the scheme may send, if there is a limit: one for each stream of each channel use."""
    budget_bits: int | None = None
    """At tx, for packets: the most bits, `PACKET_OVERHEAD_BITS` a packet included, if there is a limit."""
    plan: Any = None
    """For a SymbolScheme: what its `plan` returned."""
    kind: SourceKind | None = field(default=None, repr=False)
    stream: Callable[[int], np.random.Generator] = field(default=seeded_streams(0, 0), repr=False)
    """Makes the random stream of any number from 0. tx's follow the seed; rx never learns it."""
    burst_plan: Plan | None = field(default=None, repr=False)
    """At rx: how the link laid out the burst."""
    first_slot: int = field(default=0, repr=False)
    """The slots that the link put before the scheme's own."""

    @property
    def size(self) -> Any:
        """The source's `Size`, which its kind defines."""
        if self.kind is None or self.kind.size is None:
            raise InvalidInputError("the link configuration lacks the source's size")
        return self.kind.size

    @property
    def shape(self) -> tuple[int, ...]:
        """The source's shape: for a picture, (height, width, 3)."""
        return self.size.shape

    @property
    def height(self) -> int:
        return self.size.height

    @property
    def width(self) -> int:
        return self.size.width

    @property
    def task(self) -> Task:
        if self.kind is None or self.kind.task is None:
            raise InvalidInputError("the link configuration lacks a task")
        return self.kind.task

    @property
    def state(self) -> ChannelState:
        """`csi`, where there must be one."""
        if self.csi is None:
            raise InvalidInputError("there is no CSI where packets are put together")
        return self.csi

    @property
    def snr_db(self) -> float:
        """The reported mean SNR of this fade, or the one that tx assumes without a report."""
        return self.state.planned_snr_db(self.link)

    @cached_property
    def rng(self) -> np.random.Generator:
        """Stream 0. The two ends' differ, so it is no shared secret."""
        return self.stream(0)

    def slot_snr_db(self, count: int | None = None) -> Array:
        """The reported SNR that each of `count` symbols will meet, by default of all `channel_uses`."""
        total = self.first_slot + (count or self.channel_uses or 0)
        if total and self.state.num_streams > 1:
            spread = Spread.of(total, self.state, self.link)
            return spread.snr_db(self.state, depth_for(spread.num_uses, self.link))[self.first_slot :]
        return self.state.slot_snr_db(total, depth_for(total, self.link))[self.first_slot :]

    def header_uses(self, num_bits: int, protection: Protection = ROBUST) -> int:
        """The slots that a `Header` of this many bits takes."""
        if self.link.is_plain:
            return 0
        return block_slots(num_bits + protection.check_bits, self._header_plan(num_bits, protection))

    def read_header(
        self, observation: Observation, num_bits: int, protection: Protection = ROBUST
    ) -> Bits | None:
        """At rx: the `Header` with which `observation` starts, or None if its CRC fails."""
        plan, check_bits = self._header_plan(num_bits, protection), protection.check_bits
        return decode_block(observation, num_bits + check_bits, plan, check_bits)

    def _header_plan(self, num_bits: int, protection: Protection) -> Plan:
        return self.burst_plan or header_plan(self.state, num_bits, protection)
