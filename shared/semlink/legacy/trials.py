"""Stored trials of earlier releases, rewritten in format 3, which opens as it is.

Format 1 held its metrics by position. Format 2 had no loss rates, no sums over what arrived, and no `setups`.
The constants are those of the formats, and do not follow today's metrics.
"""

import io
import json
from contextlib import suppress
from typing import Any

import numpy as np

from semlink.core.arrays import NPZ_ERRORS, Array

Json = dict[str, Any]

EARLIER_DEFAULTS = {"channel": "sui5", "delay_spread_ns": 1000}
"""What every numerology had up to semlink 0.2.1, whose specifications lack the key `defaults`."""
SCORED_WHEN_LOST = {"accuracy", "agreement", "distortion", "lpips", "psnr_db", "ms_ssim", "ms_ssim_db"}
"""The metrics that score a lost source as a guess, and so have sums over what arrived."""

V1_GROUPS = 251
V1_DEEP_FADE_COST = 8
"""Where the rate follows the fade, a rare transmission may cost this many times the mean."""
_CLASSES = {"kind": "share", "most": 1, "by_image": True}
_FAILURES = {"kind": "share", "most": 1, "logarithmic": True}
_BIT_ERRORS = {"kind": "bit_rate", "most": 1, "logarithmic": True}
V1_METRICS: dict[str, tuple[str, int, Json, tuple[float, ...] | None]] = {
    "accuracy": ("Top-1 accuracy", 10, _CLASSES, (0, 1)),
    "agreement": ("Agreement with the clean prediction", 30, _CLASSES, (0, 1)),
    "psnr_db": ("PSNR (dB)", 20, {}, (10,)),  # grey is 10 to 15 dB from a photo
    "ms_ssim": ("MS-SSIM", 21, {"most": 1}, (0,)),
    "ber": ("Payload bit error rate", 40, _BIT_ERRORS, (0, 0.5)),
    "payload_fer": ("Payloads lost", 41, _FAILURES, (0, 1)),
    "fer": ("Frame error rate", 60, _FAILURES, (0, 1)),
    "undetected": ("Payloads wrong while marked ok", 61, _FAILURES, (0, 1)),
    "distortion": ("Semantic distortion", 70, {}, (1,)),
    "raw_ber": ("Bit error rate before decoding", 71, _BIT_ERRORS, (0, 0.5)),
    "estimation_mse": ("Channel-estimation MSE", 72, {"logarithmic": True}, ()),
    "retransmissions": ("Packets sent again", 73, {}, None),
    "source_bits": ("Source bits", 100, {}, ()),
    "side_bits": ("Side bits", 101, {}, None),
    "coded_bits": ("Coded bits", 102, {}, None),
    "channel_uses": ("Channel uses", 103, {}, None),
    "pilot_uses": ("Pilot uses", 104, {}, None),
    "samples": ("Samples", 105, {}, None),
    "feedback_bits": ("Feedback bits", 106, {}, None),
}
"""In format 1's order: the title, the rank, the rest of the description, and the values of a rare transmission,
which that format did not keep. None marks a cost that follows the fade."""


def upgrade_spec(spec: Any) -> Any:
    """A stored specification, so that it is replayed over the channel that it ran on. Any other value stays."""
    if isinstance(spec, dict) and "defaults" not in spec:
        series = spec.get("series")
        groups = [spec.get("fields"), spec.get("grid"), *(series if isinstance(series, list) else ())]
        if any(isinstance(fields, dict) and "numerology" in fields for fields in groups):
            return spec | {"defaults": EARLIER_DEFAULTS}
    return spec


def upgrade_results(version: int, outline: str, tally: Any) -> tuple[str, Any]:
    """A trial's outline and tally as the database holds them. What cannot be read stays as it is."""
    if version >= 3:
        return outline, tally
    with suppress(*NPZ_ERRORS, IndexError, AttributeError):
        stored = json.loads(outline)
        fields = [point["fields"] for point in stored["points"]]
        outline = json.dumps(stored | {"setups": list(map(fields.index, fields))})
        with np.load(io.BytesIO(tally)) as file:
            parts = _from_format_1(file, stored["points"]) if version == 1 else _format_2(file)
        tally = _format_3(*parts)
    return outline, tally


def _from_format_1(file: Any, points: list[Json]) -> tuple[Json, Array, Array]:
    """What format 2 holds: the header, the sums [metrics, points, groups, 2], and the rare values."""
    sums = file["sums"].reshape(len(points), len(V1_METRICS), V1_GROUPS, 2).swapaxes(0, 1)
    frames = np.maximum(sums[list(V1_METRICS).index("fer"), ..., 1].sum(axis=1), 1)
    metrics, rare = {}, np.empty((len(V1_METRICS), len(points), 3))
    for row, (name, (title, rank, description, extremes)) in enumerate(V1_METRICS.items()):
        metrics[name] = {"title": title, "rank": rank, "least": 0} | description
        kind = description.get("kind", "mean")
        for index, point in enumerate(points):
            total, weight = sums[row, index].sum(axis=0)
            values = _rare_values(kind, extremes, total / max(weight, 1), point)
            each = weight / frames[index] if kind == "bit_rate" else 1
            rare[row, index] = min(values, default=np.inf), max(values, default=-np.inf), each
    return json.loads(file["rest"].tobytes()) | {"used": [{} for _ in points], "metrics": metrics}, sums, rare


def _rare_values(
    kind: str, extremes: tuple[float, ...] | None, mean: float, point: Json
) -> tuple[float, ...]:
    fields = point["fields"]
    if kind == "mean" and fields.get("channel") == "ideal" and not fields.get("packet_loss"):
        return ()
    if extremes is not None:
        return extremes
    varies = point["profile"] == "tuned" or fields.get("max_retransmissions")
    return (max(V1_DEEP_FADE_COST * mean, 1),) if varies else ()


def _format_2(file: Any) -> tuple[Json, Array, Array]:
    return json.loads(file["header"].tobytes()), file["sums"], file["rare"]


def _format_3(header: Json, sums: Array, rare: Array) -> bytes:
    """Every sum is kept. No bound on a loss rate is known, and what arrived is known where nothing failed."""
    names, arrived = list(header["metrics"]), []
    for name, groups in zip(names, sums, strict=True):
        unknown = sums[names.index("fer"), ..., 0].any(axis=1) | (name not in SCORED_WHEN_LOST)
        arrived.append(np.where(np.reshape(unknown, (-1, 1)), np.nan, groups.sum(axis=1)))
    added = {"format_version": 3, "max_loss_rates": [1.0] * len(header["finished"])}
    header = {"next_item": 0, "unreadable": [], "oversized": []} | header | added
    np.savez_compressed(
        file := io.BytesIO(),
        header=np.frombuffer(json.dumps(header).encode(), np.uint8),
        sums=sums,
        rare=np.array([np.column_stack([values, np.ones(len(values))]) for values in rare]),
        arrived=np.array(arrived),
    )
    return file.getvalue()
