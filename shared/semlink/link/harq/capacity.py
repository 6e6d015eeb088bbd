"""`code=capacity`, the bound that papers plot: the packets arrive whole, at the true fade's capacity."""

import math
from functools import cached_property

from semlink.link.framing.readout import HeardPacket
from semlink.link.harq.delivery import MAX_SLOTS, Delivery
from semlink.link.ledger import Outgoing
from semlink.radio.config import CAPACITY

MIN_CAPACITY = 1e-9
ROUNDING = 1e-9
"""A rate that passes the capacity by less than this share is no outage."""


class CapacityDelivery(Delivery):
    """Nothing goes on the air after the sounding, and the link adds no header or CRC.

    A tx that does not know the fade takes the capacity of the one that it plans for, and loses all on a worse one.
    With retries, it then sends just the further parity that the true fade needs.
    """

    @property
    def _true_bits_a_slot(self) -> float:
        return (self.ledger.capacity or 0) / self.ledger.state.num_streams

    @cached_property
    def windows(self) -> list[tuple[range, int]]:
        state = self.ledger.state
        slots = self._slots_at(state.capacity if state.may_be_in_outage else self._true_bits_a_slot)
        return [(range(len(self.packets)), slots)] if slots else []

    def _slots_at(self, bits_a_slot: float) -> int:
        return math.ceil(sum(len(packet.bits) for packet in self.packets) / max(bits_a_slot, MIN_CAPACITY))

    def burst_slots(self) -> list[int]:
        return []

    def overhead_bits(self) -> int:
        return 0

    def main_format(self) -> tuple[str | None, str | None]:
        return None, CAPACITY

    def first_bursts(self, window: int) -> list[Outgoing]:
        planned, needed = self.num_slots(), self._slots_at(self._true_bits_a_slot * (1 + ROUNDING))
        most = (self.link.max_channel_uses or MAX_SLOTS) if self.link.max_retransmissions else planned
        self.ledger.charge_ideal(max(planned, needed) if needed <= most else planned)
        if needed <= max(planned, most):
            self.heard = {i: HeardPacket(i, each.bits, intact=True) for i, each in enumerate(self.packets)}
        return []

    def retry_bursts(self, failed: list[int], attempt: int, max_slots: float) -> list[Outgoing]:
        return []
