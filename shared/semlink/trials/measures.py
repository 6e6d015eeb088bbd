"""What a trial measures of each transmission."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from semlink.arrays import Array
from semlink.wire.reply import Cost, Reply

PERFECT_PSNR_DB = 100.0


@dataclass(frozen=True)
class Metric:
    title: str
    kind: Literal["share", "bit_rate", "mean"] = "mean"
    """A share of transmissions, a share of bits pooled over them, or any other mean."""
    most: float = np.inf
    logarithmic: bool = False


METRICS = {
    "accuracy": Metric("Top-1 accuracy", "share", 1),
    "agreement": Metric("Agreement with the clean prediction", "share", 1),
    "psnr_db": Metric("PSNR (dB)"),
    "ms_ssim": Metric("MS-SSIM", most=1),
    "ber": Metric("Payload bit error rate", "bit_rate", 1, logarithmic=True),
    "payload_fer": Metric("Payloads lost", "share", 1, logarithmic=True),
    "fer": Metric("Frame error rate", "share", 1, logarithmic=True),
    "undetected": Metric("Payloads wrong while marked ok", "share", 1, logarithmic=True),
    "distortion": Metric("Semantic distortion"),
    "raw_ber": Metric("Bit error rate before decoding", "bit_rate", 1, logarithmic=True),
    "estimation_mse": Metric("Channel-estimation MSE", logarithmic=True),
    "retransmissions": Metric("Packets sent again"),
} | {name: Metric(name.replace("_", " ").capitalize()) for name in Cost.model_fields if "ratio" not in name}
"""In order of interest: the first that applies to a point is its main metric. Stored tallies follow this order."""
COLUMNS = {name: column for column, name in enumerate(METRICS)}


def measure(replies: list[Reply], classes: list[str | None]) -> Array:
    """Each metric's total and weight: float64 [transmissions, metrics, 2]. One that does not apply weighs 0."""
    rows = [_measure(reply, truth) for reply, truth in zip(replies, classes, strict=True)]
    return np.array([[row.get(name, (0, 0)) for name in METRICS] for row in rows], float)


def _measure(reply: Reply, truth: str | None) -> dict[str, tuple[float, float]]:
    link = reply.link
    values: dict[str, float | None] = {
        "fer": reply.failed,
        "estimation_mse": link.estimation_mse,
        "retransmissions": link.retransmissions,
        **vars(reply.cost or Cost()),
    }
    pooled: dict[str, tuple[float, float]] = {
        "raw_ber": (round((link.raw_ber or 0) * link.raw_bits), link.raw_bits)
    }
    if prediction := reply.prediction:
        values["accuracy"] = None if truth is None else prediction.label == truth
        values["agreement"] = prediction.label == prediction.clean_label
    if reply.features:
        values["distortion"] = reply.features.distortion
    if image := reply.image:
        values["psnr_db"] = PERFECT_PSNR_DB if image.psnr_db is None else image.psnr_db
        values["ms_ssim"] = image.ms_ssim
    if payload := reply.payload:
        values["payload_fer"] = not payload.ok
        values["undetected"] = payload.ok and bool(payload.bit_errors)
        pooled["ber"] = (payload.bit_errors or 0, payload.num_bits)
    return pooled | {name: (value, 1) for name, value in values.items() if value is not None}
