"""The base of a scheme that sends each transmission as one burst, and chooses its own symbols."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from semlink.core.config import Config
from semlink.core.decoded import Decoded
from semlink.errors import InvalidInputError, listed
from semlink.link.framing.slots import Observation
from semlink.link.segments import MAX_BURST_USES, Segment
from semlink.schemes.base.context import Context
from semlink.schemes.base.scheme import Scheme
from semlink.sources.source import Source


@dataclass(frozen=True)
class Encoded:
    """What a SymbolScheme makes of one source."""

    segments: Sequence[Segment] = ()
    """Sent end to end, on the best subcarriers first. With none, nothing is sent, and `reason` says why."""
    source_bits: int = 0
    """How many bits of the source the segments stand for."""
    code: str | None = None
    """The name of its own protection, for the reply."""
    side_bits: int = 0
    """How many bits, besides those of a `Header`, only describe the others."""
    reason: str | None = None
    notes: Any = None
    """Handed to its `reply_parts`. They stay at tx."""
    ordered_uses: int | None = None
    """The slots to lay out best first, for a scheme whose length depends on the source: the most it sends.
    With several streams, the plan otherwise tells rx the length, which breaks rule 1."""
    genie_plan: Config | None = None
    """A Plan that depends on the source, and so reaches rx for free. Its Config must list an idealisation."""
    coded_bits: int = 0
    """How many bits it has itself modulated onto `Analog` symbols. The link counts those of other segments."""
    modulation: str | None = None
    """The name of their modulation, for the reply, if they are most of the burst."""


def check_one_burst(uses: float, context: Context) -> None:
    """Refuse more than a burst holds, and name the fields that lower it."""
    if uses > MAX_BURST_USES:
        budgets = [
            *sorted(context.kind.budgets if context.kind else ()),
            "bandwidth_ratio",
            "max_channel_uses",
        ]
        raise InvalidInputError(
            f"scheme={context.link.scheme} sends one burst, of at most {MAX_BURST_USES:,} channel uses; "
            f"lower {listed(budgets + ['max_side'] * bool(context.link.max_side), 'or')}"
        )


class SymbolScheme(Scheme):
    """`plan` from the CSI, `encode` at tx, and `decode` at rx."""

    Plan: ClassVar[type[Config]] = Config
    """What tx chooses from the CSI alone. It reaches rx as link configuration, in `context.plan`."""

    @property
    def burst_scheme(self) -> "SymbolScheme":
        return self

    def plan(self, context: Context) -> Config:
        """It never sees the source, so it can tell rx nothing of it."""
        return self.Plan()

    @abstractmethod
    def encode(self, source: Source, context: Context) -> Encoded:
        """At most `context.channel_uses` slots."""

    @abstractmethod
    def decode(self, observation: Observation, context: Context) -> Decoded:
        """`observation` has the equalised slots in the order sent, and may go on with empty ones."""

    def plan_batch(self, contexts: list[Context]) -> list[Config]:
        """Override it where a batch is faster. A result must not depend on the others."""
        return list(map(self.plan, contexts))

    def encode_batch(self, sources: list[Source], contexts: list[Context]) -> list[Encoded]:
        """As `plan_batch`."""
        return list(map(self.encode, sources, contexts))

    def decode_batch(self, observations: list[Observation], contexts: list[Context]) -> Iterable[Decoded]:
        """As `plan_batch`."""
        return map(self.decode, observations, contexts)
