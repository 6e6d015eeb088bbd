"""At rx: from the runs of words that arrived to a text in which every gap and every guess is marked."""

from typing import Any

from semlink.schemes.text.guessing import guesses
from semlink.sources.text.lines import MAX_BYTES
from semlink.sources.text.words import words


def rebuild(
    encoded: list[bytes], num_words: int, guess: bool, style: int | None = None
) -> dict[str, Any] | None:
    """What `Decoded` takes, or None if tx cannot have sent these runs."""
    try:
        runs = [run.decode() for run in encoded]
    except UnicodeDecodeError:
        return None
    missing = num_words - max(sum(len(words(run)) for run in runs), 1)
    if missing < len(runs) - 1 or not 0 < sum(map(len, encoded)) <= MAX_BYTES:
        return None
    if not missing:
        return {"spans": [_span(runs[0], "received")], "exact": True}
    if len(runs) == 1:  # the text's end is missing
        runs.append("")
    # rx is not told each gap's length, and takes them to be alike.
    lengths = [len(range(gap, missing, len(runs) - 1)) for gap in range(len(runs) - 1)]
    fillings = guesses(runs, lengths, style) if guess else [""] * len(lengths)
    spans = [_span(runs[0], "received")] if runs[0] else []
    for length, filling, run in zip(lengths, fillings, runs[1:], strict=True):
        spans += [_span(filling, "guessed")] if filling else []
        spans += [_span("", "gap")] * (len(words(filling)) < length)
        spans += [_span(run if run[0].isspace() else f" {run}", "received")] if run else []
    if not runs[0]:
        first = next(span for span in spans if span["text"])
        first["text"] = first["text"].lstrip()
    return {"spans": spans, "exact": False}


def _span(text: str, origin: str) -> dict[str, str]:
    return {"text": text, "origin": origin}
