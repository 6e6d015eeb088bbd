"""How far the equalised symbols lie from those that were sent."""

from semlink.core.arrays import Array
from semlink.core.reply import Reply
from semlink.metrics.base import Metric
from semlink.plugins.registry import register


@register
class Evm(Metric):
    name = "evm_db"
    label = "EVM (dB)"
    better = "lower"
    needs = "link"
    rank = 73

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        return reply.link.evm_db
