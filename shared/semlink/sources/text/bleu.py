"""BLEU (Papineni et al., 2002) of one text against its source."""

import math
from collections import Counter
from collections.abc import Sequence


def bleu(sent: Sequence[str], received: Sequence[str], order: int) -> float:
    """min(1, exp(1 − |sent| / |received|)) × the geometric mean of the clipped precisions of 1- to n-grams.

    n is `order`, or the number of received words if that is smaller. There is no smoothing.

    >>> round(bleu("the vote is today".split(), "the vote is now".split(), 2), 4)
    0.7071
    """
    if not received:
        return 0.0
    precisions = [
        (_ngrams(received, n) & _ngrams(sent, n)).total() / (len(received) - n + 1)
        for n in range(1, min(order, len(received)) + 1)
    ]
    brevity_penalty = min(1.0, math.exp(1 - len(sent) / len(received)))
    return brevity_penalty * math.pow(math.prod(precisions), 1 / len(precisions))


def _ngrams(words: Sequence[str], n: int) -> Counter[tuple[str, ...]]:
    return Counter(zip(*(words[start:] for start in range(n)), strict=False))
