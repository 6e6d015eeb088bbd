"""tx: calls a scheme's `encode`, and has the link carry what it gives, as one burst or as packets."""

import math
from collections import deque
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeVar

import numpy as np

from semlink.capture.recordings import check_recordable
from semlink.core.decoded import Decoded
from semlink.core.randomness import message_key
from semlink.link.framing.packets import Packet
from semlink.link.framing.plan import Plan
from semlink.link.framing.readout import HeardPacket
from semlink.link.harq.adaptive import AdaptiveDelivery
from semlink.link.harq.budgets import delivery_for
from semlink.link.harq.delivery import Delivery, next_round
from semlink.link.ledger import Ledger, Outgoing
from semlink.link.segments import SegmentError, build_burst, describe, modulation_name, plan_fields, side_bits
from semlink.phy.ofdm import at_depth
from semlink.schemes.base.context import Context, seeded_streams
from semlink.schemes.base.packets import PacketScheme
from semlink.schemes.base.symbols import Encoded
from semlink.session.delivered import Delivered
from semlink.session.ends import End
from semlink.session.messages import MAX_ASSEMBLED, Assembly
from semlink.session.packing import Packer
from semlink.session.sender import Sender
from semlink.sources.source import Source

T = TypeVar("T")
ASSEMBLY_BITS = 1 << 23


@dataclass(eq=False)
class _Message:
    """A source on its way. It goes as the packets of `delivery` if it has one, and else as one burst."""

    source: Source
    ledger: Ledger
    context: Context
    delivery: Delivery | None = None
    shared_plan: Plan | None = None
    """That of the packets which the burst might have been. On the plain channel, rx is told which it is."""


