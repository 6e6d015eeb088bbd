"""Fitting a source's packets to its budget and to the channel uses that it may take."""

from bisect import bisect_left
from dataclasses import dataclass, replace

from semlink.core.cancellation import stop_if_abandoned
from semlink.core.decoded import Decoded
from semlink.link.framing.packets import PACKET_OVERHEAD_BITS, Packet
from semlink.link.framing.readout import MAX_PACKET_BITS, MAX_PACKETS
from semlink.link.harq.budgets import bits_within
from semlink.link.harq.delivery import Delivery
from semlink.link.segments import SegmentError, checked_bits, describe
from semlink.schemes.base.context import Context
from semlink.schemes.base.packets import PacketScheme
from semlink.session.delivered import Delivered
from semlink.session.ends import End
from semlink.sources.source import Source

MAX_BUDGET_BITS = 1 << 24
LEAST_SHRINK = 0.99
"""A budget that took too many channel uses is cut to at most this share, so that the search ends."""


@dataclass(frozen=True)
class Packer:
    end: End
    scheme: PacketScheme

    def _encode(self, source: Source, context: Context, budget_bits: int | None) -> list[Packet]:
        stop_if_abandoned()
        with self.end.running("encode"):
            packets = self.scheme.encode(source, replace(context, budget_bits=budget_bits))
            if not isinstance(packets, list) or not all(isinstance(packet, Packet) for packet in packets):
                raise SegmentError(
                    f"returned {describe(packets)} from encode, which must return a list of Packet"
                )
            lengths = [len(checked_bits(packet.bits)) for packet in packets]
            if len(lengths) > MAX_PACKETS or not all(0 < length <= MAX_PACKET_BITS for length in lengths):
                raise SegmentError(
                    f"may give up to {MAX_PACKETS:,} packets, each of 1 to {MAX_PACKET_BITS:,} bits"
                )
            if not all(0 <= packet.side_bits <= len(packet.bits) for packet in packets):
                raise SegmentError("gave a packet whose side_bits are not among its bits")
            if budget_bits is not None and _size(packets) > budget_bits:
                raise SegmentError(
                    f"gave {_size(packets):,} bits, and context.budget_bits is {budget_bits:,}"
                )
        return packets

    def _given_budget(self, source: Source) -> int | None:
        return self.end.link.budget_bits and self.end.link.budget_bits * self.scheme.budget_scale(source)

    def fit(self, source: Source, context: Context, delivery: Delivery) -> Delivery:
        """Code the source for the bits that fit `max_channel_uses`, and again for fewer if its packets do not."""
        cap, budget = self.end.link.max_channel_uses, self._given_budget(source)
        delivery.own_crc = self.scheme.own_crc
        if "budget_bits" in self.scheme.defaults:
            budget = min(budget or MAX_BUDGET_BITS, MAX_BUDGET_BITS)
            if cap is not None:
                budget = max(bits_within(delivery, self.scheme.packet_bits, budget), 1)
        delivery = delivery.refitted(self._encode(source, context, budget))
        while cap is not None and (slots := delivery.capped_slots()) > cap:
            budget = budget and int(_size(delivery.packets) * min(cap / slots, LEAST_SHRINK))
            delivery = delivery.refitted(self._encode(source, context, budget) if budget else [])
        return delivery

    def unsent(self, source: Source, context: Context, delivery: Delivery) -> Delivered:
        """Say what the least budget is that would do."""
        link, least = self.end.link, self._least_budget(source, context)
        packets = self._encode(source, context, least)
        refused = least is not None and least > (self._given_budget(source) or least)
        if not packets:
            reason = "nothing was sent, as the scheme gave no packets for any budget"
        elif refused and least is not None:
            needed = -(-least // self.scheme.budget_scale(source))
            reason = (
                f"budget_bits is too small: this source needs at least {needed:,}, not {link.budget_bits:,}"
            )
        else:
            slots = delivery.refitted(packets).capped_slots(), link.max_channel_uses or 0
            needed, allowed = map(delivery.ledger.state.uses_of, slots)
            reason = (
                f"nothing was sent, as this source needs at least {needed:,} "
                f"channel uses on this fade, and may take {allowed:,}"
            ) + " beside its pilots" * link.count_pilots
        return Delivered(Decoded(), context, reason=reason, refused=refused)

    def _least_budget(self, source: Source, context: Context) -> int | None:
        if "budget_bits" not in self.scheme.defaults:
            return None
        high = 2 * PACKET_OVERHEAD_BITS
        while high < MAX_BUDGET_BITS and not self._encode(source, context, high):
            high *= 2
        return bisect_left(
            range(high), True, high // 2, key=lambda bits: bool(self._encode(source, context, bits))
        )


def _size(packets: list[Packet]) -> int:
    return sum(len(packet.bits) + PACKET_OVERHEAD_BITS for packet in packets)
