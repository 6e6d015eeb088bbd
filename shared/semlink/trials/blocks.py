"""The unit of work: a run of items, sent through every point that is still going."""

from collections.abc import Callable
from dataclasses import dataclass, field

from PIL import Image

from semlink.arrays import Array, Bits
from semlink.link.sender import Setup
from semlink.media import images
from semlink.media.datasets import Entry
from semlink.media.source import Source
from semlink.models.backbone import Precision
from semlink.pipeline.transmitter import transmit_batch
from semlink.randomness import generator
from semlink.trials.measures import measure
from semlink.trials.plan import Plan, Point, naming
from semlink.wire.reply import Reply

PAYLOAD = 16
"""The random stream of the payloads."""
KEPT_WHOLE = 64
Transmit = Callable[[Setup, list[Source], list[int]], list[Reply]]


@dataclass(frozen=True)
class Block:
    items: range
    entries: list[Entry]
    """One for each item, or none."""
    points: dict[int, Point]
    """By their index in the plan."""

    @classmethod
    def of(cls, plan: Plan, items: range, indices: list[int]) -> "Block":
        entries = [plan.entries[item % len(plan.entries)] for item in items] if plan.entries else []
        return cls(items, entries, {index: plan.points[index] for index in indices})


@dataclass(frozen=True)
class Batch:
    """One point's share of a block."""

    items: list[int]
    measures: Array
    """float64 [items, metrics, 2]"""
    idealised: list[str]


@dataclass(frozen=True)
class Outcome:
    items: range
    batches: dict[int, Batch]
    unreadable: list[str]


@dataclass
class Encodings:
    """Keeps what was computed from each image, for the trials that send an image more than once.

    Every image's features are kept (4 kB), and for the first few its renderings and coded packets too.
    """

    features: dict[tuple[Entry, Precision], tuple[Array, Array]] = field(default_factory=dict)
    whole: dict[tuple[Entry, bool], Source] = field(default_factory=dict)

    def source(self, entry: Entry, pictures: bool) -> Source | None:
        if (entry, pictures) in self.whole:
            return self.whole[entry, pictures]
        if (square := entry.read()) is None:
            return None
        if square.width > images.TILE and not pictures:  # the encoder needs no more, and a block holds many
            square = Image.fromarray(images.render(square))
        source = _Encoded(square, known=self.features, entry=entry)
        if len(self.whole) < KEPT_WHOLE and square.width <= 2 * images.MAX_SIDE:
            self.whole[entry, pictures] = source
        return source


@dataclass(frozen=True, kw_only=True)
class _Encoded(Source):
    known: dict[tuple[Entry, Precision], tuple[Array, Array]]
    entry: Entry

    def features(self, precision: Precision) -> tuple[Array, Array]:
        key = self.entry, precision
        return self.known.get(key) or self.known.setdefault(key, super().features(precision))


@dataclass(frozen=True, kw_only=True)
class _WithPayload(Source):
    """Shares with `picture` whatever the payload does not change."""

    picture: Source

    def pixels(self, side: int = images.TILE) -> Array:
        return self.picture.pixels(side)

    def features(self, precision: Precision) -> tuple[Array, Array]:
        return self.picture.features(precision)


def random_payload(seed: int, item: int, num_bits: int) -> Bits:
    return generator(seed, PAYLOAD, item).integers(0, 2, num_bits, "u1")


def run_block(block: Block, transmit: Transmit = transmit_batch, kept: Encodings | None = None) -> Outcome:
    """An image that cannot be read is left out, and named."""
    encodings, points = kept or Encodings(), block.points.values()
    whole = any("image" in point.returns for point in points)
    needed = dict.fromkeys(block.entries if any(point.has_image for point in points) else [])
    pictures = {entry: encodings.source(entry, whole) for entry in needed}
    entries = dict(zip(block.items, block.entries, strict=False))

    def make_sources(point: Point) -> dict[int, Source]:
        made = ((item, pictures[entries[item]] if point.has_image else Source()) for item in block.items)
        return {item: _with_payload(picture, point, item) for item, picture in made if picture}

    def send(point: Point, sources: dict[int, Source]) -> Batch:
        with naming(point.title):
            replies = transmit(point.setup, list(sources.values()), list(sources))
        classes = [point.classes[entries[item].folder] if point.classes else None for item in sources]
        return Batch(list(sources), measure(replies, classes), replies[0].idealised)

    batches: dict[int, Batch] = {}
    for kind in dict.fromkeys((point.has_image, point.payload_bits) for point in points):
        alike = {
            i: point for i, point in block.points.items() if (point.has_image, point.payload_bits) == kind
        }
        distinct = {point.setup: point for point in alike.values()}  # a flat reference curve is sent once
        if sources := make_sources(next(iter(alike.values()))):
            sent = {setup: send(point, sources) for setup, point in distinct.items()}
            batches |= {index: sent[point.setup] for index, point in alike.items()}
    return Outcome(block.items, batches, [entry.name for entry, source in pictures.items() if source is None])


def _with_payload(picture: Source, point: Point, item: int) -> Source:
    if point.payload_bits is None:
        return picture
    return _WithPayload(
        picture.image, random_payload(point.setup.seed, item, point.payload_bits), picture=picture
    )
