"""How well rx knows the channel."""

from semlink.core.arrays import Array
from semlink.core.reply import Reply
from semlink.metrics.base import Metric, Risks
from semlink.plugins.registry import register


@register
class EstimationMse(Metric):
    name = "estimation_mse"
    label = "Channel-estimation MSE"
    better = "lower"
    needs = "link"
    least = 0
    logarithmic = True
    rank = 72

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        return reply.link.estimation_mse

    def extremes(self, seen: Array, reply: Reply, risks: Risks) -> tuple[float, ...]:
        """Two curves with the same noise differ only where one of them sends again."""
        return (seen.min(), seen.max()) if risks.max_retransmissions else ()
