"""How well the class and the features of an image arrive."""

from semlink.core.arrays import Array
from semlink.core.reply import Reply
from semlink.metrics.base import Metric, Risks, Share
from semlink.plugins.registry import register

LOST_DISTORTION = 1.0
"""With no features, the error is the features themselves: their variances are 1, and their weights sum to 1."""


@register
class Accuracy(Share):
    name = "accuracy"
    label = "Top-1 accuracy"
    needs = "prediction"
    by_image = True
    rank = 10

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        found = reply.prediction
        return found.label == found.true_label if found and found.true_label is not None else None


@register
class Agreement(Share):
    name = "agreement"
    label = "Agreement with the clean prediction"
    needs = "prediction"
    by_image = True
    rank = 30

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        found = reply.prediction
        return found.label == found.clean_label if found else None


@register
class Distortion(Metric):
    name = "distortion"
    label = "Semantic distortion"
    needs = "features"
    least = 0
    rank = 70

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        return reply.features.distortion if reply.features else None

    def extremes(self, seen: Array, reply: Reply, risks: Risks) -> tuple[float, ...]:
        return (LOST_DISTORTION,) if risks.loss_rate else ()
