"""A text, whose number of words both ends know."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any, ClassVar

from pydantic import Field, PositiveInt, model_validator

from semlink.core import config
from semlink.errors import InvalidInputError, TooLargeError
from semlink.plugins.registry import register
from semlink.sources.kind import Input, Size, SourceKind
from semlink.sources.text import lines
from semlink.sources.text.part import ReceivedText, differences
from semlink.sources.text.spans import DecodedText
from semlink.sources.text.words import words

ROUNDING = 1e-9
"""Keeps a product such as 8.2 × 15 from falling just short of its whole number."""


class TextSize(Size):
    """A text of white space alone counts as one word."""

    shape: tuple[PositiveInt]

    @property
    def num_words(self) -> int:
        return self.shape[0]

    @model_validator(mode="after")
    def _is_within_the_limit(self) -> "TextSize":
        if self.num_words > lines.MAX_BYTES // 2:
            raise ValueError(f"a text may have up to {lines.MAX_BYTES // 2:,} words")
        return self

    def __str__(self) -> str:
        return f"{self.num_words:,} word" + "s" * (self.num_words > 1)


class Text(config.Config):
    """The budget of a text."""

    uses_per_word: float | None = Field(
        None, gt=0, le=10_000, description="A cap on a text's channel uses, for each of its words."
    )


@register
class TextKind(SourceKind):
    name = "text"
    plural = "sentences"
    inputs: ClassVar[dict[str, Input]] = {"text": Input("A text, up to 16 KiB of UTF-8.", is_text=True)}
    suffixes = (".txt",)
    max_bytes = lines.MAX_BYTES
    rank = 90  # last, since a data set of any kind may have a licence or a list beside it
    baseline = "text"
    budgets = frozenset({"uses_per_word"})
    Config = Text
    Size = TextSize
    Part = ReceivedText

    def read(self, data: bytes) -> str:
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            raise InvalidInputError("the text is not UTF-8") from error

    def load_file(self, data: bytes) -> str:
        if len(data) > self.max_bytes:
            raise TooLargeError(
                f"the text is longer than {self.max_bytes >> 10} KiB of UTF-8; send it in parts, or by scheme=bits"
            )
        return self.read(data)

    @classmethod
    def examples(cls) -> tuple[str, str]:
        return (
            "the committee will not vote on the new budget before next week",
            "we have asked the council to report on this matter in june",
        )

    @classmethod
    def holds_many(cls, name: str, alone: bool) -> bool:
        return name.lower().endswith(cls.suffixes)

    @classmethod
    def item_places(
        cls, path: Path, alone: bool, allowed: Callable[[Path], bool]
    ) -> Iterable[tuple[int, str]]:
        for index, offset in enumerate(lines.offsets(path)):
            yield offset, f"{path.stem}-{index:06}{path.suffix}"

    @classmethod
    def item_file(cls, path: Path, file: IO[bytes], index: int) -> bytes:
        return lines.read_sentence(file, index)

    def size_of(self, value: str) -> TextSize:
        return TextSize(shape=(max(len(words(value)), 1),))

    def placeholder(self, size: TextSize) -> str:
        return " ".join(["the"] * size.num_words)

    def max_channel_uses(self, size: TextSize) -> int | None:
        uses = self.config.uses_per_word
        return math.floor(uses * size.num_words + ROUNDING) if uses else None

    def check(self, value: Any) -> dict[str, Any]:
        return DecodedText.of(value).model_dump()

    def guess(self, size: TextSize) -> str:
        return ""

    def report(self, sent: str | None, received: str | dict[str, Any], brief: bool) -> ReceivedText:
        decoded = DecodedText.of(received)
        text = decoded.text
        return ReceivedText(
            received=text,
            exact=decoded.exact if sent is None else decoded.is_whole and text == sent,
            marked=decoded.marked,
            spans=decoded.spans,
            differences=None if brief or sent is None else differences(sent, text),
        )

    def compare(self, sent: str | None, received: Any, brief: bool) -> ReceivedText:
        """A metric gets two strings, and finds the spans in the reply."""
        part: ReceivedText = super().compare(sent, received, brief)
        part.compared = sent, part.received
        return part
