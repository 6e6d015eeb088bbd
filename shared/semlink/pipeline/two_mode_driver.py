"""Drives a scheme with two modes: hands each transmission to the driver of the mode that it chooses."""

import math
from copy import copy

import numpy as np

from semlink.arrays import groups
from semlink.link.budgets import delivery_for
from semlink.link.ledger import Ledger
from semlink.link.packets import Packet
from semlink.link.sender import Sender
from semlink.link.slots import Observation
from semlink.media.source import Source
from semlink.pipeline.drivers import Delivered, Driver
from semlink.pipeline.ends import End
from semlink.pipeline.packet_driver import PacketDriver
from semlink.pipeline.symbol_driver import SymbolDriver
from semlink.schemes.base.two_modes import TwoModeScheme
from semlink.wire.frames import Arrival, Burst, Decoded, HeardPacket


class TwoModeDriver(Driver):
    def __init__(self, end: End, scheme: TwoModeScheme) -> None:
        super().__init__(end)
        self.scheme = scheme
        self.digital, self.analog = PacketDriver(end, scheme), SymbolDriver(end, scheme.analog)

    def send(self, sender: Sender, sources: list[Source]) -> list[Delivered]:
        delivered: dict[int, Delivered] = {}
        for driver, positions in groups(self._driver(sender, ledger) for ledger in sender.ledgers).items():
            part = copy(sender)
            part.ledgers = [sender.ledgers[position] for position in positions]
            delivered.update(zip(positions, driver.send(part, [sources[i] for i in positions]), strict=True))
        return [delivered[position] for position in range(len(sources))]

    def read(self, observation: Observation, burst: Burst) -> Arrival:
        return (self.analog if burst.plan.scheme else self.digital).read(observation, burst)

    def assemble(self, packets: list[HeardPacket]) -> Decoded:
        return self.digital.assemble(packets)

    def _driver(self, sender: Sender, ledger: Ledger) -> Driver:
        def fits(num_bits: int) -> bool:
            packets = delivery_for(ledger, self.end.link).refitted([Packet(np.zeros(num_bits, np.uint8))])
            return packets.num_slots() <= (self.end.link.max_channel_uses or math.inf)

        with self.end.running("goes_analog"):
            return (
                self.analog
                if self.scheme.goes_analog(self.sending_context(sender, ledger), fits)
                else self.digital
            )
