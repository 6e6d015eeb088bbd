"""How far the waveform's peaks stand above its mean, which an amplifier must allow for."""

from semlink.core.arrays import Array
from semlink.core.reply import Reply
from semlink.metrics.base import Metric
from semlink.plugins.registry import register


@register
class Papr(Metric):
    name = "papr_db"
    label = "PAPR (dB)"
    better = "lower"
    needs = "link"
    least = 0
    rank = 74

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        return reply.link.papr_db
