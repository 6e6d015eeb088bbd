"""The link's part in a transmission: a driver calls a scheme's `encode` and `decode`, and does the rest."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from PIL import Image

from semlink.core.decoded import Decoded
from semlink.errors import InvalidInputError
from semlink.link.frames import Arrival, Burst, HeardPacket
from semlink.link.framing.slots import Observation
from semlink.link.ledger import Ledger
from semlink.schemes.base.context import Context, seeded_streams
from semlink.session.decoded import checked_decoded
from semlink.session.ends import End
from semlink.session.transmitter import Sender
from semlink.sources.source import Source


@dataclass(frozen=True)
class Delivered:
    """One transmission, ready to be scored."""

    decoded: Decoded
    context: Context
    modulation: str | None = None
    code: str | None = None
    notes: Any = None
    reason: str | None = None
    """What tx knows of why something may be missing."""
    refused: bool = False
    """The source does not fit `budget_bits`, on any channel."""


class Driver(ABC):
    def __init__(self, end: End) -> None:
        self.end = end

    @abstractmethod
    def send(self, sender: Sender, sources: list[Source]) -> list[Delivered]:
        """At tx: send a batch over a link that has been sounded."""

    @abstractmethod
    def read(self, observation: Observation, burst: Burst) -> Arrival:
        """At rx: read one burst."""

    def assemble(self, packets: list[HeardPacket]) -> Decoded:
        """At rx: put a transmission's packets together."""
        raise InvalidInputError(f"scheme={self.end.link.scheme} sends no packets")

    def sending_context(self, sender: Sender, ledger: Ledger) -> Context:
        return self.end.context(csi=ledger.state, stream=seeded_streams(sender.setup.seed, ledger.item))

    def completed(self, decoded: Decoded) -> Decoded:
        """At rx: what `decode` returned, checked, and with its picture's class if the link has a task."""
        decoded, task = checked_decoded(decoded, self.end.link), self.end.task
        if (image := decoded.image) is None or task is None or decoded.top is not None:
            return decoded
        return decoded.model_copy(update={"top": task.classify(task.encode(Source(Image.fromarray(image))))})
