"""Wrong bits and lost payloads."""

from semlink.core.arrays import Array
from semlink.core.reply import Reply
from semlink.metrics.base import Risks, Share
from semlink.metrics.error_rates import GUESSING, BitErrorRate
from semlink.plugins.registry import register

BURST_FACTOR = 4
"""Uncoded bits on a steady channel are lost whole only with their header, and so only where many are wrong
anyway. A rare transmission is allowed this many times the errors of the worst one seen."""


@register
class Ber(BitErrorRate):
    name = "ber"
    label = "Payload bit error rate"
    better = "lower"
    needs = "payload"
    rank = 40

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        return (reply.payload.bit_errors or 0) / reply.payload.num_bits if reply.payload else None

    def sample_size(self, reply: Reply) -> int:
        return reply.payload.num_bits if reply.payload else 0

    def extremes(self, seen: Array, reply: Reply, risks: Risks) -> tuple[float, ...]:
        independent = (
            not risks.fading and reply.link.code == "none" and not (reply.cost and reply.cost.bandwidth_ratio)
        )
        if independent or not risks.loss_rate:
            return (max(1 / self.sample_size(reply), min(BURST_FACTOR * seen.max(), GUESSING)),)
        return (0, GUESSING)


@register
class PayloadFer(Share):
    name = "payload_fer"
    label = "Payloads lost"
    better = "lower"
    needs = "payload"
    logarithmic = True
    rank = 41

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        return not reply.payload.ok if reply.payload else None


@register
class Undetected(Share):
    name = "undetected"
    label = "Payloads wrong while marked ok"
    better = "lower"
    needs = "payload"
    logarithmic = True
    rank = 61

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        return reply.payload.ok and bool(reply.payload.bit_errors) if reply.payload else None
