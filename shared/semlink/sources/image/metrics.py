"""How well a picture, its class and its features arrive."""

import math

from semlink.core.arrays import Array
from semlink.core.reply import Reply
from semlink.metrics.base import Metric, Risks, Share
from semlink.plugins.registry import register

PERFECT_DB = 100.0
"""What a perfect picture counts as, so that a mean stays finite."""
LOST_DISTORTION = 1.0
"""With no features, the error is the features themselves: their variances are 1, and their weights sum to 1."""


@register
class Accuracy(Share):
    name = "accuracy"
    label = "Top-1 accuracy"
    better = "higher"
    needs = "prediction"
    by_image = True
    rank = 10

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        found = reply.prediction
        return found.label == found.true_label if found and found.true_label is not None else None


@register
class Agreement(Share):
    name = "agreement"
    label = "Agreement with the clean prediction"
    better = "higher"
    needs = "prediction"
    by_image = True
    rank = 30

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        found = reply.prediction
        return found.label == found.clean_label if found else None


@register
class Distortion(Metric):
    name = "distortion"
    label = "Semantic distortion"
    better = "lower"
    needs = "features"
    least = 0
    rank = 70

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        return reply.features.distortion if reply.features else None

    def extremes(self, seen: Array, reply: Reply, risks: Risks) -> tuple[float, ...]:
        return (LOST_DISTORTION,) if risks.loss_rate else ()


@register
class Psnr(Metric):
    name = "psnr_db"
    label = "PSNR (dB)"
    better = "higher"
    least = 0
    rank = 20

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        return reply.image.psnr_db if reply.image and reply.image.psnr_db is not None else PERFECT_DB


@register
class PooledPsnr(Psnr):
    """10 log₁₀(255² / the mean of the pictures' MSE)."""

    name = "pooled_psnr_db"
    label = "PSNR of the mean MSE (dB)"
    pooling = "error_db"
    rank = 45


@register
class MsSsim(Metric):
    name = "ms_ssim"
    label = "MS-SSIM"
    better = "higher"
    least = 0
    most = 1
    rank = 21

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        return reply.image.ms_ssim if reply.image else None


@register
class MsSsimDb(Metric):
    """−10 log₁₀(1 − MS-SSIM), of each picture."""

    name = "ms_ssim_db"
    label = "MS-SSIM (dB)"
    better = "higher"
    least = 0
    rank = 22

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        if reply.image is None or reply.image.ms_ssim is None:
            return None
        return -10 * math.log10(max(1 - reply.image.ms_ssim, 10 ** (-PERFECT_DB / 10)))
