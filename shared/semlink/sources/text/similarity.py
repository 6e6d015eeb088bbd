"""Sentence similarity: the cosine between two texts' embeddings under all-MiniLM-L6-v2 (Reimers and Gurevych, 2019)."""

import math
import threading
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from semlink.core.arrays import Array, read_only
from semlink.core.cancellation import stop_if_abandoned
from semlink.core.reply import Reply
from semlink.models.checkpoints import MINILM, MINILM_TOKENIZER, fetch
from semlink.models.graphs import ARTEFACTS, GraphSession, open_graph
from semlink.plugins.registry import register
from semlink.sources.text.metrics import TextMetric

if TYPE_CHECKING:
    from tokenizers import Tokenizer

GRAPH = ARTEFACTS / "minilm.onnx"
WEIGHTS = (
    *(f"embeddings.{name}." for name in ("word_embeddings", "position_embeddings", "token_type_embeddings")),
    "embeddings.LayerNorm.",
    "encoder.",
)
WINDOW_TOKENS = 254
"""With [CLS] and [SEP], the 256 after which sentence-transformers cuts a text for this model."""
KEPT_EMBEDDINGS = 512
"""A sweep meets each source at every point."""
_loading = threading.Lock()


@register
class Similarity(TextMetric):
    """1 for the same text, about 0 for an unrelated one, and 0 for a lost one. It ignores letter case."""

    name = "similarity"
    label = "Sentence similarity (MiniLM)"
    better = "higher"
    opt_in = True
    least = -1
    most = 1
    rank = 28

    @classmethod
    def own_fingerprint(cls) -> dict[str, str]:
        return {MINILM.repo: MINILM.sha256}

    def measure(self, sent: str, received: str, reply: Reply) -> float:
        return similarity(sent, received)


def similarity(sent: str, received: str) -> float:
    if received == sent or not (sent.strip() and received.strip()):
        return float(received == sent)
    return float(np.clip(embed(sent) @ embed(received), -1, 1))


@lru_cache(KEPT_EMBEDDINGS)
def embed(text: str) -> Array:
    """The mean of its tokens' states, at length 1: float64 [384]. A long text goes in windows of equal length."""
    with _loading:
        tokenizer, graph = _model()
    start, *tokens, end = tokenizer.encode(text).ids
    total = 0
    for window in np.array_split(np.array(tokens, np.int64), max(math.ceil(len(tokens) / WINDOW_TOKENS), 1)):
        stop_if_abandoned()
        (states,) = graph.run(None, {"tokens": np.concatenate([[start], window, [end]])})
        total += states.sum(axis=0, dtype=np.float64)
    return read_only(total / np.linalg.norm(total))


@cache
def _model() -> tuple["Tokenizer", GraphSession]:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(fetch(MINILM_TOKENIZER)))
    tokenizer.no_truncation()  # its file asks for exactly 128 tokens
    tokenizer.no_padding()
    return tokenizer, open_graph(GRAPH, MINILM, WEIGHTS, threads=1)
