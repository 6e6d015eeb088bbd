"""`code=capacity`, the bound that papers plot: the packets arrive whole, at the true fade's capacity."""

import math
from functools import cached_property

from semlink.link.framing.readout import HeardPacket
from semlink.link.harq.delivery import Delivery
from semlink.link.ledger import Outgoing
from semlink.radio.config import CAPACITY

MIN_CAPACITY = 1e-9


class CapacityDelivery(Delivery):
    """Nothing goes on the air after the sounding, and the link adds no header or CRC."""

    @cached_property
    def windows(self) -> list[tuple[range, int]]:
        bits = sum(len(packet.bits) for packet in self.packets)
        uses = math.ceil(bits / max(self.ledger.capacity or 0, MIN_CAPACITY))
        return [(range(len(self.packets)), uses)] if bits else []

    def burst_slots(self) -> list[int]:
        return []

    def overhead_bits(self) -> int:
        return 0

    def main_format(self) -> tuple[str | None, str | None]:
        return None, CAPACITY

    def first_bursts(self, window: int) -> list[Outgoing]:
        self.ledger.charge_ideal(self.num_slots())
        for index, packet in enumerate(self.packets):
            self.heard[index] = HeardPacket(index, packet.bits, intact=True)
        return []

    def retry_bursts(self, failed: list[int], attempt: int, max_slots: float) -> list[Outgoing]:
        return []
