"""A trial made ready to run: every point checked, and the images in their order."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from semlink.errors import InvalidInputError
from semlink.metrics import measuring
from semlink.radio.config import Coding
from semlink.schemes.base.link_config import Budget
from semlink.schemes.base.scheme import SCHEMES
from semlink.schemes.base.symbols import SymbolScheme
from semlink.session import transmission
from semlink.session.ends import open_end
from semlink.session.fields import refused_by_channel
from semlink.session.router import resolve
from semlink.session.setup import Setup
from semlink.sources.image.datasets import Dataset, Entry
from semlink.sources.image.tasks import load_task
from semlink.sources.source import Source
from semlink.trials.grid import SINGLE_FIELDS, Place, describe, expand, tidy
from semlink.trials.results import Outline, PointOutline, some_of
from semlink.trials.spec import DEFAULT_TRANSMISSIONS, TrialSpec

PLAIN_PICTURE = Image.new("RGB", (16, 16), "grey")
BLOCK_ITEMS = 128
PICTURE_BLOCK_ITEMS = 4
BLOCK_PAYLOAD_BITS = 1 << 19
PICTURE_BLOCK_PAYLOAD_BITS = 1024
"""A picture that carries a long payload is large, and takes seconds; a block should show progress soon."""


@dataclass(frozen=True)
class Point:
    title: str
    setup: Setup
    has_image: bool
    payload_bits: int | None
    returns: tuple[str, ...]
    classes: dict[str, str | None]
    """The true class of each folder; empty unless every folder has one."""
    metric_hashes: dict[str, str]


@dataclass(frozen=True)
class TrialPlan:
    spec: TrialSpec
    """With its seed."""
    outline: Outline
    points: list[Point]
    entries: list[Entry]
    """Item i takes image i, and starts again from the first once all are used."""
    block_items: int

    def blocks(self, start: int) -> Iterator[range]:
        frames = self.outline.frames
        return (range(i, min(i + self.block_items, frames)) for i in range(start, frames, self.block_items))


def make_plan(spec: TrialSpec, dataset: Dataset | None) -> TrialPlan:
    """Raises if any point cannot be honoured."""
    seed = secrets.randbits(48) if spec.seed is None else spec.seed
    x, places = expand(spec)
    setups = [_resolve(place, x, seed, dataset is not None) for place in places]
    if dataset and not any(open_end(setup.link, "tx").scheme.needs_image for setup in setups):
        raise InvalidInputError("no point of this trial takes an image, so it takes no data set")
    tasks = {setup.link.task for setup in setups if setup.link.task}
    classes, notes = _match_classes(dataset, tasks) if dataset else ({}, [])
    points = []
    for place, setup in zip(places, setups, strict=True):
        end, labels = open_end(setup.link, "tx"), classes.get(str(setup.link.task), {})
        length = place.fields.get("payload_bits")
        hashes = measuring.fingerprints(setup.metrics)
        points.append(
            Point(_title(place, x), setup, end.scheme.needs_image, length, end.returns, labels, hashes)
        )
    if spec.stop and spec.stop.metric:
        _require_metric(points, spec.stop.metric)
    _rehearse(points)

    entries = dataset.shuffled(seed) if dataset else []
    frames = spec.frames or len(entries) or DEFAULT_TRANSMISSIONS
    if dataset and dataset.skipped:
        notes.append(f"Skipped, as they are no images to send: {some_of(dataset.skipped)}.")
    if len(entries) == 1:
        notes.append("There is one image, so the intervals hold for that image alone.")
    elif 0 < len(entries) < frames:
        notes.append(
            f"The {len(entries):,} images are sent repeatedly, so the intervals are taken over images."
        )
    elif frames < len(entries):
        notes.append(f"Only {frames:,} of the {len(entries):,} images are used, chosen by the seed.")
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
    return TrialPlan(
        spec.model_copy(update={"seed": seed}), outline, points, entries, min(map(_batch, points))
    )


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
    values = {name: getattr(channel, name) for name in ("channel", "snr_db", "crossover")}
    values |= {
        name: getattr(link, name) for name in ("csi", *Coding.model_fields, *Budget.model_fields, "task")
    }
    hidden = refused_by_channel(channel.channel) | SINGLE_FIELDS
    return {
        name: tidy(value)
        for name, value in (values | link.scheme_fields).items()
        if name not in hidden and isinstance(value, str | int | float)
    }


def _title(place: Place, x: str | None) -> str:
    parts = [place.curve if place.curve != "default" else "", describe({x: place.x}) if x else ""]
    return " at ".join(filter(None, parts))


def _resolve(place: Place, x: str | None, seed: int, has_dataset: bool) -> Setup:
    fields: dict[str, Any] = place.fields | {"seed": seed}
    has_payload = fields.pop("payload_bits", None) is not None
    named = [scheme for scheme in SCHEMES.all().values() if scheme.name == fields.get("scheme")]
    has_image = has_dataset and all(scheme.needs_image for scheme in named)
    with naming(_title(place, x)):
        if not has_image and not has_payload:
            raise InvalidInputError("needs payload_bits, or a dataset and a scheme for images")
        for scheme in named:
            if scheme.needs_payload and not has_payload:
                raise InvalidInputError(f"scheme={fields['scheme']} needs payload_bits")
        return resolve(fields, has_image, has_payload)


def _match_classes(dataset: Dataset, tasks: set[str]) -> tuple[dict[str, dict[str, str | None]], list[str]]:
    classes, notes = {}, []
    for task in sorted(tasks):
        matches = dataset.match_classes(load_task(task).manifest.classes)
        if unknown := [folder or "the top folder" for folder, name in matches.items() if name is None]:
            notes.append(f"No accuracy for the task {task}, which has no class for {some_of(unknown)}.")
        else:
            classes[task] = matches
    return classes, notes


def _rehearse(points: list[Point]) -> None:
    """Try each link on a plain source, for the refusals that a scheme makes only when it has one."""
    distinct = {(point.setup.link, point.payload_bits): point for point in reversed(points)}
    for point in reversed(distinct.values()):
        source, scheme = _plain_source(point), open_end(point.setup.link, "tx").scheme
        with naming(point.title):
            if "image" not in point.returns and isinstance(scheme, SymbolScheme):
                transmission.transmit_batch(point.setup, [source], [0])
            else:
                scheme.check_source(source)


def _plain_source(point: Point) -> Source:
    payload = np.zeros(point.payload_bits, np.uint8) if point.payload_bits else None
    return Source(PLAIN_PICTURE if point.has_image else None, payload)


def _require_metric(points: list[Point], metric: str) -> None:
    for point in points:
        if metric not in point.setup.metrics or (metric == "accuracy" and not point.classes):
            with naming(point.title):
                raise InvalidInputError(f"there is no {metric} here for the stopping rule to watch")


def _batch(point: Point) -> int:
    """How many of this point's transmissions go well in one batch."""
    most, bits = BLOCK_ITEMS, BLOCK_PAYLOAD_BITS
    if "image" in point.returns:
        most, bits = PICTURE_BLOCK_ITEMS, PICTURE_BLOCK_PAYLOAD_BITS
    return max(1, min(most, bits // (point.payload_bits or 1)))
