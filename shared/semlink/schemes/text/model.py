"""The language model, which gives the same frequencies on any machine: all of its arithmetic is in integers.

semlink_lab/training/language/graph.py builds the graph, and gives the rules that make it exact.
"""

import hashlib
import re
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from semlink.core.arrays import Array
from semlink.core.cancellation import stop_if_abandoned
from semlink.errors import UnavailableError
from semlink.models.checkpoints import SMOLLM
from semlink.models.graphs import open_graph
from semlink.schemes.text import fitted
from semlink.schemes.text.shape import HEAD_WIDTH, KEY_HEADS, LAYERS, MAX_POSITIONS, ONE, SCALE_ONE
from semlink.schemes.text.vocabulary import MODEL_TOKENS, vocabulary
from semlink.schemes.text.weights import fixed_point, integer_weights

TRANSCRIPT, PROSE = STYLES = range(2)
"""What the model has read before a text: the prefix that was fitted on sentences in small letters, or `PRIMER`."""
PRIMER = (
    "<|endoftext|> The government said on Monday that prices had risen by 3% since last year.\n"
    " Hi Anna, can you call me when you get home? I'll be there at 6.\n"
    " It was not the first time that this had happened, and nobody was surprised."
)
KNOWN_ANSWER = "bb51ed1d8e9f5d5779486766d5996974d2dad72e622a1f4928528c5fc1554922"
"""The SHA-256 of the frequencies of `SELF_TEST` in each style."""
SELF_TEST = (198, 260, 5361, 314, 441)
TOKENS_A_RUN = 32
"""Bounds the memory of one run of the graph."""
OVERLAP = 32
"""When all positions are taken, the model starts again from the prefix and this many of the last tokens."""

Past = list[Array]
"""Each layer's keys and then its values: int64 [key head, position, width]."""


def style_of(text: str) -> int:
    """A transcript has small letters, and no capital or punctuation, as the literature prepares its sentences."""
    return TRANSCRIPT if re.fullmatch(r"[0-9\s]*[a-z][a-z0-9\s]*", text) else PROSE


class LanguageModel:
    def __init__(self) -> None:
        self._graph = open_graph(fitted.FOLDER / fitted.GRAPH_FILE, SMOLLM, convert=self._convert)
        self._past_names = [each.name for each in self._graph.get_inputs()[2:]]
        tuned = fixed_point(load_file(fitted.FOLDER / fitted.PREFIX_FILE)["prefix"])
        nothing = [np.zeros((KEY_HEADS, 0, HEAD_WIDTH), np.int64)] * 2 * LAYERS
        self.prefixes = {
            TRANSCRIPT: list(tuned.reshape(-1, *tuned.shape[2:])),
            PROSE: self.run(vocabulary().symbols(PRIMER), nothing)[1],
        }

    def _convert(self, checkpoint: Path) -> dict[str, Array]:
        """The graph's last matrix also embeds the tokens, which is done here."""
        weights = integer_weights(checkpoint)
        self._levels, self._steps = weights["embedding"], weights["embedding.scale"]
        return weights

    def run(self, tokens: Sequence[int], past: Past) -> tuple[Array, Past]:
        """After each token, the next one's frequencies: int64 [tokens, vocabulary], at most 2³⁰. And the new past."""
        stop_if_abandoned()
        chosen, first = np.array(tokens), past[0].shape[1]
        embedded = self._levels[:, chosen].T * self._steps[chosen, None] // (SCALE_ONE // ONE)
        inputs = {"embedded": embedded[None], "positions": first + np.arange(len(tokens), dtype=np.int64)}
        frequencies, *past = self._graph.run(None, inputs | dict(zip(self._past_names, past, strict=True)))
        return frequencies[0], past

    def answer(self) -> str:
        """What must equal `KNOWN_ANSWER`."""
        frequencies = np.stack([self.run(SELF_TEST, self.prefixes[style])[0] for style in STYLES])
        return hashlib.sha256(frequencies.astype("<i8").tobytes()).hexdigest()


class Reader:
    """The model part of the way through a text. Its frequencies do not depend on how many tokens come at once."""

    def __init__(self, style: int) -> None:
        self._model = language_model()
        self._past = self._prefix = self._model.prefixes[style]
        self._tokens: list[int] = []

    def after(self, symbols: Sequence[int]) -> Array:
        """The frequencies of the token that follows them all."""
        return deque(self.read(symbols), maxlen=1)[0]

    def read(self, symbols: Sequence[int]) -> Iterator[Array]:
        """After each symbol, the next token's frequencies. A symbol that is no token is read as an ellipsis."""
        tokens, done = [each if each < MODEL_TOKENS else vocabulary().gap for each in symbols], 0
        while done < len(tokens):
            if self._past[0].shape[1] == MAX_POSITIONS:
                self._past = self._model.run(self._tokens[-OVERLAP:], self._prefix)[1]
            part = tokens[done : done + min(TOKENS_A_RUN, MAX_POSITIONS - self._past[0].shape[1])]
            frequencies, self._past = self._model.run(part, self._past)
            self._tokens += part
            done += len(part)
            yield from frequencies


_loading = threading.Lock()


def language_model() -> LanguageModel:
    with _loading:
        return _checked_model()


@cache
def _checked_model() -> LanguageModel:
    if (model := LanguageModel()).answer() != KNOWN_ANSWER:
        raise UnavailableError(
            "the language model fails its self-test here, so it would misread another machine's text; "
            "install semlink, onnxruntime and tokenizers again, or use codec=huffman"
        )
    return model
