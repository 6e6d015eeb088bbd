"""Wrong bits and lost transmissions."""

from semlink.core.arrays import Array
from semlink.core.reply import Reply
from semlink.metrics.base import Metric, Risks, Share
from semlink.plugins.registry import register

GUESSING = 0.5
"""The bit error rate of a transmission that is lost."""


class BitErrorRate(Metric):
    kind = "bit_rate"
    least = 0
    most = 1
    logarithmic = True


@register
class RawBer(BitErrorRate):
    name = "raw_ber"
    label = "Bit error rate before decoding"
    better = "lower"
    needs = "link"
    rank = 71

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        return reply.link.raw_ber

    def sample_size(self, reply: Reply) -> int:
        return reply.link.raw_bits

    def extremes(self, seen: Array, reply: Reply, risks: Risks) -> tuple[float, ...]:
        if risks.fading:
            return (0, GUESSING)
        return () if seen.any() else (1 / self.sample_size(reply),)


@register
class Fer(Share):
    name = "fer"
    label = "Frame error rate"
    better = "lower"
    needs = "link"
    logarithmic = True
    rank = 60

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        return reply.failed
