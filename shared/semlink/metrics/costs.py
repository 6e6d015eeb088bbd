"""What a transmission spends: its retransmissions, and each field of the reply's `cost`."""

import math

from semlink.core.arrays import Array
from semlink.core.reply import Cost, Reply
from semlink.metrics.base import Metric, Risks
from semlink.plugins.registry import register

FIRST_COST_RANK = 100
DEEPER_FADE_FACTOR = 8
"""Where the rate follows the fade, a rare transmission may cost this many times the dearest one seen.

Under Rayleigh fading the chance of a cost above x falls as 1/x. With half this factor, the tuned link's
channel uses at 20 dB are covered only 93% of the time.
"""
FULL_RETRY_RATE = 0.01
"""HARQ's cost as a share of packets sent twice: about a tenth of them need about a tenth more parity."""


@register
class Retransmissions(Metric):
    name = "retransmissions"
    label = "Packets sent again"
    needs = "link"
    least = 0
    rank = 73

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        return reply.link.retransmissions

    def extremes(self, seen: Array, reply: Reply, risks: Risks) -> tuple[float, ...]:
        return (0, risks.max_retransmissions) if risks.loss_rate else ()


class CostMetric(Metric):
    """The field of the reply's `cost` that has this metric's name."""

    needs = "link"
    least = 0

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        return getattr(reply.cost, self.name, None)

    def extremes(self, seen: Array, reply: Reply, risks: Risks) -> tuple[float, ...]:
        follows_fade = risks.fading and (risks.adapts or seen.min() < seen.max())
        capped = math.isfinite(min(risks.max_channel_uses, risks.max_bandwidth_ratio))
        attempts = 1 + risks.max_retransmissions if risks.loss_rate else 1
        growth: float = max(attempts, DEEPER_FADE_FACTOR if follows_fade else 1)
        if self.name == "source_bits":  # they are never sent twice, and only a cap makes them follow the fade
            return (0,) if follows_fade and capped else ()
        if reply.cost and reply.cost.channel_uses:
            growth = min(growth, risks.max_channel_uses / reply.cost.channel_uses)
        if reply.cost and reply.cost.bandwidth_ratio:
            growth = min(growth, risks.max_bandwidth_ratio / reply.cost.bandwidth_ratio)
        dearest = (growth * seen.max(),) if growth > 1 else ()
        return (0, *dearest) if follows_fade and capped else dearest

    def rare_rate(self, risks: Risks) -> float:
        retry_rate = FULL_RETRY_RATE if risks.max_retransmissions else 0
        return min(risks.loss_rate + risks.deep_fade_rate + retry_rate, 1)


for _place, _name in enumerate(Cost.model_fields):
    _attributes = {
        "name": _name,
        "label": _name.replace("_", " ").capitalize(),
        "rank": FIRST_COST_RANK + _place,
    }
    register(type(_name.title().replace("_", ""), (CostMetric,), _attributes | {"__module__": __name__}))
