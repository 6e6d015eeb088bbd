"""The unit of work: a run of items, sent through every point that is still going."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from semlink.core.arrays import Bits, groups
from semlink.core.randomness import PAYLOAD, generator
from semlink.core.reply import Reply
from semlink.plugins.fingerprints import require_same
from semlink.session import measuring
from semlink.session.ends import End, open_end
from semlink.session.setup import Setup
from semlink.session.shared_work import SharedWork, sharing_key
from semlink.session.transmission import transmit_batch
from semlink.sources.datasets import Entry
from semlink.sources.kind import SourceKind
from semlink.sources.source import Source
from semlink.trials.measures import Batch, measure_batch
from semlink.trials.plan import BLOCK_ITEMS, Point, TrialPlan, naming
from semlink.trials.risks import risks_of

KEPT_SOURCES, KEPT_VALUES = 64, 10_000_000
KEPT_BYTES = 512 << 20
"""Of the kept sources that are arrays, such as long clips."""
HELD_VALUES = BLOCK_ITEMS * 3 * 224 * 224
"""A block sends its sources once they hold more values than a full block of the encoder's tiles."""
Transmit = Callable[[Setup, list[Source], list[int], SharedWork], list[Reply]]


@dataclass(frozen=True)
class Block:
    items: range
    entries: list[Entry]
    """One for each item, or none."""
    points: dict[int, Point]
    """By their index in the plan."""
    span_items: int

    @classmethod
    def of(cls, plan: TrialPlan, items: range, indices: list[int]) -> "Block":
        entries = [plan.entries[item % len(plan.entries)] for item in items] if plan.entries else []
        return cls(items, entries, {index: plan.points[index] for index in indices}, plan.span_items)


class KeptFiles(NamedTuple):
    """One transmission's source as it was scored, and what stood for it at rx."""

    sent: bytes
    received: bytes


@dataclass(frozen=True)
class BlockResult:
    items: range
    batches: dict[int, list[Batch]]
    """For each point, in the order of their items."""
    unreadable: list[str]
    oversized: dict[int, list[str]]
    """For each point, the sources of which nothing was sent, as they did not fit its budget."""
    files: dict[int, list[KeptFiles]] = field(default_factory=dict)
    """For each point that keeps them, in the order of their items."""

    def merge(self, other: "BlockResult") -> None:
        """Take in other points of the same items, without their files."""
        self.batches.update(other.batches)
        self.unreadable.extend(other.unreadable)
        self.oversized.update(other.oversized)


class _Sent(NamedTuple):
    batch: Batch
    oversized: list[str]
    files: list[KeptFiles]


@dataclass
class Encodings:
    """Keeps what was computed from each source, for the trials that send one more than once.

    Each has a memo for its kind, and the first few are kept whole, with their renderings and coded packets.
    """

    memos: dict[Entry, dict[Any, Any]] = field(default_factory=dict)
    whole: dict[tuple[Entry, Hashable], tuple[Source, int]] = field(default_factory=dict)
    whole_bytes: int = 0

    def source(self, entry: Entry, end: End) -> tuple[Source, int] | None:
        """The source and the number of its values, or None if it cannot be read."""
        if (key := (entry, end.kind.reading())) in self.whole:
            return self.whole[key]
        if (content := entry.load(end.kind, self.memos.setdefault(entry, {}))) is None:
            return None
        read = Source(**{entry.kind: content}), end.size_of(content).num_values
        if len(self.whole) < KEPT_SOURCES and read[1] <= KEPT_VALUES and self.whole_bytes < KEPT_BYTES:
            self.whole_bytes += getattr(content, "nbytes", 0)
            return self.whole.setdefault(key, read)
        return read


def random_payload(seed: int, item: int, num_bits: int) -> Bits:
    return generator(seed, PAYLOAD, item).integers(0, 2, num_bits, "u1")


def transmit_here(setup: Setup, sources: list[Source], items: list[int], shared: SharedWork) -> list[Reply]:
    return transmit_batch(setup, sources, items, shared=shared)


