"""The kind of scheme that sends packets. It codes the source; the link protects and repeats the packets."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from semlink.arrays import Bits
from semlink.errors import InvalidInputError
from semlink.link.delivery import Delivery, deliver
from semlink.link.packets import PACKET_OVERHEAD_BITS, Packet, decode_packet
from semlink.link.sender import Ledger, Sender
from semlink.link.slots import Observation
from semlink.media.source import Source
from semlink.phy.codes.crc import crc
from semlink.schemes.base import Outcome, Scheme
from semlink.wire.frames import Arrival, Assembly, BitString, Decoded, HeardPacket, Plan

PACKET_DEFAULTS: dict[str, Any] = {"modulation": "auto", "code": "auto", "max_retransmissions": 0}
"""The fields that every packet scheme honours. List `max_channel_uses` too if `encode` obeys its budget."""
ASSEMBLY_BITS = 1 << 23


class PacketScheme(Scheme):
    all_or_nothing: ClassVar[bool] = False
    """Nothing is of use unless every packet arrives, so tx gives up on a dead link."""

    @abstractmethod
    def encode(self, source: Source, budget_bits: int) -> list[Packet]:
        """The source as packets; a packet's position is its index. An empty list means that nothing fits.

        `budget_bits` is for the whole transmission, `PACKET_OVERHEAD_BITS` a packet included. It is
        `full_budget`, or less under `max_channel_uses`, and rx is not told.
        """

    @abstractmethod
    def decode(self, packets: dict[int, tuple[Bits, bool]]) -> Decoded:
        """The result from each packet that was heard: by index, its bits and whether its CRC held."""

    def full_budget(self, source: Source) -> int:
        return self.link.budget_bits or 0

    def prepare(self, source: Source) -> None:
        if not self._packets(source, budget := self.full_budget(source)):
            raise InvalidInputError(f"budget_bits is too small: this source does not fit in {budget:,} bits")

    def transmit(self, sender: Sender, sources: list[Source]) -> list[Outcome]:
        with sender.timed("encoding"):
            deliveries = list(map(self._fit, sources, sender.ledgers))
        deliver(sender, deliveries, self.all_or_nothing)
        messages = [list(delivery.heard.values()) for delivery in deliveries]
        results: list[Decoded] = []
        longest = max(sum(packet.content.num_bits for packet in message) for message in messages)
        # A picture takes rx a model pass, so each has a call, and a timeout, of its own.
        step = 1 if self.needs_image else min(max(ASSEMBLY_BITS // (longest + 1), 1), 256)
        with sender.timed("decoding"):
            for start in range(0, len(messages), step):
                assembly = Assembly(link=self.link, messages=messages[start : start + step])
                results += sender.route.assemble(assembly).results
        return [
            Outcome(result, *delivery.main_format())
            for result, delivery in zip(results, deliveries, strict=True)
        ]

    def receive(self, observation: Observation, plan: Plan) -> Arrival:
        packet, decisions = decode_packet(observation, plan)
        return Arrival(packet=packet, hard_bits=None if observation.silent else BitString.of(decisions))

    def assemble(self, packets: list[HeardPacket]) -> Decoded:
        by_trust = sorted(packets, key=lambda packet: packet.intact)
        return self.decode({packet.index: (packet.content.unpack(), packet.intact) for packet in by_trust})

    def _packets(self, source: Source, budget_bits: int) -> list[Packet]:
        coding = self.link.model_dump_json(include={"scheme", "profile", "tiles", "mask_coding", "parity"})
        return source.remember((coding, budget_bits), lambda: self.encode(source, budget_bits))

    def _fit(self, source: Source, ledger: Ledger) -> Delivery:
        """Code the source, with a smaller budget each time, until it fits `max_channel_uses`."""
        cap, budget = self.link.max_channel_uses, self.full_budget(source)
        delivery = Delivery(ledger, self._packets(source, budget), self.link)
        while cap is not None and (slots := delivery.num_slots()) > cap:
            used = sum(len(packet.bits) + PACKET_OVERHEAD_BITS for packet in delivery.packets)
            budget = int(min(budget, used) * min(cap / slots, 0.99))
            delivery = Delivery(ledger, self._packets(source, budget) if budget else [], self.link)
        ledger.cost.side_bits = sum(packet.side_bits + PACKET_OVERHEAD_BITS for packet in delivery.packets)
        ledger.cost.source_bits = sum(len(packet.bits) - packet.side_bits for packet in delivery.packets)
        return delivery


def with_check(payload: Bits) -> Bits:
    """The payload and its CRC-32."""
    return np.concatenate([payload, crc(payload, "crc32")])


def checked_payload(bits: Bits) -> dict[str, Any]:
    """The payload fields of `Decoded`, from what `with_check` made and the channel left of it."""
    payload = bits[:-32]
    ok = len(payload) > 0 and np.array_equal(crc(payload, "crc32"), bits[-32:])
    return {"payload": BitString.of(payload), "payload_ok": ok}
