"""The unit of work: a run of items, sent through every point that is still going."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from PIL import Image

from semlink.core.arrays import Bits
from semlink.core.randomness import PAYLOAD, generator
from semlink.core.reply import Reply
from semlink.metrics import measuring
from semlink.plugins.fingerprints import require_same
from semlink.session.setup import Setup
from semlink.session.transmission import transmit_batch
from semlink.sources.image import backbone, images
from semlink.sources.image.datasets import Entry
from semlink.sources.image.tasks import load_task
from semlink.sources.source import Source
from semlink.trials.measures import Batch, measure_batch
from semlink.trials.plan import Point, TrialPlan, naming
from semlink.trials.risks import risks_of

KEPT_WHOLE = 64
KEPT_PIXELS = (2 * images.MAX_SIDE) ** 2
Transmit = Callable[[Setup, list[Source], list[int]], list[Reply]]


@dataclass(frozen=True)
class Block:
    items: range
    entries: list[Entry]
    """One for each item, or none."""
    points: dict[int, Point]
    """By their index in the plan."""

    @classmethod
    def of(cls, plan: TrialPlan, items: range, indices: list[int]) -> "Block":
        entries = [plan.entries[item % len(plan.entries)] for item in items] if plan.entries else []
        return cls(items, entries, {index: plan.points[index] for index in indices})


@dataclass(frozen=True)
class BlockResult:
    items: range
    batches: dict[int, Batch]
    unreadable: list[str]
    oversized: dict[int, list[str]]
    """For each point, the images of which nothing was sent, as they did not fit its budget."""


@dataclass
class Encodings:
    """Keeps what was computed from each image, for the trials that send an image more than once.

    Every image's features are kept (4 kB), and for the first few its renderings and coded packets too.
    """

    features: dict[tuple[Entry, int | None], dict[Any, Any]] = field(default_factory=dict)
    whole: dict[tuple[Entry, int | None, bool], Source] = field(default_factory=dict)

    def source(self, entry: Entry, max_side: int | None, pictures: bool) -> Source | None:
        if (key := (entry, max_side, pictures)) in self.whole:
            return self.whole[key]
        if (image := entry.read(max_side)) is None:
            return None
        if image.width > images.TILE and not pictures:  # the encoder needs no more, and a block holds many
            image = Image.fromarray(images.render(image))
        backbone.features.keep_in(image, self.features.setdefault((entry, max_side), {}))
        if len(self.whole) < KEPT_WHOLE and image.width * image.height <= KEPT_PIXELS:
            return self.whole.setdefault(key, Source(image))
        return Source(image)


def random_payload(seed: int, item: int, num_bits: int) -> Bits:
    return generator(seed, PAYLOAD, item).integers(0, 2, num_bits, "u1")


def run_block(
    block: Block, transmit: Transmit = transmit_batch, kept: Encodings | None = None
) -> BlockResult:
    """An image that cannot be read is left out, and named."""
    encodings, points = kept or Encodings(), block.points.values()
    whole = not all(_needs_only_a_tile(point) for point in points if point.has_image)
    sides = {point.setup.link.max_side for point in points if point.has_image}
    pictures = {
        (entry, side): encodings.source(entry, side, whole or side is not None)
        for entry in dict.fromkeys(block.entries)
        for side in sides
    }
    entries = dict(zip(block.items, block.entries, strict=False))

    def make_sources(point: Point) -> dict[int, Source]:
        made = (
            (item, pictures[entries[item], point.setup.link.max_side] if point.has_image else Source())
            for item in block.items
        )
        return {item: _with_payload(picture, point, item) for item, picture in made if picture}

    def send(point: Point, sources: dict[int, Source]) -> tuple[Batch, list[str]]:
        require_same(point.metric_hashes, measuring.fingerprints(point.setup.metrics), "the worker")
        with naming(point.title):
            replies = transmit(point.setup, list(sources.values()), list(sources))
            sent = dict(zip(sources, replies, strict=True)) if point.has_image else {}
            for item, reply in sent.items():
                if reply.prediction and point.classes:
                    reply.prediction.true_label = point.classes[entries[item].folder]
            metrics = measuring.instances(point.setup.metrics)
            batch = measure_batch(sources, replies, metrics, risks_of(point.setup, replies))
        return batch, [entries[item].name for item, reply in sent.items() if _nothing_sent(reply)]

    unreadable = [entry.name for (entry, _), source in pictures.items() if source is None]
    result = BlockResult(block.items, {}, unreadable, {})
    for kind in dict.fromkeys(map(_source_kind, points)):
        alike = {i: point for i, point in block.points.items() if _source_kind(point) == kind}
        distinct = {point.setup: point for point in alike.values()}  # a flat reference curve is sent once
        if sources := make_sources(next(iter(alike.values()))):
            sent = {setup: send(point, sources) for setup, point in distinct.items()}
            for index, point in alike.items():
                result.batches[index], result.oversized[index] = sent[point.setup]
    return result


def _needs_only_a_tile(point: Point) -> bool:
    """Whether the picture goes only into the built-in encoder. A user's own may take another size."""
    task = point.setup.link.task
    return "image" not in point.returns and task is not None and load_task(task).manifest.encoder != "own"


def _nothing_sent(reply: Reply) -> bool:
    return reply.failed and not (reply.cost and reply.cost.channel_uses)


def _source_kind(point: Point) -> tuple[bool, int | None, int | None]:
    """Points that agree on this send the same sources."""
    return point.has_image, point.setup.link.max_side, point.payload_bits


def _with_payload(picture: Source, point: Point, item: int) -> Source:
    if point.payload_bits is None:
        return picture
    return Source(picture.image, random_payload(point.setup.seed, item, point.payload_bits))
