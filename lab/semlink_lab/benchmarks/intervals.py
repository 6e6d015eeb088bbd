"""How often a trial's intervals cover the truth on the real link, and how wide they are.

Each link sends a large population once, whose mean is the truth. Trials are then drawn from it at random.
"""

import sys
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy import stats

from semlink.core.arrays import Array
from semlink.core.reply import Reply
from semlink.session.ends import open_end
from semlink.session.measuring import instances, measure
from semlink.session.router import resolve
from semlink.session.setup import Setup
from semlink.session.transmission import transmit_batch
from semlink.sources.image.images import MID_GREY
from semlink.sources.image.quality import psnr_db
from semlink.sources.source import Source
from semlink.trials.measures import measure_batch
from semlink.trials.risks import risks_of
from semlink.trials.tally import Tally
from semlink_lab.benchmarks.peer import verdict

PSNR, USES = "psnr_db", "channel_uses"
LEAST_COVERAGE, MOST_WIDENING = 0.93, 1.5
PHOTOS, SIDE = 40, 48
POPULATION, STEADY_POPULATION = 1000, 400
TRIALS, FRAMES = 400, (3, 24, 100)
JPEG = {"scheme": "separate", "codec": "jpeg", "bandwidth_ratio": "1/6"}
CURVES: dict[str, dict[str, Any]] = {
    "jpeg": JPEG,
    "webp": JPEG | {"codec": "webp"},
    "fixed code": JPEG | {"code": "ldpc-648-1/2", "modulation": "qpsk"},
    "no CSI": JPEG | {"csi": "none"},
    "analog": {"scheme": "picture", "csi": "none", "bandwidth_ratio": "1/6"},
    "retries": {"scheme": "separate", "codec": "jpeg", "budget_bits": 2000, "max_retransmissions": 2},
}
CHANNELS = (("awgn", 10), ("rayleigh", 20), ("sui5", 10))
CASES = (
    *((PSNR, curve, None) for curve in CURVES),
    (PSNR, "jpeg", "webp"),
    (PSNR, "fixed code", "no CSI"),
    (PSNR, "analog", "jpeg"),
    (USES, "retries", None),
    (USES, "retries", "jpeg"),
)
"""The metric, the curve, and any curve to subtract."""


@dataclass(frozen=True)
class Population:
    setup: Setup
    sources: list[Source]
    replies: list[Reply]

    @classmethod
    def sent(cls, fields: dict[str, Any], photos: list[Source], size: int) -> "Population":
        setup = resolve(fields | {"seed": 1}, "image")
        sources = [photos[item % len(photos)] for item in range(size)]
        return cls(setup, sources, transmit_batch(setup, sources, range(size)))

    @cached_property
    def values(self) -> dict[str, Array]:
        metrics = instances([PSNR, USES, "fer"])
        rows = [measure(metrics, reply) for reply in self.replies]
        return {name: np.array([row[name] for row in rows]) for name in rows[0]}

    @cached_property
    def loss_db(self) -> float:
        """The loss rate, times the distance from the mean of what arrived to grey."""
        sent = [reply.image.compared[0] for reply in self.replies if reply.image]
        grey = np.mean([psnr_db(pixels, np.full_like(pixels, MID_GREY)) or 0 for pixels in sent])
        lost = self.values["fer"] == 1
        return float(lost.mean() * (self.values[PSNR][~lost].mean() - grey))

    def add_to(self, tally: Tally, point: int, drawn: Array, metric: str) -> None:
        sources, replies = dict(enumerate(self.sources[i] for i in drawn)), [self.replies[i] for i in drawn]
        metrics, kind = instances([metric, "fer"]), open_end(self.setup.link, "tx").kind
        tally.add(point, measure_batch(sources, replies, metrics, partial(risks_of, self.setup), kind))


@dataclass(frozen=True)
class Outcome:
    coverage: float
    widening: float
    """The mean width, over Student's."""
    excess: float
    """The mean width, less `MOST_WIDENING` times Student's and what the population's losses take from its PSNR."""


def draw_trials(curves: list[Population], metric: str, frames: int, trials: int = TRIALS) -> Outcome:
    """Of one curve, or of the first less the second."""
    values = curves[0].values[metric] - sum(curve.values[metric] for curve in curves[1:])
    rng, ends, students = np.random.default_rng(1), [], []
    quantile = stats.t.ppf(0.975, frames - 1)
    for drawn in rng.integers(len(values), size=(trials, frames)):
        tally = Tally.empty(len(curves), 0)
        for point, curve in enumerate(curves):
            curve.add_to(tally, point, drawn, metric)
        found = tally.difference(0, 1, metric) if curves[1:] else tally.estimate(0, metric)
        ends.append((found.low, found.high))
        students.append(2 * quantile * values[drawn].std(ddof=1) / frames**0.5)
    (low, high), truth = np.array(ends, float).T, values.mean()
    rounding, width, student = 1e-9 * abs(truth), np.mean(high - low), np.mean(students)
    return Outcome(
        coverage=float(np.mean((low - rounding <= truth) & (truth <= high + rounding))),
        widening=float(width / student) if student > rounding else np.inf,
        excess=float(width - MOST_WIDENING * student - max(curve.loss_db for curve in curves)),
    )


def judge(title: str, curves: list[Population], metric: str) -> bool:
    outcomes = [draw_trials(curves, metric, frames) for frames in FRAMES]
    holds = all(one.coverage >= LEAST_COVERAGE and (metric != PSNR or one.excess <= 0) for one in outcomes)
    cells = "".join(f"{one.coverage:7.1%} {one.widening:5.2f}×" for one in outcomes)
    lost, bound = curves[0].values["fer"].mean(), risks_of(curves[0].setup, curves[0].replies).loss_rate
    print(f"  {metric:13}{title:23}{cells}{lost:8.2%}{bound:8.2%}  {verdict(holds)}", flush=True)
    return holds


def main() -> int:
    """The argument is a folder of photos."""
    files = sorted(Path(sys.argv[1]).iterdir())[: 10 * PHOTOS : 10]
    small = (Image.open(file).convert("RGB").resize((SIDE, SIDE), Image.Resampling.LANCZOS) for file in files)
    photos, holds = list(map(Source, small)), []
    print(f"Coverage and width over Student's, in trials of {FRAMES}; then the loss rate, and its bound")
    for channel, snr_db in CHANNELS:
        print(f"{channel} at {snr_db} dB", flush=True)
        size, link = (
            STEADY_POPULATION if channel == "awgn" else POPULATION,
            {"channel": channel, "snr_db": snr_db},
        )
        sent = {name: Population.sent(fields | link, photos, size) for name, fields in CURVES.items()}
        for metric, *names in CASES:
            named = list(filter(None, names))
            holds.append(judge(" less ".join(named), [sent[name] for name in named], metric))
    return not all(holds)


if __name__ == "__main__":
    sys.exit(main())
