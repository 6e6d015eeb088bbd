"""tx: a batch of transmissions from source to score. /transmit, trials and the Python API all run through here."""

import uuid
from collections.abc import Callable, Sequence
from typing import Any

from semlink.core.arrays import groups
from semlink.core.cancellation import stop_if_abandoned
from semlink.core.decoded import Decoded
from semlink.core.reply import Reply
from semlink.errors import InvalidInputError
from semlink.link.counted_pilots import least_uses
from semlink.link.csi.timetable import Demand
from semlink.models.cores import taking_a_core
from semlink.session.delivered import Delivered
from semlink.session.ends import End, open_end
from semlink.session.route import LocalRoute, Route
from semlink.session.router import resolve
from semlink.session.scoring import score
from semlink.session.sender import Sender
from semlink.session.setup import Setup
from semlink.session.shared_work import SharedWork
from semlink.session.transmitter import Transmitter
from semlink.sources.source import Source


@taking_a_core()
def run(
    sender: Sender,
    sources: list[Source],
    brief: bool = False,
    sounded: Callable[[], None] | None = None,
    reply_id: str = "",
) -> list[Reply]:
    """Send each source as the sender's item of the same position. They must share one `End.batch_key`.

    `brief` is for sweeps: the replies have no PNG and no lists over features, and a source that does not fit
    `budget_bits` is a lost frame, not an error. A caller that began the sounding on another thread passes
    `sounded`, which waits for it.
    """
    end = open_end(sender.link, "tx")
    with sender.timed("source"), end.running("check_source"):
        for source in sources:
            stop_if_abandoned()
            end.prepare(source)
    (sounded or sender.sound)()
    end = end.sized_for(sources[0])
    sender.link = end.link
    deliveries = _deliver(end, sender, sources)
    if not brief and deliveries[0].refused:
        raise InvalidInputError(deliveries[0].reason)
    reply_id = reply_id or uuid.uuid4().hex
    with sender.timed("scoring"):
        replies = [
            score(reply_id, sender.setup, end, source, delivered, ledger, brief)
            for source, delivered, ledger in zip(sources, deliveries, sender.ledgers, strict=True)
        ]
    timing = {stage: round(total / len(sources), 3) for stage, total in sender.timing_ms.items()}
    for reply in replies:
        reply.timing_ms = timing
    return replies


def _deliver(end: End, sender: Sender, sources: list[Source]) -> list[Delivered]:
    """Where pilots count, what they leave of a cap may differ from item to item. Each such cap has its own link."""
    demands, delivered = [end.demand(source) for source in sources], dict[int, Delivered]()
    for cap, positions in groups(sender.settle(demands)).items():
        if cap == 0:
            delivered |= {position: _without_room(end, demands[position]) for position in positions}
            continue
        own = (
            end
            if cap == end.link.max_channel_uses
            else open_end(end.link.model_copy(update={"max_channel_uses": cap}), "tx")
        )
        sender.link, chosen = (
            own.link,
            [(sources[position], sender.ledgers[position]) for position in positions],
        )
        delivered.update(zip(positions, Transmitter(own, sender).send(chosen), strict=True))
    return [delivered[position] for position in range(len(sources))]


def _without_room(end: End, demand: Demand) -> Delivered:
    reason = (
        f"count_pilots leaves no room for data: the pilots and one slot take at least {least_uses(demand):,} "
        f"channel uses, and this source may take {end.link.max_channel_uses or 0:,}"
    )
    return Delivered(Decoded(), end.context(), reason=reason, refused=True)


def transmit_batch(
    setup: Setup,
    sources: list[Source],
    items: Sequence[int],
    route: Route | None = None,
    brief: bool = True,
    shared: SharedWork | None = None,
) -> list[Reply]:
    """Send `sources[i]` as item `items[i]`. Its result depends on the seed and the item, not on the batch."""
    replies: dict[int, Reply] = {}
    for positions in groups(map(open_end(setup.link, "tx").batch_key, sources)).values():
        sender = Sender(setup, route or LocalRoute(), [items[position] for position in positions], shared)
        replies.update(
            zip(positions, run(sender, [sources[position] for position in positions], brief), strict=True)
        )
    return [replies[position] for position in range(len(sources))]


def transmit(source: Source, **fields: Any) -> Reply:
    """/transmit without the services, for a source that has been read."""
    setup = resolve(fields, *source.parts)
    return transmit_batch(setup, [source], [0], brief=False)[0]
