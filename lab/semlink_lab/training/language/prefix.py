"""Prefix tuning (Li and Liang, 2021): the keys and values after which the frozen model best predicts a corpus."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from semlink.core.arrays import Array
from semlink.schemes.text.vocabulary import vocabulary
from semlink_lab.training.language.network import Network

START = (
    "<|endoftext|> we have read the report and we agree with most of it\n"
    " mr president i would like to ask the commission when it will give us an answer"
)
"""The prefix starts as this text's keys and values."""
BATCH, LEARNING_RATE, HELD_OUT = 16, 0.03, 0.04
GAPPED_SHARE, GAP_OPENS, GAP_GOES_ON = 0.3, 0.2, 0.6
"""Some sentences lose runs of words, so that the model learns to read on after a gap."""
IGNORED = -100


def fit_prefix(sentences: list[str], epochs: int, dtype: torch.dtype) -> Array:
    """float16 [layer, key or value, head, position, width]: the best on the sentences that are held out."""
    network, rng = Network(dtype), np.random.default_rng(0)
    split = len(sentences) - max(round(HELD_OUT * len(sentences)), 1)
    training, held_out = sentences[:split], sentences[split:]
    start = network.prefix_of(vocabulary().symbols(START))
    spread = start.std(dim=(3, 4), keepdim=True)
    change = torch.zeros_like(start, requires_grad=True)
    optimiser, steps = (
        torch.optim.Adam([change], LEARNING_RATE, (0.9, 0.99)),
        epochs * math.ceil(split / BATCH),
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / 20, 1 - step / steps)
    )
    best = _bits_a_word(network, start, held_out), start
    print(f"before tuning: {best[0]:.2f} bits a word", flush=True)
    for epoch in range(epochs):
        rows = [_tokens(each, rng if rng.random() < GAPPED_SHARE else None) for each in training]
        batches = list(_batches(rows))
        for index in rng.permutation(len(batches)):
            optimiser.zero_grad()
            _loss(network, start + spread * change, batches[index]).backward()
            optimiser.step()
            schedule.step()
        prefix = (start + spread * change).detach()
        cost = _bits_a_word(network, prefix, held_out)
        print(f"epoch {epoch + 1}: {cost:.2f} bits a word", flush=True)
        best = min(best, (cost, prefix), key=lambda pair: pair[0])
    return best[1].half().contiguous().numpy()


def _tokens(sentence: str, gaps: np.random.Generator | None = None) -> list[int]:
    """After a line break, as the scheme has the model read it."""
    tokens, in_gap = [vocabulary().line_break], False
    for word in sentence.split():
        was_in_gap, in_gap = (
            in_gap,
            gaps is not None and gaps.random() < (GAP_GOES_ON if in_gap else GAP_OPENS),
        )
        tokens += [vocabulary().gap] * (not was_in_gap) if in_gap else vocabulary().symbols(f" {word}")
    return tokens


def _batches(rows: list[list[int]]) -> Iterator[Tensor]:
    """Rows of like length, padded with gaps, which are never predicted."""
    ordered = [torch.tensor(row) for row in sorted(rows, key=len)]
    for first in range(0, len(ordered), BATCH):
        yield torch.nn.utils.rnn.pad_sequence(ordered[first : first + BATCH], True, vocabulary().gap)


def _loss(network: Network, prefix: Tensor, tokens: Tensor) -> Tensor:
    """In nats, summed."""
    targets = tokens[:, 1:].masked_fill(tokens[:, 1:] == vocabulary().gap, IGNORED)
    logits = network(tokens[:, :-1], prefix)[0]
    return functional.cross_entropy(
        logits.flatten(0, 1), targets.flatten(), ignore_index=IGNORED, reduction="sum"
    )


@torch.no_grad()
def _bits_a_word(network: Network, prefix: Tensor, sentences: list[str]) -> float:
    nats = sum(float(_loss(network, prefix, batch)) for batch in _batches(list(map(_tokens, sentences))))
    return nats / math.log(2) / sum(len(sentence.split()) for sentence in sentences)
