"""Getting packets across: formats from the CSI, windows of bounded size, and selective retransmission."""

from dataclasses import dataclass, field

import numpy as np

from semlink.link import adaptation
from semlink.link.config import LinkConfig
from semlink.link.ledger import Ledger, Outgoing, Overhead
from semlink.link.packets import (
    CHECK_BITS,
    HEADER_BITS,
    MAX_PACKET_BITS,
    PACKET_OVERHEAD_BITS,
    Packet,
    block_slots,
    encode_packet,
    packet_slots,
)
from semlink.link.sender import Sender
from semlink.phy.codes import Code
from semlink.phy.qam import MODULATIONS
from semlink.wire.frames import HeardPacket, Plan

WINDOW_SLOTS = 1 << 18
"""About how much of one transmission is sent before tx waits for rx."""
ROUND_SLOTS = 1 << 21
TYPICAL_BITS = {False: 4096, True: 256}
"""The modulation is link configuration, so it is chosen for these lengths (plain, robust), not the real ones."""


@dataclass
class Delivery:
    """The packets of one transmission, and what rx has heard of them."""

    ledger: Ledger
    packets: list[Packet]
    link: LinkConfig
    heard: dict[int, HeardPacket] = field(default_factory=dict)
    _next: int = 0
    _window: list[int] = field(default_factory=list)
    _attempt: int = 0
    _plans: dict[tuple[bool, int], tuple[Plan, float]] = field(default_factory=dict)

    def format(self, index: int, attempt: int = 0) -> tuple[Code, Plan]:
        packet, state, link = self.packets[index], self.ledger.state, self.link
        if (packet.robust, attempt) not in self._plans:
            margin = adaptation.ROBUST_MARGIN_DB if packet.robust else adaptation.MARGIN_DB
            margin += attempt * adaptation.RETRY_MARGIN_DB
            modulation = adaptation.choose_modulation(
                state, TYPICAL_BITS[packet.robust], margin, link.modulation, link.code
            )
            header_modulation, header_code = adaptation.protect(state, HEADER_BITS, attempt)
            plan = Plan(
                modulation=modulation.name,
                header_modulation=header_modulation.name,
                header_code=header_code.name,
                depth=link.num_tx,
            )
            self._plans[packet.robust, attempt] = plan, state.information(modulation, margin)
        plan, information = self._plans[packet.robust, attempt]
        return adaptation.choose_code(information, len(packet.bits) + CHECK_BITS, link.code), plan

    def slots(self, index: int, attempt: int = 0) -> int:
        return packet_slots(len(self.packets[index].bits), *self.format(index, attempt))

    def num_slots(self) -> int:
        """Of every packet, sent once."""
        return sum(map(self.slots, range(len(self.packets))))

    def charge_source(self) -> None:
        side_bits = sum(packet.side_bits for packet in self.packets)
        source_bits = sum(len(packet.bits) for packet in self.packets) - side_bits
        self.ledger.charge_source(source_bits, side_bits + len(self.packets) * PACKET_OVERHEAD_BITS)

    def main_format(self) -> tuple[str | None, str | None]:
        """The modulation and code of the longest packet."""
        if not self.packets:
            return None, None
        code, plan = self.format(max(range(len(self.packets)), key=lambda i: len(self.packets[i].bits)))
        return plan.modulation, code.name

    def next_round(self, give_up: bool) -> list[Outgoing]:
        """The window's failed packets again or, when they are through, the next window. Empty at the end."""
        retries = self.link.max_retransmissions or 0
        failed = [i for i in self._window if i not in self.heard or not self.heard[i].intact]
        if failed and self._attempt < retries and self._affords(failed):
            self._attempt += 1
            return [self._burst(index) for index in failed]
        unheard = not any(index in self.heard for index in self._window)
        if give_up and self._window and (unheard or (retries and failed == self._window)):
            return []
        self._window, self._attempt, slots = [], 0, 0
        while self._next < len(self.packets) and slots < WINDOW_SLOTS:
            self._window.append(self._next)
            slots += self.slots(self._next)
            self._next += 1
        return [self._burst(index) for index in self._window]

    def _affords(self, failed: list[int]) -> bool:
        if self.link.max_channel_uses is None:
            return True
        unsent = sum(map(self.slots, range(self._next, len(self.packets))))
        again = sum(self.slots(index, self._attempt + 1) for index in failed)
        return self.ledger.cost.channel_uses + unsent + again <= self.link.max_channel_uses

    def _burst(self, index: int) -> Outgoing:
        packet, (code, plan) = self.packets[index], self.format(index, self._attempt)
        symbols, coded = encode_packet(index, packet.bits, code, plan)
        header_slots = block_slots(HEADER_BITS, plan)
        coded_bits = header_slots * MODULATIONS[plan.header_modulation].bits
        coded_bits += (len(symbols) - header_slots) * MODULATIONS[str(plan.modulation)].bits
        return Outgoing(symbols, plan, coded_bits, coded, 1 + index, self._attempt, not packet.robust)


def bits_within(channel_uses: int, ledger: Ledger, link: LinkConfig) -> int:
    """The most bits, `PACKET_OVERHEAD_BITS` a packet included, that might fit this many channel uses."""
    longest = Delivery(ledger, [Packet(np.zeros(MAX_PACKET_BITS, np.uint8))], link)
    return channel_uses * (MAX_PACKET_BITS + PACKET_OVERHEAD_BITS) // longest.num_slots()


def deliver(sender: Sender, deliveries: list[Delivery], give_up: bool) -> None:
    """Send every delivery's packets. With `give_up`, one stops after a window in which nothing got through."""
    for delivery in deliveries:
        delivery.charge_source()
    waiting = list(deliveries)
    while waiting:
        batch: list[tuple[Delivery, Outgoing]] = []
        active, slots = [], 0
        with sender.timed("coding"):
            while waiting and slots < ROUND_SLOTS:
                delivery = waiting.pop(0)
                bursts = delivery.next_round(give_up)
                batch += [(delivery, burst) for burst in bursts]
                slots += sum(len(burst.symbols) for burst in bursts)
                active += [delivery] if bursts else []
        arrivals = sender.send([(delivery.ledger, burst) for delivery, burst in batch])
        for (delivery, _), arrival in zip(batch, arrivals, strict=True):
            if delivery.link.max_retransmissions:
                delivery.ledger.charge_overhead(Overhead(feedback_bits=1))
            if (packet := arrival.packet) and (packet.intact or packet.index not in delivery.heard):
                delivery.heard[packet.index] = packet
        waiting = active + waiting
