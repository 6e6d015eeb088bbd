"""A trial made ready to run: every point checked, and the data set in its order."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from semlink.core.reply import ReplyPart
from semlink.errors import InvalidInputError
from semlink.metrics.base import SetMetric
from semlink.radio.config import Coding
from semlink.schemes.base.link_config import Budget
from semlink.schemes.base.scheme import PAYLOAD, SCHEMES
from semlink.schemes.base.symbols import SymbolScheme
from semlink.session import measuring, transmission
from semlink.session.ends import End, open_end
from semlink.session.fields import refused_by_channel
from semlink.session.router import resolve
from semlink.session.setup import Setup
from semlink.sources.datasets import Dataset, Entry
from semlink.sources.inputs import input_kinds, ranked
from semlink.sources.kind import in_words
from semlink.sources.source import Source
from semlink.trials.grid import SINGLE_FIELDS, Place, describe, expand, tidy
from semlink.trials.results import Outline, PointOutline, some_of
from semlink.trials.spec import DEFAULT_TRANSMISSIONS, TrialSpec

BLOCK_ITEMS = 128
REBUILT_SPAN_ITEMS = 4
BLOCK_VALUES = BLOCK_ITEMS * 3 * 32 * 32
"""Of the sources that rx rebuilds. A block should show progress soon."""
LEAST_BLOCKS = 8
"""A trial of such sources has this many if it can, so that a slow codec keeps every worker busy."""
SAMPLED_ITEMS = 4
"""How many of the data set's first sources show how large they are."""
BLOCK_PAYLOAD_BITS = 1 << 19
PAYLOAD_BLOCK_ITEMS = 256
"""Short bursts differ in length, and only those of one length are received together."""
BLOCK_GAINS = 1 << 22
"""Each transmission of a batch has a channel of one gain for each subcarrier and pair of antennas."""
BLOCK_CARRIED_BITS = 1024
"""A source that carries a long payload is large, and takes seconds."""
KEEPING_BLOCK_POINTS, KEEPING_BLOCK_BYTES = 16, 512 << 20
"""A block holds the files that it keeps until it has ended, so it takes only this many points at a time; and fewer
if their sources, uncompressed, would take more than these bytes."""


@dataclass(frozen=True)
class Point:
    title: str
    setup: Setup
    uses_dataset: bool
    payload_bits: int | None
    classes: dict[str, str | None]
    """The true class of each folder; empty unless every folder has one."""
    metric_hashes: dict[str, str]
    keeps_files: bool = False

    @property
    def set_metrics(self) -> list[SetMetric]:
        return [one for one in measuring.instances(self.setup.metrics) if isinstance(one, SetMetric)]


@dataclass(frozen=True)
class TrialPlan:
    spec: TrialSpec
    """With its seed."""
    outline: Outline
    points: list[Point]
    entries: list[Entry]
    """Item i takes entry i, and starts again from the first once all are used."""
    span_items: int
    """A stopping rule is checked, and the intervals' allowances are judged, once for each span of so many items."""
    block_items: int
    """Whole spans. No number depends on how many."""
    memos: dict[Entry, dict[Any, Any]]
    """What planning has computed of the first sources already."""
    source_bytes: int
    """Of the largest of those sources, as an array."""

    @property
    def block_points(self) -> int:
        if not self.spec.keep:
            return len(self.points)
        fitting = KEEPING_BLOCK_BYTES // max(self.block_items * self.source_bytes, 1)
        return min(max(fitting, 1), KEEPING_BLOCK_POINTS)

    def blocks(self, start: int) -> Iterator[range]:
        frames = self.outline.frames
        return (range(i, min(i + self.block_items, frames)) for i in range(start, frames, self.block_items))


def kind_of_dataset(spec: TrialSpec) -> str | None:
    """The kind of source that the trial's first named scheme sends; or else the one whose own budget it gives."""
    places = expand(spec)[1]
    kinds = [_kind_of(place.fields.get("scheme")) for place in places]
    kinds += [kind.name for kind in ranked() for place in places if any(map(place.fields.get, kind.budgets))]
    return next((kind for kind in kinds if kind not in (None, PAYLOAD)), None)