class Transmitter:
    def __init__(self, end: End, sender: Sender) -> None:
        self.end, self.sender = end, sender

    def send(self, batch: list[tuple[Source, Ledger]]) -> list[Delivered]:
        """A batch, over a link that has been sounded."""
        scheme, setup, messages = self.end.scheme, self.sender.setup, []
        for source, ledger in batch:
            streams = seeded_streams(setup.seed, message_key(ledger.item, setup.clock.message))
            # A sweep's points share the ledger's state, and a user's scheme may change its CSI in place.
            csi = deepcopy(ledger.state) if scheme.plugin_hash else ledger.state
            messages.append(
                _Message(source, ledger, self.end.context(ledger.lean_pilots, csi=csi, stream=streams))
            )
        if not isinstance(scheme, PacketScheme):
            with self.sender.timed("encoding"), self.end.running("encode"):
                contexts = [message.context for message in messages]
                plans = self._once("plans", messages, lambda: scheme.burst_scheme.plan_batch(contexts))
            for message, plan in zip(messages, plans, strict=True):
                message.context = replace(message.context, plan=plan)
            return self._send_bursts(messages)
        packer = Packer(self.end, scheme)
        with self.sender.timed("encoding"):
            for message in messages:
                self._pack(packer, message)
        bursts = [message for message in messages if not message.delivery]
        delivered = dict(zip(bursts, self._send_bursts(bursts), strict=True)) if bursts else {}
        delivered |= self._send_packets(packer, {each: each.delivery for each in messages if each.delivery})
        return [delivered[message] for message in messages]

    def _once(self, stage: str, messages: list[_Message], work: Callable[[], T]) -> T:
        """Without CSI, what tx sends does not depend on the channel, and so is the same for all of a sweep's."""
        if self.end.link.csi != "none":
            return work()
        return self.sender.shared.once((stage, *((each.ledger.item, each.source) for each in messages)), work)

    def _pack(self, packer: Packer, message: _Message) -> None:
        """Give the message its packets or, if the scheme opts for a burst, that burst's plan."""
        link, context = self.end.link, message.context
        empty = cache(lambda: delivery_for(message.ledger, link))

        def fits(num_bits: int) -> bool:
            slots = empty().refitted([Packet(np.zeros(num_bits, np.uint8))]).num_slots()
            return slots <= (link.max_channel_uses or math.inf)

        with self.end.running("encode"):
            option = packer.scheme.burst_option(context, fits)
        if option is None or option.or_packets:
            message.delivery = packer.fit(message.source, context, empty())
        if option is None:
            return
        message.context = replace(context, plan=option.plan)
        if isinstance(delivery := message.delivery, AdaptiveDelivery):
            with self.end.running("encode"):
                delivery.scheme_plan = plan_fields(option.plan)
                if packer.scheme.prefers_burst(message.source, delivery.packets, message.context):
                    message.delivery, message.shared_plan = None, None if link.is_plain else delivery.plan()

    def _send_bursts(self, messages: list[_Message]) -> list[Delivered]:
        sources, contexts = [each.source for each in messages], [each.context for each in messages]
        with self.sender.timed("encoding"), self.end.running("encode"):
            encode = self.end.scheme.burst_scheme.encode_batch
            encodings = self._once("encodings", messages, lambda: encode(sources, contexts))
            bursts = [self._burst(*pair) for pair in zip(encodings, messages, strict=True)]
        outgoing = [(message.ledger, burst) for message, burst in zip(messages, bursts, strict=True) if burst]
        readouts, delivered = iter(self.sender.send(outgoing)), []
        for encoded, context, burst in zip(encodings, contexts, bursts, strict=True):
            if burst is None:
                reason = f"nothing was sent, as {encoded.reason or 'the scheme gave no symbols'}"
                delivered.append(Delivered(Decoded(), context, notes=encoded.notes, reason=reason))
            else:
                decoded = next(readouts).decoded or Decoded()
                modulation = encoded.modulation or modulation_name(encoded.segments)
                delivered.append(Delivered(decoded, context, modulation, encoded.code, encoded.notes))
        return delivered

    def _burst(self, encoded: Encoded, message: _Message) -> Outgoing | None:
        if not isinstance(encoded, Encoded):
            raise SegmentError(f"returned {describe(encoded)} from encode, which must return an Encoded")
        if encoded.genie_plan is not None and not self.end.scheme.config.idealisations():
            raise SegmentError("gave a genie_plan, but its Config lists no idealisation", rule=6)
        if not encoded.segments:
            return None
        ledger, plan = message.ledger, encoded.genie_plan or message.context.plan
        burst = build_burst(encoded.segments, ledger.state, message.context.link, plan, encoded.ordered_uses)
        ledger.charge_source(
            encoded.source_bits, encoded.side_bits + side_bits(encoded.segments, ledger.state)
        )
        if encoded.coded_bits:
            burst = replace(burst, coded_bits=burst.coded_bits + encoded.coded_bits)
        if shared := message.shared_plan:  # the same waveform, though that plan has another depth
            state, num_slots = ledger.state, len(burst.symbols) - burst.unused_slots
            symbols = at_depth(
                burst.symbols, len(state.subcarriers), burst.plan.depth, shared.depth, state.num_streams
            )
            burst = replace(burst, symbols=symbols, plan=shared, unused_slots=len(symbols) - num_slots)
        return burst

    def _send_packets(
        self, packer: Packer, deliveries: dict[_Message, Delivery]
    ) -> dict[_Message, Delivered]:
        sender, waiting = self.sender, deque(deliveries.values())
        for delivery in waiting:
            if sender.setup.record:
                check_recordable(self.end.link, delivery.num_uses())
            delivery.open()
        while waiting:
            with sender.timed("coding"):
                batch = next_round(waiting, packer.scheme.all_or_nothing)
            readouts = sender.send([(delivery.ledger, burst) for delivery, burst in batch])
            for (delivery, burst), readout in zip(batch, readouts, strict=True):
                delivery.note(burst, readout)
        if not deliveries:
            return {}
        with sender.timed("decoding"):
            results = self._assemble([list(delivery.heard.values()) for delivery in deliveries.values()])
        return {
            message: Delivered(
                delivery.mistaken or result,
                message.context,
                *delivery.main_format(),
                reason=_losses(delivery),
            )
            if delivery.packets
            else packer.unsent(message.source, message.context, delivery)
            for (message, delivery), result in zip(deliveries.items(), results, strict=True)
        }

    def _assemble(self, messages: list[list[HeardPacket]]) -> list[Decoded]:
        """At rx. A source may take it a model pass, so each has a call of its own."""
        longest = max(sum(len(packet.content) for packet in message) for message in messages)
        step = 1 if self.end.returns else min(max(ASSEMBLY_BITS // (longest + 1), 1), MAX_ASSEMBLED)
        assemblies = (Assembly(self.end.link, messages[i : i + step]) for i in range(0, len(messages), step))
        return [result for assembly in assemblies for result in self.sender.route.assemble(assembly)]


def _losses(delivery: Delivery) -> str | None:
    lost = len(delivery.packets) - sum(packet.intact for packet in delivery.heard.values())
    return f"{lost:,} of {len(delivery.packets):,} packets did not arrive intact" if lost else None
