"""Wrong bits and lost transmissions."""

from semlink.core.arrays import Array
from semlink.core.reply import Reply
from semlink.metrics.base import Metric, Risks, Share
from semlink.plugins.registry import register

GUESSING = 0.5
"""The bit error rate of a transmission that is lost."""
BURST_FACTOR = 4
"""Uncoded bits on a steady channel are lost whole only with their header, and so only where many are wrong
anyway. A rare transmission is allowed this many times the errors of the worst one seen."""


class BitErrorRate(Metric):
    kind = "bit_rate"
    least = 0
    most = 1
    logarithmic = True


@register
class Ber(BitErrorRate):
    name = "ber"
    label = "Payload bit error rate"
    needs = "payload"
    rank = 40

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        return (reply.payload.bit_errors or 0) / reply.payload.num_bits if reply.payload else None

    def sample_size(self, reply: Reply) -> int:
        return reply.payload.num_bits if reply.payload else 0

    def extremes(self, seen: Array, reply: Reply, risks: Risks) -> tuple[float, ...]:
        independent = not risks.fading and reply.link.code == "none" and reply.image is None
        if independent or not risks.loss_rate:
            return (max(1 / self.sample_size(reply), min(BURST_FACTOR * seen.max(), GUESSING)),)
        return (0, GUESSING)


@register
class RawBer(BitErrorRate):
    name = "raw_ber"
    label = "Bit error rate before decoding"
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
class PayloadFer(Share):
    name = "payload_fer"
    label = "Payloads lost"
    needs = "payload"
    logarithmic = True
    rank = 41

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        return not reply.payload.ok if reply.payload else None


@register
class Fer(Share):
    name = "fer"
    label = "Frame error rate"
    needs = "link"
    logarithmic = True
    rank = 60

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        return reply.failed


@register
class Undetected(Share):
    name = "undetected"
    label = "Payloads wrong while marked ok"
    needs = "payload"
    logarithmic = True
    rank = 61

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        return reply.payload.ok and bool(reply.payload.bit_errors) if reply.payload else None
