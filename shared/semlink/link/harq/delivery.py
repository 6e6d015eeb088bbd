"""Getting packets across: windows of bounded size, and selective retransmission."""

from abc import ABC, abstractmethod

from semlink.errors import InvalidInputError
from semlink.link.frames import Arrival, HeardPacket
from semlink.link.framing.packets import Packet
from semlink.link.ledger import Ledger, Outgoing, Overhead
from semlink.radio.config import RadioConfig
from semlink.session.transmitter import Sender

WINDOW_SLOTS = 1 << 18
"""About how much of one transmission is sent before tx waits for rx."""
ROUND_SLOTS = 1 << 21
MAX_SLOTS = 150_000_000
"""Of one transmission, before any retry: the largest payload at the adaptive link's lowest rate, and a little more."""


class Delivery(ABC):
    """The packets of one transmission, and what rx has heard of them. A subclass codes them into bursts."""

    def __init__(self, ledger: Ledger, packets: list[Packet], link: RadioConfig) -> None:
        self.ledger, self.packets, self.link = ledger, packets, link
        self.heard: dict[int, HeardPacket] = {}
        self._windows_sent = 0
        self._window = range(0)
        self._attempt = 0

    @property
    @abstractmethod
    def windows(self) -> list[tuple[range, int]]:
        """The indices of the packets that go out together, and their slots when sent once."""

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

    def longest(self) -> int:
        return max(range(len(self.packets)), key=lambda index: len(self.packets[index].bits))

    def open(self) -> None:
        """Charge the source. Raises if sending it is too much work."""
        if (slots := self.num_slots()) > MAX_SLOTS:
            raise InvalidInputError(
                f"this would take {slots:,} channel uses, and the limit is {MAX_SLOTS:,}; "
                "send less, or choose a higher rate with code and modulation"
            )
        side_bits = sum(packet.side_bits for packet in self.packets)
        source_bits = sum(len(packet.bits) for packet in self.packets) - side_bits
        self.ledger.charge_source(source_bits, side_bits + self.overhead_bits())

    def next_round(self, give_up: bool) -> list[Outgoing]:
        """The window's failed packets again or, when they are through, the next window. Empty at the end."""
        retries = self.link.max_retransmissions or 0
        failed = [i for i in self._window if i not in self.heard or not self.heard[i].intact]
        if failed and self._attempt < retries:
            self._attempt += 1
            if bursts := self.retry_bursts(failed, self._attempt, self._spare_slots()):
                return bursts
        unheard = not any(index in self.heard for index in self._window)
        dead = self._window and (unheard or (retries and len(failed) == len(self._window)))
        if (give_up and dead) or self._windows_sent == len(self.windows):
            return []
        self._window, self._attempt = self.windows[self._windows_sent][0], 0
        self._windows_sent += 1
        return self.first_bursts(self._windows_sent - 1)

    def note(self, sent: Outgoing, arrival: Arrival) -> None:
        """Take rx's answer to a burst. With retries, it costs a bit of feedback for each packet."""
        if self.link.max_retransmissions:
            self.ledger.charge_overhead(Overhead(feedback_bits=sent.num_packets))
        for packet in arrival.packets:
            if packet.intact or packet.index not in self.heard:
                self.heard[packet.index] = packet

    def _spare_slots(self) -> float:
        unsent = sum(slots for _, slots in self.windows[self._windows_sent :])
        return (self.link.max_channel_uses or float("inf")) - self.ledger.cost.channel_uses - unsent


def deliver(sender: Sender, deliveries: list[Delivery], give_up: bool) -> None:
    """Send every delivery's packets. With `give_up`, one stops after a window in which nothing got through."""
    for delivery in deliveries:
        if sender.setup.record:
            sender.check_recordable(delivery.num_slots())
        delivery.open()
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
        for (delivery, burst), arrival in zip(batch, arrivals, strict=True):
            delivery.note(burst, arrival)
        waiting = active + waiting
