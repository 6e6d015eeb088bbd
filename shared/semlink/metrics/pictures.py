"""PSNR and MS-SSIM, which the reply's `image` already holds."""

import math

from semlink.core.arrays import Array
from semlink.core.reply import Reply
from semlink.metrics.base import Metric
from semlink.plugins.registry import register

PERFECT_DB = 100.0
"""What a perfect picture counts as, so that a mean stays finite."""


@register
class Psnr(Metric):
    name = "psnr_db"
    label = "PSNR (dB)"
    least = 0
    rank = 20

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        return reply.image.psnr_db if reply.image and reply.image.psnr_db is not None else PERFECT_DB


@register
class MsSsim(Metric):
    name = "ms_ssim"
    label = "MS-SSIM"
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
    least = 0
    rank = 22

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        if reply.image is None or reply.image.ms_ssim is None:
            return None
        return -10 * math.log10(max(1 - reply.image.ms_ssim, 10 ** (-PERFECT_DB / 10)))
