"""What a scheme is, and the kind that sends each transmission as one burst."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from semlink.arrays import Array, Bits
from semlink.errors import ConflictError, InvalidInputError
from semlink.link.sender import Outgoing, Sender
from semlink.link.slots import Observation
from semlink.media.source import Source
from semlink.models.tasks import Task, load_task
from semlink.options import LinkConfig
from semlink.wire.frames import Arrival, BitString, Decoded, HeardPacket, Plan


@dataclass(frozen=True)
class Outcome:
    """One transmission, ready to be scored."""

    decoded: Decoded
    modulation: str | None = None
    code: str | None = None
    importance: Array | None = None
    allocation: Array | None = None


class Scheme(ABC):
    """One profile of one scheme. tx and rx each build their own from the link configuration."""

    defaults: ClassVar[dict[str, Any]]
    """The scheme-specific fields that it honours, with their defaults. Any other such field gets 422."""
    needs_image: ClassVar[bool] = True
    takes_payload: ClassVar[bool] = False
    needs_payload: ClassVar[bool] = False
    returns: ClassVar[tuple[str, ...]]
    """Which of the reply's prediction, features and image it fills."""
    radio_only: ClassVar[bool] = False
    single_carrier: ClassVar[bool] = False

    def __init__(self, link: LinkConfig) -> None:
        self.link = link

    @classmethod
    def configure(cls, given: dict[str, Any]) -> dict[str, Any]:
        """The link's fields, from those that the user gave. Raises if they cannot be honoured together."""
        return cls.defaults | given

    @classmethod  # noqa: B027
    def warm_up(cls, receiving: bool) -> None:
        """Load any large model that this scheme needs at rx, or at tx."""

    @cached_property
    def task(self) -> Task:
        task = load_task(str(self.link.task))
        if task.hash != self.link.task_hash:
            raise ConflictError(
                f"tx and rx hold different bundles of the task {task.name} ({str(self.link.task_hash)[:12]} "
                f"and {task.hash[:12]}); give both the same SEMLINK_TASKS_DIR"
            )
        return task

    def prepare(self, source: Source) -> None:  # noqa: B027
        """At tx: check the source, and do the work that needs no CSI. Runs while the channel is sounded."""

    def picture_side(self, source: Source) -> int:
        """At tx: the side of the picture that rx should return."""
        return 224

    @abstractmethod
    def transmit(self, sender: Sender, sources: list[Source]) -> list[Outcome]:
        """At tx: send a batch over a link that has been sounded."""

    @abstractmethod
    def receive(self, observation: Observation, plan: Plan) -> Arrival:
        """At rx: read one burst."""

    def assemble(self, packets: list[HeardPacket]) -> Decoded:
        """At rx: put a transmission's packets together."""
        raise InvalidInputError(f"scheme={self.link.scheme} sends no packets")


@dataclass(frozen=True)
class Encoded:
    burst: Outgoing
    source_bits: int
    side_bits: int = 0
    importance: Array | None = None
    allocation: Array | None = None
    code: str | None = None
    """The protection to report, if it is none of the channel codes."""


class BurstScheme(Scheme):
    """A scheme for a task: the image's features, or less, in one burst."""

    def prepare(self, source: Source) -> None:
        self.task.encode(source)

    @abstractmethod
    def encode(self, sources: list[Source], sender: Sender) -> list[Encoded]:
        """One burst for each source, planned from the CSI in its ledger."""

    @abstractmethod
    def decode(self, observation: Observation, plan: Plan) -> tuple[Decoded, Bits | None]:
        """The result, and the hard decisions that match the burst's `raw_bits`."""

    def transmit(self, sender: Sender, sources: list[Source]) -> list[Outcome]:
        with sender.timed("encoding"):
            batch = list(zip(sender.ledgers, self.encode(sources, sender), strict=True))
        arrivals = sender.send([(ledger, encoded.burst) for ledger, encoded in batch], self.single_carrier)
        outcomes = []
        for (ledger, encoded), arrival in zip(batch, arrivals, strict=True):
            ledger.cost.source_bits, ledger.cost.side_bits = encoded.source_bits, encoded.side_bits
            plan, decoded = encoded.burst.plan, arrival.decoded or Decoded()
            outcomes.append(
                Outcome(
                    decoded,
                    plan.modulation,
                    encoded.code or plan.code,
                    encoded.importance,
                    encoded.allocation,
                )
            )
        return outcomes

    def receive(self, observation: Observation, plan: Plan) -> Arrival:
        if observation.silent:
            return Arrival(decoded=Decoded())
        decoded, decisions = self.decode(observation, plan)
        return Arrival(decoded=decoded, hard_bits=None if decisions is None else BitString.of(decisions))

    def classified(self, features: Array) -> Decoded:
        """The result for rebuilt, standardised features."""
        features = features.astype("<f4")
        return Decoded(top=self.task.classify(features), features=features.tobytes())


def first_slots(observation: Observation, count: int) -> Observation:
    if len(observation.symbols) < count:
        raise InvalidInputError("a burst is shorter than its plan")
    return observation[:count]


def paper_uses(link: LinkConfig) -> int:
    """The slots for a scheme that fills what it is given: by default, what the paper's 1,100 bits take."""
    return min(link.max_channel_uses or (1100 if link.medium == "bits" else 184), 1 << 14)
