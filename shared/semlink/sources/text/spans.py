"""A text as a decoder returns it: in spans, each marked by where its words came from."""

from typing import Any, Literal

from pydantic import Field, StrictBool, ValidationError, model_validator

from semlink.core.config import Strict
from semlink.errors import explain

MAX_CHARACTERS = 1 << 15
"""Twice the longest text that can be sent. It bounds the time and memory of scoring what a decoder returns."""
GAP_MARK = "[…]"


class Span(Strict):
    text: str = Field(strict=True, max_length=MAX_CHARACTERS)
    origin: Literal["received", "guessed", "gap"] = Field(
        description="A gap has no text: words were left out there, and not guessed."
    )

    @model_validator(mode="after")
    def _a_gap_is_empty(self) -> "Span":
        if self.origin == "gap" and self.text:
            raise ValueError("a gap has no text")
        return self


class DecodedText(Strict):
    spans: list[Span] = Field(max_length=MAX_CHARACTERS)
    exact: StrictBool = False
    """The decoder's claim that this is the text as it was sent."""

    @classmethod
    def of(cls, value: Any) -> "DecodedText":
        """From a string, which claims nothing, or from a dict of these fields. Raises ValueError."""
        if isinstance(value, str):
            value = {"spans": [{"text": str(value), "origin": "received"}] if value else []}
        if not isinstance(value, dict):
            raise ValueError("must be a string, or a dict of `spans` and `exact`")
        try:
            return cls.model_validate(value)
        except ValidationError as error:
            raise ValueError(f"cannot be used: {explain(error.errors())}") from None

    @model_validator(mode="after")
    def _is_consistent(self) -> "DecodedText":
        if len(self.text) > MAX_CHARACTERS:
            raise ValueError(f"it may have up to {MAX_CHARACTERS:,} characters")
        if self.exact and not self.is_whole:
            raise ValueError("an exact text has no gap and no guess")
        return self

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)

    @property
    def is_whole(self) -> bool:
        return all(span.origin == "received" for span in self.spans)

    @property
    def marked(self) -> str:
        """The text, with its guesses and gaps in brackets. White space stays outside them."""
        pieces: list[str] = []
        after_gap = False
        for span in self.spans:
            if not (piece := _marked(span)):
                continue
            is_gap = span.origin == "gap"
            if (is_gap or after_gap) and pieces and not (pieces[-1][-1].isspace() or piece[0].isspace()):
                pieces.append(" ")
            pieces.append(piece)
            after_gap = is_gap
        return "".join(pieces)


def _marked(span: Span) -> str:
    if span.origin == "gap":
        return GAP_MARK
    if span.origin == "guessed" and (guess := span.text.strip()):
        return span.text.replace(guess, f"[{guess}]", 1)
    return span.text
