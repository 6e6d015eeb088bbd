"""The adaptive link's delivery of a long message in layers, where the precoder does not keep the streams apart."""

import math
from functools import cached_property
from itertools import pairwise

from semlink.core.arrays import Bits
from semlink.link.adaptation.rates import FINAL_LOSS, BlerTarget, RateAdapter, best_rates
from semlink.link.framing.burst_header import MAX_GRANTS
from semlink.link.framing.packets import Packet
from semlink.link.framing.plan import Plan, SharedFormat
from semlink.link.framing.shared_burst import BurstLayout
from semlink.link.harq.delivery import Delivery, most_burst_slots
from semlink.link.harq.short import AutoDelivery
from semlink.link.ledger import Ledger
from semlink.radio.config import RadioConfig


class LayeredDelivery(AutoDelivery):
    """Its first try is as safe as a last one, since a packet that fails takes those behind it along.

    Retries are too short for layers, and go as those of any other delivery.
    """

    def __init__(
        self, ledger: Ledger, packets: list[Packet], link: RadioConfig, like: "LayeredDelivery | None" = None
    ) -> None:
        self._usual: AutoDelivery = like._usual if like else AutoDelivery(ledger, [], link)
        super().__init__(ledger, packets, link, like)

    def refitted(self, packets: list[Packet]) -> Delivery:
        """In layers if that is shorter, and no packet is so long as to lie on two streams of one use."""
        self._usual.own_crc = self.own_crc
        usual, layered = self._usual.refitted(packets), LayeredDelivery(self.ledger, packets, self.link, self)
        state = layered._rates.state
        most = most_burst_slots(state) * 3 // 2  # bursts of whole packets may overshoot
        if len(packets) < state.num_streams or not all(_has_room(each, most) for each in layered._layouts):
            return usual
        return min(usual, layered, key=Delivery.num_slots)

    def plan(self, rates: RateAdapter | None = None, free_header: Bits | None = None) -> Plan:
        rates = rates or self._rates
        chosen = rates.loading
        loading = SharedFormat(chosen.gains, chosen.shaped, chosen.plain, rates.header_bits)
        return Plan(
            depth=self.link.block_symbols,
            layered=rates is self._rates,
            loading=loading,
            free_header=free_header,
        )

    def _first_rates(self) -> RateAdapter:
        return best_rates(self.ledger.layered or self.ledger.state, None)

    @cached_property
    def _layouts(self) -> list[BurstLayout]:
        """In bursts of about one length, as a short last one would have no room for layers."""
        grants = self._first_grants(BlerTarget(FINAL_LOSS, sum(len(packet.bits) for packet in self.packets)))
        order = self._slot_order(self._rates)
        slots = sum(order.end(0, grant.coded_bits, grant.shaped) for grant in grants)
        count = max(
            math.ceil(slots / most_burst_slots(self._rates.state)), math.ceil(len(grants) / MAX_GRANTS)
        )
        edges = [len(grants) * burst // count for burst in range(count + 1)]
        return [
            BurstLayout.of(order, self._rates.header_bits, grants[a:b]) for a, b in pairwise(edges) if a < b
        ]


def _has_room(layout: BurstLayout, most: int) -> bool:
    longest = max(end - start for start, end in pairwise(layout.edges))
    return longest * layout.order.num_streams <= layout.num_slots <= most
