"""How much each word of a text matters to its meaning.

A rare word says more than a common one. Negations come before all else, and then numbers and names. The lists of
words are English; digits and capitals are known in any language.
"""

import math
import re

import numpy as np

from semlink.core.arrays import Array
from semlink.schemes.text.vocabulary import MODEL_TOKENS, vocabulary

NEGATION, FACT = 10_000, 100
"""What a negation, and a number or a name, counts for. Any other word counts for 1 to 1 + RARITY_WEIGHT."""
RARITY_WEIGHT = 1.0
COMMON_BITS, RARE_BITS = 8, 15
"""The rarities between which a word's weight rises."""
NAME_MARGIN_BITS = 1.0
"""A word in small letters is a name if it is rarer by this much than with a capital."""
NEGATIONS = re.compile(r"no|not|never|neither|nor|none|nothing|nobody|nowhere|cannot|without|\w+n['’]t")
NUMBERS = re.compile(
    r".*\d.*|(zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(thir|four|fif|six|seven|eigh|nine)teen"
    r"|(twen|thir|for|fif|six|seven|eigh|nine)ty|half|first|second|third|dozen|hundred|thousand|(m|b|tr)illion)s?(-\w+)*"
)
CONTRACTED_I = re.compile(r"i['’](m|d|ll|ve)")
"""Like "I", these have a capital and are no names."""
TITLES = {"mr", "mrs", "ms", "dr"}
OFFICES = {"president", "commissioner", "chairman", "madam"}


def importance(words: list[str]) -> Array:
    has_small_letters = any(word != word.upper() for word in words)
    return np.array([_weight(*pair, has_small_letters) for pair in zip(["", *words], words, strict=False)])


def bare(word: str) -> str:
    """In small letters, without the punctuation around it."""
    found = re.search(r"\w(.*\w)?", word)
    return found.group().lower() if found else ""


def _weight(before: str, word: str, has_small_letters: bool) -> float:
    plain = "i" if CONTRACTED_I.fullmatch(bare(word)) else bare(word)
    if NEGATIONS.fullmatch(plain) or plain == "t":  # a transcript writes "don t"
        return NEGATION
    if not plain:
        return 1
    opens_sentence = not before or before.rstrip("\"'”’)").endswith((".", "!", "?"))
    has_capital = has_small_letters and word != word.lower() and plain != "i"
    if (
        NUMBERS.fullmatch(plain)
        or (has_capital and not opens_sentence)
        or _is_a_name(bare(before), plain, has_capital)
    ):
        return FACT
    return 1 + RARITY_WEIGHT * min(max((_rarity(plain) - COMMON_BITS) / (RARE_BITS - COMMON_BITS), 0), 1)


def _is_a_name(before: str, plain: str, has_capital: bool) -> bool:
    """Where capitals do not tell: it follows a title, is commoner with a capital, or is unknown and may be one."""
    if plain in TITLES | OFFICES or len(plain) == 1:
        return False
    capitalised = min(_rarity(plain.capitalize()), _rarity(plain.upper()))
    is_unknown = (has_capital or before in OFFICES) and _rarity(plain) > math.log2(MODEL_TOKENS)
    return before in TITLES or is_unknown or capitalised + NAME_MARGIN_BITS < _rarity(plain)


def _rarity(word: str) -> float:
    """In bits. Tokens are numbered roughly from the commonest, so by Zipf's law the number gives the frequency."""
    return sum(math.log2(symbol + 1) for symbol in vocabulary().symbols(f" {word}"))