def make_plan(spec: TrialSpec, dataset: Dataset | None) -> TrialPlan:
    """Raises if any point cannot be honoured."""
    seed = secrets.randbits(48) if spec.seed is None else spec.seed
    x, places = expand(spec)
    setups = [_resolve(place, x, seed, dataset) for place in places]
    entries = dataset.shuffled(seed) if dataset else []
    frames = spec.frames or len(entries) or DEFAULT_TRANSMISSIONS
    points, unlabelled = [], dict[str, list[str]]()
    folders, matches = dataset.folders if dataset else [], dict[Any, dict[str, str | None]]()
    for place, setup in zip(places, setups, strict=True):
        end = open_end(setup.link, "tx")
        if end.task not in matches:
            matches[end.task] = end.kind.true_classes(folders)
        classes = matches[end.task]
        if unknown := [folder or "the top folder" for folder, name in classes.items() if name is None]:
            if "task" in place.fields or not end.rebuilds_source or any(classes.values()):
                unlabelled[end.task.name] = unknown  # else nothing suggests that accuracy is wanted
            classes = {}
        length, hashes = place.fields.get("payload_bits"), measuring.fingerprints(setup.metrics)
        keeps = bool(spec.keep and end.rebuilds_source and end.kind.Part.file is not ReplyPart.file)
        points.append(
            Point(_title(place, x), setup, end.kind.name != PAYLOAD, length, classes, hashes, keeps)
        )
    if spec.keep and not any(point.keeps_files for point in points):
        raise InvalidInputError("keep needs a data set, and a scheme whose rx rebuilds its sources as files")
    if dataset and not any(point.uses_dataset for point in points):
        raise InvalidInputError(
            f"no point of this trial takes {in_words(dataset.kind)}, so it takes no data set"
        )
    if spec.stop and spec.stop.metric:
        _require_metric(points, spec.stop.metric)
    memos: dict[Entry, dict[Any, Any]] = {entry: {} for entry in entries[:SAMPLED_ITEMS]}
    samples = _samples(points, memos)
    _rehearse(samples)
    span_items = min(map(_span_items, samples))
    most = (
        span_items
        if spec.stop
        else min(frames // LEAST_BLOCKS, *map(_block_items, samples), *map(_channel_items, samples))
    )
    block_items = max(most // span_items, 1) * span_items

    notes = [
        f"No accuracy for the task {task}, which has no class for {some_of(unknown)}."
        for task, unknown in sorted(unlabelled.items())
    ]
    notes += _dataset_notes(dataset, frames) if dataset else []
    outlines = [
        PointOutline(
            **vars(place),
            scheme=str(setup.link.scheme),
            profile=str(setup.link.profile),
            settings=_settings(setup),
        )
        for place, setup in zip(places, setups, strict=True)
    ]
    numbers: dict[tuple[Setup, int | None], int] = {}
    alike = [numbers.setdefault((point.setup, point.payload_bits), len(numbers)) for point in points]
    outline = Outline(x=x, points=outlines, frames=frames, images=len(entries), notes=notes, setups=alike)
    seeded = spec.model_copy(update={"seed": seed})
    source_bytes = max(map(_source_bytes, samples))
    return TrialPlan(seeded, outline, points, entries, span_items, block_items, memos, source_bytes)


def skipped_note(dataset: Dataset) -> list[str]:
    if not dataset.skipped:
        return []
    note = f"Skipped, as they are no {dataset.kind.plural} to send: {some_of(dataset.skipped)}."
    return [f"{note} The data set was read as {advice}." if (advice := _other_reading(dataset)) else note]


def _other_reading(dataset: Dataset) -> str | None:
    """Advice, if the files of another kind outnumber the sources, as clips do their cover art."""
    for kind in ranked():
        count = sum(name.lower().endswith(kind.suffixes) for name in dataset.skipped)
        if kind is not dataset.kind and kind.baseline and count > len(dataset.entries):
            return (
                f"{dataset.kind.plural}; for its {kind.plural}, name a scheme, such as scheme={kind.baseline}"
            )
    return None


def _dataset_notes(dataset: Dataset, frames: int) -> list[str]:
    notes, count, one, many = (
        skipped_note(dataset),
        len(dataset.entries),
        dataset.kind.name,
        dataset.kind.plural,
    )
    if count == 1:
        notes.append(f"There is one {one}, so the intervals hold for that {one} alone.")
    elif count < frames:
        notes.append(f"The {count:,} {many} are sent repeatedly, so the intervals are taken over {many}.")
    elif frames < count:
        notes.append(f"Only {frames:,} of the {count:,} {many} are used, chosen by the seed.")
    return notes


@contextmanager
def naming(title: str) -> Iterator[None]:
    """Say which point a refusal is about."""
    try:
        yield
    except InvalidInputError as error:
        raise type(error)(f"{title}: {error}" if title else str(error)) from error


def _settings(setup: Setup) -> dict[str, Any]:
    """What a reader of the results would ask first, whether or not it was given."""
    channel, link = setup.channel, setup.link
    values = {name: getattr(channel, name) for name in ("channel", "snr_db", "crossover", "k_factor")}
    if link.is_plain:
        values |= {"waveform": channel.waveform, "fading": channel.fading, "equaliser": link.equaliser}
    values |= {
        name: getattr(link, name) for name in ("csi", *Coding.model_fields, *Budget.model_fields, "task")
    }
    hidden = refused_by_channel(channel) | SINGLE_FIELDS
    return {
        name: tidy(value)
        for name, value in (values | (link.source_fields or {}) | link.scheme_fields).items()
        if name not in hidden and isinstance(value, str | int | float)
    }


def _title(place: Place, x: str | None) -> str:
    parts = [place.curve if place.curve != "default" else "", describe({x: place.x}) if x else ""]
    return " at ".join(filter(None, parts))


def _kind_of(scheme_name: str | None) -> str | None:
    return next((scheme.source_kind for scheme in SCHEMES.all().values() if scheme.name == scheme_name), None)


def _resolve(place: Place, x: str | None, seed: int, dataset: Dataset | None) -> Setup:
    fields: dict[str, Any] = place.fields | {"seed": seed}
    has_payload, name = fields.pop("payload_bits", None) is not None, fields.get("scheme")
    inputs = [dataset.kind.name] if dataset and _kind_of(name) != PAYLOAD else []
    if dataset and not name and input_kinds()[dataset.kind.name] is not dataset.kind:
        fields["scheme"] = dataset.kind.baseline  # or another kind would read the input that they share
    with naming(_title(place, x)):
        if not inputs and not has_payload:
            raise InvalidInputError("needs payload_bits, or a dataset and a scheme for its sources")
        if dataset and _kind_of(name) not in (None, PAYLOAD, (held := dataset.kind).name):
            instead = f"; use one that does, such as scheme={held.baseline}" if held.baseline else ""
            raise InvalidInputError(
                f"scheme={name} takes no {held.plural}, which the data set holds{instead}"
            )
        if not has_payload and any(one.needs_payload for one in SCHEMES.all().values() if one.name == name):
            raise InvalidInputError(f"scheme={name} needs payload_bits")
        try:
            return resolve(fields, *inputs, *[PAYLOAD] * has_payload)
        except InvalidInputError as error:
            if name or not (advice := dataset and _other_reading(dataset)):
                raise
            raise type(error)(f"{error}. The data set was read as {advice}") from error


class _Sample(NamedTuple):
    """A point, with the first few sources that it will send. There are none if they cannot be read."""

    point: Point
    end: End
    sources: list[Source]


def _samples(points: list[Point], memos: dict[Entry, dict[Any, Any]]) -> list[_Sample]:
    """One for each distinct link."""
    distinct = {(point.setup.link, point.payload_bits): point for point in reversed(points)}
    read: dict[Any, list[Source]] = {}
    samples = []
    for point in reversed(distinct.values()):
        end = open_end(point.setup.link, "tx")
        if (reading := (end.kind.name, end.kind.reading())) not in read:
            read[reading] = _first_sources(end, memos) if point.uses_dataset else [Source()]
        payload = np.zeros(point.payload_bits, np.uint8) if point.payload_bits else None
        samples.append(_Sample(point, end, [Source(**one.parts, payload=payload) for one in read[reading]]))
    return samples


def _first_sources(end: End, memos: dict[Entry, dict[Any, Any]]) -> list[Source]:
    """Up to the first that is large enough for the smallest block."""
    sources = []
    for entry, memo in memos.items():
        if (content := entry.load(end.kind, memo)) is not None:
            sources.append(Source(**{entry.kind: content}))
            if (
                not end.rebuilds_source
                or end.size_of(content).num_values * REBUILT_SPAN_ITEMS >= BLOCK_VALUES
            ):
                break
    return sources


def _rehearse(samples: list[_Sample]) -> None:
    """Try each link on its first source, for the refusals that a scheme makes only when it has one."""
    for point, end, sources in samples:
        with naming(point.title):
            if sources and not end.rebuilds_source and isinstance(end.scheme, SymbolScheme):
                transmission.transmit_batch(point.setup, sources[:1], [0])
            elif sources:
                with end.running("check_source"):
                    end.scheme.check_source(sources[0])


def _span_items(sample: _Sample) -> int:
    """Few where rx rebuilds the source, as one may take seconds."""
    if sample.end.scheme.sent_singly:
        return 1
    rebuilt = sample.end.rebuilds_source
    most, bits = (REBUILT_SPAN_ITEMS, BLOCK_CARRIED_BITS) if rebuilt else (BLOCK_ITEMS, BLOCK_PAYLOAD_BITS)
    return max(min(most, bits // (sample.point.payload_bits or 1), _channel_items(sample)), 1)


def _channel_items(sample: _Sample) -> int:
    link = sample.end.link
    return BLOCK_GAINS // (link.num_tx * link.num_rx * link.ofdm.size)


def _block_items(sample: _Sample) -> int:
    """How many of a point's transmissions go well in one batch."""
    point, end, sources = sample
    if not point.uses_dataset:
        return min(PAYLOAD_BLOCK_ITEMS, BLOCK_PAYLOAD_BITS // (point.payload_bits or 1))
    if not end.rebuilds_source or end.scheme.sent_singly:
        return _span_items(sample)
    largest = max((end.size_of(end.reference(source)).num_values for source in sources), default=BLOCK_VALUES)
    return min(BLOCK_ITEMS, BLOCK_VALUES // largest, BLOCK_CARRIED_BITS // (point.payload_bits or 1))


def _source_bytes(sample: _Sample) -> int:
    kept = map(sample.end.reference, sample.sources if sample.point.keeps_files else ())
    return max((getattr(source, "nbytes", 0) for source in kept), default=0)


def _require_metric(points: list[Point], metric: str) -> None:
    for point in points:
        if metric not in point.setup.metrics or (metric == "accuracy" and not point.classes):
            with naming(point.title):
                raise InvalidInputError(f"there is no {metric} here for the stopping rule to watch")
        if any(one.name == metric for one in point.set_metrics):
            raise InvalidInputError(
                f"{metric} is of the whole set, and has no interval for the stopping rule"
            )
