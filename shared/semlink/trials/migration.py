"""Stored trials of earlier formats.

Format 1 held its metrics by position. Format 2 had no loss rates, no sums over what arrived, and no `setups`.
"""

import io
import json
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from semlink.core.arrays import Array
from semlink.metrics.base import SOURCE_PARTS, Metric
from semlink.metrics.classes import LOST_DISTORTION
from semlink.metrics.costs import DEEPER_FADE_FACTOR
from semlink.metrics.error_rates import GUESSING
from semlink.trials.measures import MetricInfo, describe_metric
from semlink.trials.results import Outline, PointOutline
from semlink.trials.tally import DAMAGE, GROUPS, DamagedTallyError, MetricSums, Tally

LOST = {
    "accuracy": (0, 1),
    "agreement": (0, 1),
    "psnr_db": (10.0,),
    "ms_ssim": (0.0,),
    "ber": (0, GUESSING),
    "payload_fer": (0, 1),
    "fer": (0, 1),
    "undetected": (0, 1),
    "distortion": (LOST_DISTORTION,),
    "raw_ber": (0, GUESSING),
    "estimation_mse": (),
}
"""Format 1 kept no rare values, so these stand in for them. Grey is 10 to 15 dB from a photo."""
SPENT = (
    "retransmissions",
    "source_bits",
    "side_bits",
    "coded_bits",
    "channel_uses",
    "pilot_uses",
    "samples",
    "feedback_bits",
)
ORDER = (*LOST, *SPENT)
"""The metrics, as format 1 held them."""


def outline_from_format_2(text: str) -> Outline:
    """Format 1's is the same. Raises `ValidationError` if the text is no such outline."""
    stored = TypeAdapter(dict[str, Any]).validate_json(text)
    outline = Outline.model_validate(stored | {"setups": []})
    fields = [point.fields for point in outline.points]
    return outline.model_copy(update={"setups": list(map(fields.index, fields))})


def from_format_2(data: bytes) -> Tally:
    """Every sum is kept as it is. Raises `DamagedTallyError` if the bytes are no such tally."""
    try:
        with np.load(io.BytesIO(data)) as stored:
            header: dict[str, Any] = json.loads(stored["header"].tobytes())
            del header["format_version"]
            parts = zip(header.pop("metrics").items(), stored["sums"], stored["rare"], strict=True)
            metrics = {name: (MetricInfo(**info), sums, rare) for (name, info), sums, rare in parts}
        return _completed(header, metrics)
    except DAMAGE as error:
        raise DamagedTallyError("the stored results are damaged") from error


def from_format_1(data: bytes, points: list[PointOutline]) -> Tally:
    """Every sum is kept as it is. Raises `DamagedTallyError` if the bytes are no such tally."""
    try:
        with np.load(io.BytesIO(data)) as stored:
            sums = stored["sums"].reshape(len(points), len(ORDER), GROUPS, 2)
            rest: dict[str, Any] = json.loads(stored["rest"].tobytes())
    except DAMAGE as error:
        raise DamagedTallyError("the stored results are damaged") from error
    frames = np.maximum(sums[:, ORDER.index("fer"), :, 1].sum(axis=1), 1)
    metrics = {}
    for column, name in enumerate(ORDER):
        info, rare = describe_metric(Metric.registry.all()[name]), np.empty((len(points), 3))
        for index, point in enumerate(points):
            total, weight = sums[index, column].sum(axis=0)
            extremes = _extremes(name, info.kind == "mean", total / max(weight, 1), point)
            each = weight / frames[index] if info.kind == "bit_rate" else 1
            rare[index] = min(extremes, default=np.inf), max(extremes, default=-np.inf), each
        metrics[name] = info, sums[:, column], rare
    return _completed(rest | {"used": [{} for _ in points]}, metrics)


def _completed(header: dict[str, Any], metrics: dict[str, tuple[MetricInfo, Array, Array]]) -> Tally:
    """No bound on a loss rate is known. The sums over what arrived are known where nothing failed."""
    tally, known = Tally(**header, max_loss_rates=[1.0] * len(header["finished"])), Metric.registry.all()
    for name, (info, sums, rare) in metrics.items():
        arrived = sums.sum(axis=1)
        is_guessed = name in known and known[name].needs in SOURCE_PARTS
        arrived[metrics["fer"][1][..., 0].any(axis=1) | (not is_guessed)] = np.nan
        tally.metrics[name] = MetricSums(info, sums, np.column_stack([rare, np.ones(len(rare))]), arrived)
    return tally


def _extremes(name: str, is_mean: bool, mean: float, point: PointOutline) -> tuple[float, ...]:
    if is_mean and point.fields.get("channel") == "ideal" and not point.fields.get("packet_loss"):
        return ()
    if name in LOST:
        return LOST[name]
    varies = point.profile == "tuned" or point.fields.get("max_retransmissions")
    return (max(DEEPER_FADE_FACTOR * mean, 1),) if varies and name != "source_bits" else ()
