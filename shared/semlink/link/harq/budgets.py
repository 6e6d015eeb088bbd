"""Which delivery a link's `code` asks for, and how many bits it can carry in so many channel uses."""

from bisect import bisect_right

import numpy as np

from semlink.link.framing.packets import PACKET_OVERHEAD_BITS, Packet
from semlink.link.framing.readout import MAX_PACKETS
from semlink.link.harq.adaptive import AdaptiveDelivery
from semlink.link.harq.capacity import CapacityDelivery
from semlink.link.harq.delivery import Delivery
from semlink.link.harq.fixed import FixedDelivery
from semlink.link.harq.layered import LayeredDelivery
from semlink.link.harq.short import AutoDelivery
from semlink.link.ledger import Ledger
from semlink.phy.codes import CODES
from semlink.radio.config import CAPACITY, RadioConfig

MAX_BITS_A_SLOT = 25
"""More than any delivery carries: the capacity at the highest SNR that rx can measure is 23.3."""


def delivery_for(ledger: Ledger, link: RadioConfig) -> Delivery:
    """A delivery of no packets yet: `refitted` gives it some."""
    if link.code in CODES:
        return FixedDelivery(ledger, [], link)
    if link.code == CAPACITY:
        return CapacityDelivery(ledger, [], link)
    if ledger.layered:
        return LayeredDelivery(ledger, [], link)
    return (AdaptiveDelivery if link.code_rate else AutoDelivery)(ledger, [], link)


def bits_within(delivery: Delivery, packet_bits: int, limit: int) -> int:
    """The largest budget up to `limit` that fits the link's `max_channel_uses`, with `PACKET_OVERHEAD_BITS` a packet.

    It is exact for packets of `packet_bits` and a shorter last one.
    """
    full = Packet(np.zeros(packet_bits, np.uint8))

    def slots(budget: int) -> int:
        count, rest = divmod(budget, packet_bits + PACKET_OVERHEAD_BITS)
        last = [Packet(full.bits[: rest - PACKET_OVERHEAD_BITS])] if rest > PACKET_OVERHEAD_BITS else []
        return delivery.refitted([full] * count + last).capped_slots()

    cap = delivery.link.max_channel_uses or 0
    high = min(limit, MAX_PACKETS * (packet_bits + PACKET_OVERHEAD_BITS))
    high = min(high, MAX_BITS_A_SLOT * cap + packet_bits)
    return bisect_right(range(high + 1), cap, 1, key=slots) - 1
