"""What the three codecs of `text` have in common."""

from abc import ABC, abstractmethod
from typing import ClassVar

from semlink.core.arrays import Bits
from semlink.sources.source import Source
from semlink.sources.text.words import word_spans


class Coder(ABC):
    """A text that does not fit loses whole words, so rx can tell from their number whether it is exact."""

    bits_a_word: ClassVar[int]
    """Roughly, for English."""

    @abstractmethod
    def encode(self, source: Source, max_bits: int) -> Bits | None:
        """None if not one word fits."""

    @abstractmethod
    def decode(self, bits: Bits) -> list[bytes] | None:
        """The runs of words that were kept, in UTF-8, with a gap between each two; or None if this is no code.

        The first and the last may be empty. A lone run is the text's beginning, or all of it.
        """

    def style(self, bits: Bits) -> int | None:
        """The whole text's style, if the code has it. The words that were kept may look like another."""
        return None


def pieces_of(text: str) -> list[str]:
    """Each word with the white space before it. The last also has the white space after it."""
    ends = [end for _, end in word_spans(text)][:-1]
    return [text[start:end] for start, end in zip([0, *ends], [*ends, len(text)], strict=True)]
