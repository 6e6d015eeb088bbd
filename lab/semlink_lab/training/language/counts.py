"""The counts from which Huffman's code and rx's guesses follow."""

from collections import Counter

import numpy as np

from semlink.core.arrays import Array
from semlink.schemes.text.importance import FACT, TITLES, importance
from semlink.schemes.text.vocabulary import vocabulary
from semlink.sources.text.words import words

LEAST_OCCURRENCES = 10


def count(sentences: list[str]) -> dict[str, Array]:
    found = Counter(word for sentence in sentences for word in words(sentence))
    guessable = {
        tokens[0]: times
        for word, times in found.most_common()
        if times >= LEAST_OCCURRENCES
        and len(tokens := vocabulary().symbols(f" {word}")) == 1
        and _says_little(word)
    }
    return {
        "bytes": np.bincount(np.frombuffer("".join(sentences).encode(), np.uint8), minlength=256),
        "words": np.array([found.total()]),
        "tokens": np.array(list(guessable)),
        "occurrences": np.array(list(guessable.values())),
    }


def _says_little(word: str) -> bool:
    """It is no name, title, number or negation, and no letter that a contraction has left."""
    return importance([word])[0] < FACT and (len(word) > 1 or word in "ai") and word not in TITLES
