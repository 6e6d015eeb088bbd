"""What rx puts in the gaps. It knows how many words are missing, and has the language model write so many.

It guesses only common English words, and never a name, a number or a negation. Each guess is the word with the
greatest P(it comes next) × √P(it is among the missing words), with a word's count there taken to be Poisson.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy.special import pdtrc

from semlink.core.arrays import Array
from semlink.schemes.text import fitted
from semlink.schemes.text.importance import bare
from semlink.schemes.text.model import TRANSCRIPT, Reader, style_of
from semlink.schemes.text.vocabulary import vocabulary
from semlink.sources.text.lines import MAX_BYTES
from semlink.sources.text.words import words

ONLY_ENGLISH = {"the", "and", "that", "this", "with", "which", "have", "not", "you", "from"}
"""Prose is taken to be English if one of these arrived. A transcript always is."""
MAX_GUESSES = 20
"""In one gap. The rest of a longer one stays open."""


def guesses(runs: list[str], lengths: list[int], style: int | None) -> Iterator[str]:
    """The text of each gap between two runs, which is empty if rx does not guess.

    It stops guessing once the whole has the length of the longest text.
    """
    arrived = "".join(runs)
    style, free_bytes = style_of(arrived) if style is None else style, MAX_BYTES - len(arrived.encode())
    if style != TRANSCRIPT and not any(bare(word) in ONLY_ENGLISH for run in runs for word in words(run)):
        yield from [""] * len(lengths)
        return
    (tokens, rates), reader = _common_words(), Reader(style)
    unread, times_guessed = [vocabulary().line_break], np.zeros(len(tokens), int)
    for run, length in zip(runs, lengths, strict=False):
        unread += vocabulary().symbols(f" {run.lstrip()}") if run else []
        guessed: list[bytes] = []
        while len(guessed) < min(length, MAX_GUESSES) and free_bytes > 0:
            chances = pdtrc(times_guessed, sum(lengths) * rates)
            best = (reader.after(unread)[tokens] * np.sqrt(chances)).argmax()
            times_guessed[best] += 1
            unread = [int(tokens[best])]
            guessed.append(vocabulary().join(unread))
            free_bytes -= len(guessed[-1])
        unread += [vocabulary().gap] * (length > len(guessed))
        yield b"".join(guessed).decode()


@cache
def _common_words() -> tuple[Array, Array]:
    """The token of each word that may be guessed, and its share of the training text's words."""
    counts = fitted.counts()
    return counts["tokens"], counts["occurrences"] / counts["words"]