def run_block(block: Block, transmit: Transmit = transmit_here, kept: Encodings | None = None) -> BlockResult:
    """A source that cannot be read is left out, and named."""
    result, encodings = BlockResult(block.items, {}, [], {}), kept or Encodings()
    indices = list(block.points)
    for positions in groups(map(_reading, block.points.values())).values():
        alike = {indices[position]: block.points[indices[position]] for position in positions}
        first = next(iter(alike.values()))
        for read in _read(first, block, encodings, result.unreadable):
            sent: dict[tuple[Setup, int | None], _Sent] = {}
            originals: dict[int, tuple[Any, bytes]] = {}
            by_length = {
                length: _with_payloads(read, first.setup.seed, length)
                for length in {point.payload_bits for point in alike.values()}
            }
            for index, point, shared in _with_shared_work(alike):
                if (key := (point.setup, point.payload_bits)) not in sent:  # as on a flat reference curve
                    sent[key] = _send(
                        point, by_length[point.payload_bits], block, transmit, shared, originals
                    )
                result.batches.setdefault(index, []).append(sent[key].batch)
                result.oversized.setdefault(index, []).extend(sent[key].oversized)
                result.files.setdefault(index, []).extend(sent[key].files)
    return result


def _with_shared_work(points: dict[int, Point]) -> Iterator[tuple[int, Point, SharedWork]]:
    """Points that share work come one after another, so that little is kept at a time."""
    indices = list(points)
    for positions in groups(sharing_key(point.setup) for point in points.values()).values():
        shared = SharedWork()
        yield from ((indices[position], points[indices[position]], shared) for position in positions)


def _reading(point: Point) -> Hashable:
    """Points that agree on this send the same sources."""
    return point.uses_dataset, point.uses_dataset and open_end(point.setup.link, "tx").kind.reading()


def _read(point: Point, block: Block, kept: Encodings, unreadable: list[str]) -> Iterator[dict[int, Source]]:
    """The block's sources by item: at once, or in whole spans if they are larger than the data set's first."""
    if not point.uses_dataset:
        yield dict.fromkeys(block.items, Source())
        return
    end, sources = open_end(point.setup.link, "tx"), dict[int, Source]()
    held: dict[Entry, tuple[Source, int] | None] = {}
    num_values = 0
    for item, entry in zip(block.items, block.entries, strict=True):
        if entry not in held:
            held[entry] = kept.source(entry, end)
        if (read := held[entry]) is None:
            unreadable.append(entry.name)
        else:
            sources[item], num_values = read[0], num_values + read[1]
        if num_values > HELD_VALUES and (item + 1) % block.span_items == 0:
            yield sources
            sources, held, num_values = {}, {}, 0
    if sources:
        yield sources


def _with_payloads(sources: dict[int, Source], seed: int, num_bits: int | None) -> dict[int, Source]:
    if num_bits is None:
        return sources
    return {
        item: Source(**source.parts, payload=random_payload(seed, item, num_bits))
        for item, source in sources.items()
    }


def _send(
    point: Point,
    sources: dict[int, Source],
    block: Block,
    transmit: Transmit,
    shared: SharedWork,
    originals: dict[int, tuple[Any, bytes]],
) -> _Sent:
    entries = dict(zip(block.items, block.entries, strict=False))
    require_same(point.metric_hashes, measuring.fingerprints(point.setup.metrics), "the worker")
    with naming(point.title):
        replies = transmit(point.setup, list(sources.values()), list(sources), shared)
        sent = dict(zip(sources, replies, strict=True)) if point.uses_dataset else {}
        for item, reply in sent.items() if point.classes else ():
            if reply.prediction:
                reply.prediction.true_label = point.classes[entries[item].folder]
        metrics, kind = measuring.instances(point.setup.metrics), open_end(point.setup.link, "tx").kind
        batch = measure_batch(
            sources, replies, metrics, partial(risks_of, point.setup), kind, block.span_items
        )
        files = list(_files(sent, kind, originals)) if point.keeps_files else []
    return _Sent(batch, [entries[item].name for item, reply in sent.items() if _nothing_sent(reply)], files)


def _files(
    replies: dict[int, Reply], kind: SourceKind, originals: dict[int, tuple[Any, bytes]]
) -> Iterator[KeptFiles]:
    """`originals` has each item's source and its file, so that the points that score the same one share it."""
    for item, reply in replies.items():
        sent, received = getattr(reply, kind.name).compared
        if item not in originals or not np.array_equal(originals[item][0], sent):
            originals[item] = sent, kind.kept_file(sent, sent)
        yield KeptFiles(originals[item][1], kind.kept_file(sent, received))


def _nothing_sent(reply: Reply) -> bool:
    return reply.failed and not (reply.cost and reply.cost.channel_uses)
