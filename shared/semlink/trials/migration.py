"""Tallies of format 1, which held their metrics by position."""

import io
import json
from typing import Any

import numpy as np

from semlink.metrics.base import Metric
from semlink.metrics.classes import LOST_DISTORTION
from semlink.metrics.costs import DEEPER_FADE_FACTOR
from semlink.metrics.error_rates import GUESSING
from semlink.trials.measures import describe_metric
from semlink.trials.results import PointOutline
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


def from_format_1(data: bytes, points: list[PointOutline]) -> Tally:
    """Every sum is kept as it is. Raises `DamagedTallyError` if the bytes are no such tally."""
    try:
        with np.load(io.BytesIO(data)) as stored:
            sums = stored["sums"].reshape(len(points), len(ORDER), GROUPS, 2)
            rest: dict[str, Any] = json.loads(stored["rest"].tobytes())
        tally = Tally(**rest, used=[{} for _ in points])
    except DAMAGE as error:
        raise DamagedTallyError("the stored results are damaged") from error
    frames = np.maximum(sums[:, ORDER.index("fer"), :, 1].sum(axis=1), 1)
    for column, name in enumerate(ORDER):
        metric = MetricSums.empty(describe_metric(Metric.registry.all()[name]), len(points))
        metric.sums[:] = sums[:, column]
        for index, point in enumerate(points):
            total, weight = metric.sums[index].sum(axis=0)
            extremes = _extremes(name, metric.info.kind == "mean", total / max(weight, 1), point)
            each = weight / frames[index] if metric.info.kind == "bit_rate" else 1
            metric.rare[index] = min(extremes, default=np.inf), max(extremes, default=-np.inf), each
        tally.metrics[name] = metric
    return tally


def _extremes(name: str, is_mean: bool, mean: float, point: PointOutline) -> tuple[float, ...]:
    if is_mean and point.fields.get("channel") == "ideal" and not point.fields.get("packet_loss"):
        return ()
    if name in LOST:
        return LOST[name]
    varies = point.profile == "tuned" or point.fields.get("max_retransmissions")
    return (max(DEEPER_FADE_FACTOR * mean, 1),) if varies and name != "source_bits" else ()
