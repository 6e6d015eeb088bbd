"""Runs the figures' trials, and keeps their points, so that no point is measured twice, even after a failure."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from semlink import __version__
from semlink.api.sweeping import run_locally
from semlink.sources.datasets import Dataset
from semlink.trials.blocks import Encodings
from semlink.trials.interrupts import uninterrupted
from semlink.trials.plan import Point, make_plan
from semlink.trials.provenance import models_of
from semlink.trials.results import Outline, Results, summarise
from semlink.trials.spec import TrialSpec
from semlink.trials.tally import DamagedTallyError, Tally

Curves = dict[str, dict[str, Any]]
"""Each curve's fields, by its name."""


@dataclass(frozen=True)
class Sizes:
    """Transmissions a point, by what one costs."""

    cheap: int
    """A few milliseconds each."""
    codec: int
    """An image codec's rate search, and the encoder again at rx."""
    pictures: int
    """MAE at both ends."""
    masks: int
    """MAE at tx only."""
    payloads: int
    """The same as pictures, for the one point that counts lost payloads."""


FULL = Sizes(cheap=2000, codec=200, pictures=24, masks=48, payloads=200)
QUICK = Sizes(cheap=100, codec=6, pictures=2, masks=6, payloads=4)


@dataclass(frozen=True)
class Measured:
    outline: Outline
    tally: Tally

    def against(self, baseline: str | None = None) -> Results:
        return summarise(self.outline, self.tally, baseline)

    def transposed(self, x: str) -> "Measured":
        """The curves along an axis called `x`, and the old axis as curves, to pair the other way."""
        points = [p.model_copy(update={"curve": str(p.x), "x": p.curve}) for p in self.outline.points]
        return Measured(self.outline.model_copy(update={"x": x, "points": points}), self.tally)


@dataclass
class Bench:
    datasets: dict[str, Dataset]
    """`images`, labelled for the task, `photos`, `sentences` and `clips`. Only photos are sent more than once."""
    sizes: Sizes
    seed: int
    folder: Path
    encodings: Encodings = field(default_factory=Encodings)

    def measure(
        self,
        name: str,
        curves: Curves,
        grid: dict[str, Any],
        frames: int,
        data: str = "images",
        **fields: Any,
    ) -> Measured:
        dataset = self.datasets[data]
        spec = TrialSpec.model_validate(
            {
                "fields": fields,
                "series": [{"name": curve} | own for curve, own in curves.items()],
                "grid": grid,
                "frames": frames if data == "photos" else min(frames, len(dataset.entries)),
                "seed": self.seed,
            }
        )
        plan = make_plan(spec, dataset)
        tally, fingerprint = plan.outline.empty_tally(), dataset.fingerprint()
        paths = [self._path(point, plan.outline.frames, fingerprint) for point in plan.points]
        unfinished = self._file([path.name for path in paths])
        if not (resumed := _read(unfinished)):
            for index, path in enumerate(paths):
                if kept := _read(path):
                    tally.put(index, kept)
        tally = resumed or tally
        if not all(tally.finished) or resumed:
            try:
                run_locally(plan, tally, name, kept=self.encodings)
            finally:
                with uninterrupted():
                    _keep(tally, paths, unfinished)
        return Measured(plan.outline, tally)

    def _path(self, point: Point, frames: int, fingerprint: str) -> Path:
        """Named after all that the point's numbers depend on."""
        return self._file(
            (__version__, point.setup, point.payload_bits, frames, fingerprint, models_of(point))
        )

    def _file(self, facts: object) -> Path:
        return self.folder / "points" / f"{hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}.npz"


def _keep(tally: Tally, paths: list[Path], unfinished: Path) -> None:
    if not all(tally.finished):
        write(unfinished, tally.to_bytes())
        return
    for index, path in enumerate(paths):
        write(path, tally.take(index).to_bytes())
    unfinished.unlink(missing_ok=True)


def _read(path: Path) -> Tally | None:
    """What is missing or damaged is measured again."""
    try:
        return Tally.from_bytes(path.read_bytes())
    except (FileNotFoundError, DamagedTallyError):
        return None


def write(path: Path, content: str | bytes) -> None:
    """Whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(content.encode() if isinstance(content, str) else content)
    partial.replace(path)


def joined(first: Results, second: Results) -> Results:
    """The first's curves, and those of the second that it lacks. The differences of both remain."""
    added = [curve for curve in second.curves if curve not in first.curves]
    return first.model_copy(
        update={
            "curves": first.curves + added,
            "metrics": list(dict.fromkeys(first.metrics + second.metrics)),
            "metric_info": first.metric_info | second.metric_info,
            "points": first.points + [point for point in second.points if point.curve in added],
            "differences": first.differences + [pair for pair in second.differences if pair.curve in added],
        }
    )
