"""The normalised mean squared error of an array."""

from semlink.core.arrays import Array
from semlink.core.reply import Reply
from semlink.metrics.base import Metric
from semlink.plugins.registry import register


@register
class NmseDb(Metric):
    """A trial's mean is that of each array's decibels."""

    name = "nmse_db"
    label = "NMSE (dB)"
    better = "lower"
    needs = "array"
    rank = 24

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        return reply.array.nmse_db


@register
class Nmse(Metric):
    """A trial's mean is the expectation that papers on CSI feedback give, before they take its decibels."""

    name = "nmse"
    label = "NMSE"
    better = "lower"
    needs = "array"
    least = 0
    logarithmic = True
    rank = 25

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        return None if reply.array.nmse_db is None else 10 ** (reply.array.nmse_db / 10)
