"""Getting packets across: windows of bounded size, and selective retransmission."""

import math
from abc import ABC, abstractmethod
from collections import deque
from typing import Any

from semlink.core.decoded import Decoded
from semlink.errors import InvalidInputError
from semlink.link.counted_pilots import burst_pilots, leave_lean_frames, uses_within
from semlink.link.csi.state import ChannelState
from semlink.link.framing.packets import Packet
from semlink.link.framing.readout import HeardPacket, Readout
from semlink.link.ledger import Ledger, Outgoing
from semlink.radio.config import RadioConfig

WINDOW_SLOTS = 1 << 18
"""About how much of one transmission is sent before tx waits for rx."""
ROUND_SLOTS = 1 << 21
MAX_SLOTS = 150_000_000
"""Of one transmission, before any retry: the largest payload at the adaptive link's lowest rate, and a little more."""
LEAN_RETRIES = 1
"""Later ones have a preamble and all their pilots, in case the channel has left its sounding behind."""


class Delivery(ABC):
    """The packets of one transmission, and what rx has heard of them. A subclass codes them into bursts."""

    def __init__(self, ledger: Ledger, packets: list[Packet], link: RadioConfig) -> None:
        self.ledger, self.packets, self.link = ledger, packets, link
        self.heard: dict[int, HeardPacket] = {}
        self.scheme_plan: dict[str, Any] = {}
        """The plan of a single burst that might have gone in place of these packets, which rx must not rule out."""
        self.mistaken: Decoded | None = None
        """What rx decoded, if it took these packets for that burst."""
        self.own_crc = False
        """A lone packet ends in its own CRC-32, which may serve the link too. It is set before any refitting."""
        self._windows_sent = 0
        self._window = range(0)
        self._attempt = 0

    @property
    @abstractmethod
    def windows(self) -> list[tuple[range, int]]:
        """The indices of the packets that go out together, and their slots when sent once."""

    @abstractmethod
    def burst_slots(self) -> list[int]:
        """Those of each burst of the first try."""

    @abstractmethod
    def overhead_bits(self) -> int:
        """The headers and CRCs that the link adds to the packets, sent once."""

    @abstractmethod
    def main_format(self) -> tuple[str | None, str | None]:
        """The modulation and code of the longest packet."""

    @abstractmethod
    def first_bursts(self, window: int) -> list[Outgoing]: ...

    @abstractmethod
    def retry_bursts(self, failed: list[int], attempt: int, max_slots: float) -> list[Outgoing]:
        """Another try for these packets, or nothing if that would take more than `max_slots`."""

    def refitted(self, packets: list[Packet]) -> "Delivery":
        """The delivery of other packets over the same channel."""
        return type(self)(self.ledger, packets, self.link)

    def num_slots(self) -> int:
        """Of every packet, sent once."""
        return sum(slots for _, slots in self.windows)

    def num_uses(self) -> int:
        return self.ledger.state.uses_of(self.num_slots())

    def capped_slots(self) -> int:
        """What the link's cap is compared with. Where pilots count, that cap allows for those of one burst alone."""
        slots, ledger = self.num_slots(), self.ledger
        if ledger.max_total_uses is None:
            return slots
        excess = self.num_uses() + self._pilots(self.burst_slots(), ledger.lean_pilots) - ledger.room
        return max(slots, (self.link.max_channel_uses or 0) + int(excess) * ledger.state.num_streams)

    def longest(self) -> int:
        return max(range(len(self.packets)), key=lambda index: len(self.packets[index].bits))

    def open(self) -> None:
        """Charge the source. Raises if sending it is too much work."""
        if self.num_uses() > (most := self.ledger.state.uses_of(MAX_SLOTS)):
            raise InvalidInputError(
                f"this would take {self.num_uses():,} channel uses, and the limit is {most:,}; "
                "send less, or choose a higher rate with code and modulation"
            )
        side_bits = sum(packet.side_bits for packet in self.packets)
        source_bits = sum(len(packet.bits) for packet in self.packets) - side_bits
        self.ledger.charge_source(source_bits, side_bits + self.overhead_bits())

    def next_bursts(self, give_up: bool) -> list[Outgoing]:
        """The window's failed packets again or, when they are through, the next window. Empty at the end."""
        retries = self.link.max_retransmissions or 0
        failed = [i for i in self._window if i not in self.heard or not self.heard[i].intact]
        if failed and self._attempt < retries:
            self._attempt += 1
            if bursts := self._retry(failed):
                return bursts
        unheard = not any(index in self.heard for index in self._window)
        dead = self._window and (unheard or (retries and len(failed) == len(self._window)))
        if (give_up and dead) or self._windows_sent == len(self.windows):
            return []
        self._window, self._attempt = self.windows[self._windows_sent][0], 0
        self._windows_sent += 1
        return self.first_bursts(self._windows_sent - 1)

    def note(self, sent: Outgoing, readout: Readout) -> None:
        """Take rx's answer to a burst. With retries, it costs a bit of feedback for each packet."""
        if self.link.max_retransmissions:
            self.ledger.charge_feedback(sent.num_packets)
        if readout.decoded and not readout.decoded.reason:
            self.mistaken = readout.decoded
        for packet in readout.packets:
            if packet.intact or packet.index not in self.heard:
                self.heard[packet.index] = packet

    def _retry(self, failed: list[int]) -> list[Outgoing]:
        """Within what a cap leaves, beside the windows that are yet to go."""
        ledger, link, state = self.ledger, self.link, self.ledger.state
        if not link.count_pilots:
            unsent = sum(slots for _, slots in self.windows[self._windows_sent :])
            spare = (
                (link.max_channel_uses or math.inf) - ledger.cost.channel_uses * state.num_streams - unsent
            )
            return self.retry_bursts(failed, self._attempt, spare)
        later = self.burst_slots()[ledger.first_bursts :]
        room = ledger.room - sum(map(state.uses_of, later)) - self._pilots(later, ledger.lean_pilots)
        if self._attempt > LEAN_RETRIES or not any(index in self.heard for index in failed):
            leave_lean_frames(ledger, link, room)
        lean_pilots = None if ledger.retry_state else ledger.lean_pilots
        spare = room if room == math.inf else uses_within(int(room), link, lean_pilots) * state.num_streams
        bursts = self.retry_bursts(failed, self._attempt, spare)
        slots = [len(burst.symbols) - burst.unused_slots for burst in bursts]
        return bursts if sum(map(state.uses_of, slots)) + self._pilots(slots, lean_pilots) <= room else []

    def _pilots(self, bursts: list[int], lean_pilots: int | None) -> int:
        return sum(burst_pilots(self.ledger.state.uses_of(slots), self.link, lean_pilots) for slots in bursts)


def most_burst_slots(state: ChannelState) -> int:
    """Of a burst that packets share. Streams get more, so that a picture still averages over its whole fade."""
    return WINDOW_SLOTS * min(state.num_streams, 2)


def next_round(waiting: deque[Delivery], give_up: bool) -> list[tuple[Delivery, Outgoing]]:
    """The bursts to send together next. A delivery that has no more leaves `waiting`.

    With `give_up`, one stops after a window in which nothing got through.
    """
    batch: list[tuple[Delivery, Outgoing]] = []
    active, slots = [], 0
    while waiting and slots < ROUND_SLOTS:
        delivery = waiting.popleft()
        bursts = delivery.next_bursts(give_up)
        batch += [(delivery, burst) for burst in bursts]
        slots += sum(len(burst.symbols) for burst in bursts)
        active += [delivery] if bursts else []
    waiting.extendleft(reversed(active))
    return batch
