"""Drives a scheme with two modes: hands each transmission to the driver of the mode that it chooses.

Where the source decides the mode, the plan must not give that away. Both modes then go under one plan, and rx knows
packets by their CRC, and an analog burst by the scheme's own flag.
"""

import math
from copy import copy
from dataclasses import replace
from functools import cache

import numpy as np

from semlink.core.arrays import groups
from semlink.core.decoded import Decoded
from semlink.link.csi.state import depth_for
from semlink.link.frames import Arrival, Burst, HeardPacket
from semlink.link.framing.packets import Packet
from semlink.link.framing.slots import Observation
from semlink.link.harq.adaptive import AdaptiveDelivery
from semlink.link.ledger import Ledger
from semlink.link.segments import MAX_BURST_USES
from semlink.phy.ofdm import at_depth
from semlink.schemes.base.two_modes import TwoModeScheme
from semlink.session.drivers import Delivered, Driver
from semlink.session.ends import End
from semlink.session.packet_driver import PacketDriver
from semlink.session.symbol_driver import SymbolDriver
from semlink.session.transmitter import Sender
from semlink.sources.source import Source


class TwoModeDriver(Driver):
    def __init__(self, end: End, scheme: TwoModeScheme) -> None:
        super().__init__(end)
        self.scheme = scheme
        self.digital, self.analog = PacketDriver(end, scheme), SymbolDriver(end, scheme.analog)
        self.flagged = SymbolDriver(end, scheme.flagged_analog)

    def send(self, sender: Sender, sources: list[Source]) -> list[Delivered]:
        with sender.timed("encoding"):
            drivers = [self._driver(sender, *each) for each in zip(sender.ledgers, sources, strict=True)]
        delivered: dict[int, Delivered] = {}
        for driver, positions in groups(drivers).items():
            part = copy(sender)
            part.ledgers = [sender.ledgers[position] for position in positions]
            delivered.update(zip(positions, driver.send(part, [sources[i] for i in positions]), strict=True))
        return [_as_rx_took_it(delivered[position], ledger) for position, ledger in enumerate(sender.ledgers)]

    def read(self, observation: Observation, burst: Burst) -> Arrival:
        if not burst.plan.scheme:
            return self.digital.read(observation, burst)
        if not burst.plan.loading:
            return self.analog.read(observation, burst)
        arrival = self.digital.read(observation, burst)
        if any(packet.intact for packet in arrival.packets):
            return arrival
        slots = self._at_analog_depth(observation, burst.plan.depth)
        return arrival.adding(decoded=self.flagged.read(slots, burst).decoded)

    def assemble(self, packets: list[HeardPacket]) -> Decoded:
        return self.digital.assemble(packets)

    def _driver(self, sender: Sender, ledger: Ledger, source: Source) -> Driver:
        context, link = self.sending_context(sender, ledger), self.end.link

        @cache
        def delivery() -> AdaptiveDelivery:
            """With no packets yet. A scheme answers `either` only under code=auto, which is the adaptive link."""
            return AdaptiveDelivery(ledger, [], link)

        def fits(num_bits: int) -> bool:
            packets = delivery().refitted([Packet(np.zeros(num_bits, np.uint8))])
            return packets.num_slots() <= (link.max_channel_uses or math.inf)

        with self.end.running("mode_for"):
            mode = self.scheme.mode_for(context, fits)
        if mode != "either":
            return self.analog if mode == "analog" else self.digital
        packets = self.digital.fit(source, context, delivery()).packets
        with self.end.running("prefers_analog"):
            plan = self.flagged.scheme.plan(context)
            analog = self.scheme.prefers_analog(source, packets, replace(context, plan=plan))
        own = plan.model_dump(mode="json", exclude_defaults=True)
        ledger.shared_plan = delivery().plan().model_copy(update={"scheme": own})
        return self.flagged if analog else self.digital

    def _at_analog_depth(self, observation: Observation, depth: int) -> Observation:
        """The slots in the order in which an analog burst fills them. Those that a shorter burst lacks are empty."""
        link, width = self.end.link, len(observation.state.subcarriers)
        count = min(link.max_channel_uses or 1, MAX_BURST_USES)
        symbols, snr = (
            at_depth(np.pad(values, (0, count)), width, depth, depth_for(count, link))
            for values in (observation.symbols, observation.snr)
        )
        return replace(observation, symbols=symbols, snr=snr)


def _as_rx_took_it(delivered: Delivered, ledger: Ledger) -> Delivered:
    """rx may take a burst of failed packets for an analog one. Its picture is then the result, however poor."""
    decoded = ledger.first and ledger.first[2].decoded
    return replace(delivered, decoded=decoded) if decoded and decoded.image is not None else delivered
