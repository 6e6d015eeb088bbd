"""How well a text's words arrived. Letter case and punctuation count, as part of the word that they touch."""

from typing import ClassVar

from semlink.core.arrays import Array
from semlink.core.reply import Reply
from semlink.metrics.base import Metric, Risks, Share
from semlink.plugins.registry import register
from semlink.sources.text.alignment import edit_distance
from semlink.sources.text.bleu import bleu
from semlink.sources.text.words import words


class TextMetric(Metric):
    """Words go wrong one at a time, with no frame lost. So however clean a sample is, any text may score the worst."""

    needs = "text"
    by_image = True

    def extremes(self, seen: Array, reply: Reply, risks: Risks) -> tuple[float, ...]:
        return 0, 1

    def rare_rate(self, risks: Risks) -> float:
        return 1


class Bleu(TextMetric):
    """A trial's mean is that of each sentence's score, as in DeepSC. White space alone scores 1 if exact, or 0."""

    order: ClassVar[int]
    better = "higher"
    least = 0
    most = 1

    def measure(self, sent: str, received: str, reply: Reply) -> float:
        return 1.0 if received == sent else bleu(words(sent), words(received), self.order)


@register
class Bleu1(Bleu):
    name = "bleu_1"
    label = "BLEU-1"
    order = 1
    rank = 26


@register
class Bleu2(Bleu):
    name = "bleu_2"
    label = "BLEU-2"
    order = 2
    rank = 27


@register
class Bleu3(Bleu):
    name = "bleu_3"
    label = "BLEU-3"
    order = 3
    rank = 27


@register
class Bleu4(Bleu):
    name = "bleu_4"
    label = "BLEU-4"
    order = 4
    rank = 27


@register
class Wer(TextMetric):
    """Substitutions, deletions and insertions over the words sent, so it can exceed 1. A trial pools all its words."""

    name = "wer"
    label = "Word error rate"
    better = "lower"
    least = 0
    rank = 28

    def measure(self, sent: str, received: str, reply: Reply) -> float:
        if not (reference := words(sent)):
            return float(received != sent)
        return edit_distance(reference, words(received)) / len(reference)

    def sample_size(self, reply: Reply) -> int:
        return max(len(words(reply.text.compared[0])), 1)


@register
class Exact(TextMetric, Share):
    name = "exact"
    label = "Texts exact"
    better = "higher"
    rank = 29

    def measure(self, sent: str, received: str, reply: Reply) -> float:
        return reply.text.exact
