"""A text's part of the reply."""

from itertools import groupby
from operator import itemgetter

from pydantic import BaseModel, Field

from semlink.core import notebook
from semlink.core.reply import ReplyPart
from semlink.sources.text.alignment import Operation, align
from semlink.sources.text.spans import Span
from semlink.sources.text.words import words

SUMMARY_CHARACTERS = 200


class WordRun(BaseModel):
    """A run of words with one operation. Its words are joined by single spaces."""

    op: Operation
    sent: str
    received: str


class ReceivedText(ReplyPart):
    suffix = ".txt"

    received: str = Field(description="A lost text is empty.")
    exact: bool = Field(
        description="It is the text that was sent, with nothing guessed. Without the source, the decoder's claim."
    )
    marked: str = Field(description="The same, with a guess as [word] and a gap as […].")
    spans: list[Span]
    differences: list[WordRun] | None = Field(
        description="Its words aligned with the source's, by the fewest edits. Null without the source."
    )

    def file(self) -> bytes:
        return self.received.encode()

    def summary(self) -> str:
        if self.lost:
            return "lost"
        shown = self.marked[:SUMMARY_CHARACTERS] + "…" * (len(self.marked) > SUMMARY_CHARACTERS)
        return f"“{shown}”" + ", exact" * self.exact

    def _repr_html_(self) -> str | None:
        if self.lost:
            return None
        lines = "<br />".join(map(notebook.text, self.marked.splitlines()))
        return f'<p dir="auto" style="white-space:pre-wrap;overflow-wrap:anywhere">{lines}</p>'


def differences(sent: str, received: str) -> list[WordRun]:
    runs = []
    for operation, steps in groupby(align(words(sent), words(received)), itemgetter(0)):
        _, before, after = (" ".join(filter(None, column)) for column in zip(*steps, strict=True))
        runs.append(WordRun(op=operation, sent=before, received=after))
    return runs
