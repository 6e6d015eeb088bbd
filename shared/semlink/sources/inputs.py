"""What a request may bring, over all the kinds of source that are registered."""

from typing import Any

from semlink.sources.kind import KINDS, SourceKind


def ranked() -> list[type[SourceKind]]:
    return sorted(KINDS.all().values(), key=lambda kind: (kind.rank, kind.name))


def input_kinds() -> dict[str, type[SourceKind]]:
    """Every input of /transmit, with the first kind that takes it."""
    kinds: dict[str, type[SourceKind]] = {}
    for kind in ranked():
        for name in kind.inputs:
            kinds.setdefault(name, kind)
    return kinds


def max_source_bytes() -> int:
    return max(kind.max_bytes for kind in KINDS.all().values())


def is_given(kind: type[SourceKind], name: str, value: Any) -> bool:
    """Empty text is not given, as an empty field is not."""
    return value is not None and not (kind.inputs[name].is_text and isinstance(value, str) and not value)
