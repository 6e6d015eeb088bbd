"""A batch of transmissions from source to score. /transmit, trials and sweeps all run through here."""

import uuid
from collections.abc import Callable, Sequence
from typing import Any

from semlink.channel import emulator
from semlink.link.sender import Route, Sender, Setup
from semlink.media.source import Source
from semlink.options import Options
from semlink.pipeline import receiver
from semlink.pipeline.router import resolve
from semlink.pipeline.scoring import score
from semlink.schemes import scheme_for
from semlink.wire.frames import Assembled, Assembly, Propagation, Reception
from semlink.wire.reply import Reply


class LocalRoute:
    """The channel and rx in this process. They see the same frames as over HTTP, and give the same answers."""

    def propagate(self, request: Propagation) -> Reception:
        return emulator.propagate(request, receiver.receive)

    def assemble(self, assembly: Assembly) -> Assembled:
        return receiver.assemble(assembly)


def run(
    sender: Sender, sources: list[Source], brief: bool = False, sounded: Callable[[], None] | None = None
) -> list[Reply]:
    """Send each source as the sender's item of the same position.

    A caller that began the sounding on another thread passes `sounded`, which waits for it.
    """
    scheme = scheme_for(sender.link)
    with sender.timed("source"):
        for source in sources:
            scheme.prepare(source)
    (sounded or sender.sound)()
    outcomes = scheme.transmit(sender, sources)
    with sender.timed("scoring"):
        replies = [
            score(sender.frame_id, sender.setup, scheme, source, outcome, ledger, brief)
            for source, outcome, ledger in zip(sources, outcomes, sender.ledgers, strict=True)
        ]
    timing = {stage: round(total / len(sources), 3) for stage, total in sender.timing_ms.items()}
    for reply in replies:
        reply.timing_ms = timing
    return replies


def transmit_batch(
    setup: Setup, sources: list[Source], items: Sequence[int], route: Route | None = None, brief: bool = True
) -> list[Reply]:
    """Send `sources[i]` as item `items[i]`. Its result depends on the seed and the item, not on the batch."""
    return run(Sender(setup, route or LocalRoute(), items, uuid.uuid4().hex), sources, brief)


def transmit(source: Source, **fields: Any) -> Reply:
    """/transmit without the services."""
    setup = resolve(Options(**fields), source.image is not None, source.payload is not None)
    return transmit_batch(setup, [source], [0], brief=False)[0]
