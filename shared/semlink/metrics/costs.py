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
PILOT_COSTS = ("total_uses", "bandwidth_ratio_with_pilots")
OVERHEADS = ("pilot_uses", "samples", "duration_ms", "feedback_bits")
"""The costs that grow with the number of bursts and rounds, however little data each carries."""
LABELS = {"total_uses": "Channel uses with pilots", "duration_ms": "Duration (ms)"}
"""Any other cost's label is its name, in words."""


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
            growth = self._within_cap(growth, attempts, reply.cost, risks)
        dearest = (growth * seen.max(),) if growth > 1 else ()
        return (0, *dearest) if follows_fade and capped else dearest

    def rare_rate(self, risks: Risks) -> float:
        retry_rate = FULL_RETRY_RATE if risks.max_retransmissions else 0
        return min(risks.loss_rate + risks.deep_fade_rate + retry_rate, 1)

    def _within_cap(self, growth: float, attempts: int, cost: Cost, risks: Risks) -> float:
        """How many times its value in `cost` this metric may be, where uncapped it could be `growth` times.

        A cap on the data alone does not hold the overhead, since each retry brings a preamble and a pause of its own.
        """
        total = cost.channel_uses + cost.pilot_uses
        counted = total if risks.counts_pilots else cost.channel_uses
        cap = risks.max_channel_uses
        if cost.bandwidth_ratio:
            cap = min(cap, counted * risks.max_bandwidth_ratio / cost.bandwidth_ratio)
        data = min(growth, cap / cost.channel_uses)
        overhead = max(data, attempts)
        if risks.counts_pilots and self.name in (*PILOT_COSTS, "bandwidth_ratio"):
            return min(growth, cap / total)
        if risks.counts_pilots and self.name == "pilot_uses":
            return min(overhead, cap / max(cost.pilot_uses, 1))
        if self.name in PILOT_COSTS:
            return (data * cost.channel_uses + overhead * cost.pilot_uses) / total
        return overhead if self.name in OVERHEADS else data


for _place, _name in enumerate(Cost.model_fields):
    _attributes = {
        "name": _name,
        "label": LABELS.get(_name, _name.replace("_", " ").capitalize()),
        "rank": FIRST_COST_RANK + _place,
    }
    register(type(_name.title().replace("_", ""), (CostMetric,), _attributes | {"__module__": __name__}))
