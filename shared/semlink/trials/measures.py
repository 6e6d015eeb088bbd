"""What a trial takes from the replies of one point."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from pydantic import BaseModel, Field

from semlink.core.arrays import Array
from semlink.core.reply import Reply
from semlink.metrics.base import CUSTOM_RANK, SOURCE_PARTS, Kind, Metric, Risks
from semlink.metrics.measuring import measure
from semlink.sources.image.images import MID_GREY
from semlink.sources.image.quality import ms_ssim, psnr_db
from semlink.sources.source import Source

LOST_PICTURE_ITEMS = 4
"""A metric is also taken of a lost picture, once for each batch that begins among this many first items."""
UNKNOWN = (math.nan, math.nan)


class MetricInfo(BaseModel, frozen=True):
    """What reading a metric's numbers needs. It is stored with them, so that they outlive a plug-in."""

    title: str
    kind: Kind = "mean"
    least: float | None = None
    most: float | None = None
    logarithmic: bool = False
    by_image: bool = False
    rank: int = Field(CUSTOM_RANK, description="Metrics are listed by rank.")


@cache
def describe_metric(metric: type[Metric]) -> MetricInfo:
    return MetricInfo(
        title=metric.label or metric.name,
        kind=metric.kind,
        least=metric.least if math.isfinite(metric.least) else None,
        most=metric.most if math.isfinite(metric.most) else None,
        logarithmic=metric.logarithmic,
        by_image=metric.by_image,
        rank=metric.rank,
    )


@dataclass(frozen=True)
class Measures:
    """One metric over a batch."""

    info: MetricInfo
    sums: Array
    """float64 [items, 2]: each transmission's total and weight. One without a value weighs 0."""
    extremes: tuple[float, ...] = ()
    """The values that a rare transmission may take."""
    rare_rate: float = 1.0
    """At most this share of transmissions does."""
    arrived: tuple[float, float] = UNKNOWN
    """The total and weight of those that were not lost, for a metric that scores a lost one as a guess."""


@dataclass(frozen=True)
class Batch:
    """One point's share of a block."""

    items: list[int]
    measures: dict[str, Measures]
    idealised: list[str]
    used: dict[str, list[str]]
    """The distinct values of `code`, `modulation`, `picture_size` and `scaled_down`."""
    max_loss_rate: float = 1.0


def measure_batch(
    sources: dict[int, Source], replies: list[Reply], metrics: list[Metric], risks: Risks
) -> Batch:
    """`sources` are by item, in the order of their replies."""
    items = list(sources)
    rows = [measure(metrics, reply, *_pictures(reply)) for reply in replies]
    lost = _if_lost(replies, metrics) if risks.loss_rate and items[0] < LOST_PICTURE_ITEMS else {}
    arrived, measures = np.array(list(map(_has_arrived, replies))), {}
    for metric in metrics:
        name, sums = metric.name, np.zeros((len(replies), 2))
        weights = {i: metric.sample_size(replies[i]) for i, row in enumerate(rows) if name in row}
        if present := [i for i, weight in weights.items() if weight]:
            seen = np.array([rows[i][name] for i in present])
            sums[present, 1] = [weights[i] for i in present]
            totals = seen * sums[present, 1]
            sums[present, 0] = totals.round() if metric.kind == "bit_rate" else totals
            extremes = metric.extremes(seen, replies[present[int(seen.argmax())]], risks)
            extremes = (*extremes, lost[name]) if name in lost else extremes
            kept = tuple(sums[arrived].sum(axis=0)) if metric.needs in SOURCE_PARTS else UNKNOWN
            info = describe_metric(type(metric))
            measures[name] = Measures(info, sums, extremes, metric.rare_rate(risks), kept)
    used = _used(list(sources.values()), replies)
    return Batch(items, measures, replies[0].idealised, used, risks.loss_rate)


def _has_arrived(reply: Reply) -> bool:
    """The picture, or else the class, or else all that was sent. A payload may be lost beside a picture."""
    if reply.image:
        return not reply.image.lost
    return reply.prediction.label is not None if reply.prediction else not reply.failed


def _pictures(reply: Reply) -> tuple[Array, ...]:
    return (reply.image.sent_pixels, reply.image.pixels) if reply.image else ()


def _if_lost(replies: list[Reply], metrics: list[Metric]) -> dict[str, float]:
    """What the metrics of pictures would be, had the one that is farthest from grey been lost."""
    pictures = [(reply, reply.image) for reply in replies[:LOST_PICTURE_ITEMS] if reply.image]
    if not pictures:
        return {}
    reply, image = max(
        pictures, key=lambda pair: np.square(pair[1].sent_pixels - np.float32(MID_GREY)).mean()
    )
    grey = np.full_like(sent := image.sent_pixels, MID_GREY)
    image = image.model_copy(update={"psnr_db": psnr_db(sent, grey), "ms_ssim": ms_ssim(sent, grey)})
    lost = reply.model_copy(update={"failed": True, "image": image.holding(grey, sent)})
    return measure([metric for metric in metrics if metric.needs == "image"], lost, sent, grey)


def _used(sources: list[Source], replies: list[Reply]) -> dict[str, list[str]]:
    pictures = [reply.image for reply in replies if reply.image]
    scaled = any(
        reply.image and (reply.image.scaled_from or reply.image.width < source.picture.width)
        for source, reply in zip(sources, replies, strict=True)
    )
    values: dict[str, list[str | None]] = {
        "code": [reply.link.code for reply in replies],
        "modulation": [reply.link.modulation for reply in replies],
        "picture_size": [f"{picture.width}×{picture.height}" for picture in pictures],
        "scaled_down": ["yes" if scaled else None],
    }
    return {name: list(filter(None, dict.fromkeys(found))) for name, found in values.items()}
