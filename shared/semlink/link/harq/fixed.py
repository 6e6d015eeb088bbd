"""Packets under a named code, as the papers send them: a burst each, and a retry repeats it."""

from dataclasses import replace
from functools import cached_property

from semlink.link.adaptation import mcs
from semlink.link.framing.packets import (
    BLOCK_CHECK_BITS,
    FIELD_BITS,
    HEADER_BITS,
    PACKET_OVERHEAD_BITS,
    Packet,
    block_slots,
    encode_packet,
    header_fields,
    packet_slots,
)
from semlink.link.framing.plan import Plan
from semlink.link.harq.delivery import WINDOW_SLOTS, Delivery
from semlink.link.ledger import Ledger, Outgoing
from semlink.phy.codes import CODES
from semlink.phy.qam import MODULATIONS
from semlink.radio.config import RadioConfig

TYPICAL_BITS = {False: 4096, True: 256}
"""The modulation is link configuration, so it is chosen for these lengths (plain, robust), not the real ones."""


class FixedDelivery(Delivery):
    def __init__(self, ledger: Ledger, packets: list[Packet], link: RadioConfig) -> None:
        super().__init__(ledger, packets, link)
        self._code = CODES[str(link.code)]
        self._plans: dict[tuple[bool, int], Plan] = {}

    @cached_property
    def windows(self) -> list[tuple[range, int]]:
        windows, start, slots = [], 0, 0
        for index in range(len(self.packets)):
            slots += self._slots(index, 0)
            if slots >= WINDOW_SLOTS or index == len(self.packets) - 1:
                windows.append((range(start, index + 1), slots))
                start, slots = index + 1, 0
        return windows

    def burst_slots(self) -> list[int]:
        return [self._slots(index, 0) for index in range(len(self.packets))]

    def refitted(self, packets: list[Packet]) -> Delivery:
        other = FixedDelivery(self.ledger, packets, self.link)
        other._plans = self._plans
        return other

    def overhead_bits(self) -> int:
        unchecked = BLOCK_CHECK_BITS * self.ledger.state.on_plain_channel  # a free header needs no CRC
        return len(self.packets) * (PACKET_OVERHEAD_BITS - unchecked)

    def main_format(self) -> tuple[str | None, str | None]:
        return self._plan(self.longest(), 0).modulation, self._code.name

    def first_bursts(self, window: int) -> list[Outgoing]:
        return [self._burst(index, 0) for index in self.windows[window][0]]

    def retry_bursts(self, failed: list[int], attempt: int, max_slots: float) -> list[Outgoing]:
        if sum(self._slots(index, attempt) for index in failed) > max_slots:
            return []
        return [self._burst(index, attempt) for index in failed]

    def _plan(self, index: int, attempt: int) -> Plan:
        robust, state = self.packets[index].robust, self.ledger.state
        if (robust, attempt) not in self._plans:
            margin_db = mcs.ROBUST_MARGIN_DB if robust else mcs.MARGIN_DB
            margin_db += attempt * mcs.RETRY_MARGIN_DB
            modulation = mcs.choose_modulation(
                state, TYPICAL_BITS[robust], margin_db, self.link.modulation, self._code.name
            )
            header_margin_db = mcs.ROBUST_MARGIN_DB + attempt * mcs.RETRY_MARGIN_DB
            self._plans[robust, attempt] = replace(
                mcs.header_plan(state, FIELD_BITS, BLOCK_CHECK_BITS, header_margin_db),
                modulation=modulation.name,
                depth=self.link.block_symbols,
            )
        return self._plans[robust, attempt]

    def _slots(self, index: int, attempt: int) -> int:
        """Of the channel uses that it takes, the last of which may have empty streams."""
        slots = packet_slots(len(self.packets[index].bits), self._code, self._plan(index, attempt))
        return slots + -slots % self.ledger.state.num_streams

    def _burst(self, index: int, attempt: int) -> Outgoing:
        packet, plan = self.packets[index], self._plan(index, attempt)
        if plan.free_header is not None:
            plan = replace(plan, free_header=header_fields(index, len(packet.bits), self._code))
        symbols, coded = encode_packet(index, packet.bits, self._code, plan)
        header_slots = block_slots(HEADER_BITS, plan)
        coded_bits = header_slots * MODULATIONS[plan.header_modulation].bits
        coded_bits += (len(symbols) - header_slots) * MODULATIONS[str(plan.modulation)].bits
        return Outgoing(symbols, plan, coded_bits, coded, 1 + index, attempt, not packet.robust)
