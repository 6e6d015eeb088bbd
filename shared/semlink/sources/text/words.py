"""What counts as a word, for the budget and for the metrics."""

import re

HAN_AND_KANA = (
    "\u3005-\u3007\u3041-\u3096\u309d-\u30ff\u31f0-\u31ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\uff66-\uff9d"
    "\U0001aff0-\U0001b16f\U00020000-\U0003ffff"
)
MODIFIERS = "\u3099\u309a\uff9e\uff9f\ufe00-\ufe0f\U000e0100-\U000e01ef"
"""Voicing marks and variation selectors, which belong to the character before them."""
WORD = re.compile(rf"[{HAN_AND_KANA}][{MODIFIERS}]*|[^\s{HAN_AND_KANA}]+")


def word_spans(text: str) -> list[tuple[int, int]]:
    """The start and the end of each of `words`."""
    return [found.span() for found in WORD.finditer(text)]


def words(text: str) -> list[str]:
    """The runs between white space. Chinese and Japanese have no spaces, so each of their characters is a word.

    >>> words(" The vote,  明日 ")
    ['The', 'vote,', '明', '日']
    """
    return WORD.findall(text)
