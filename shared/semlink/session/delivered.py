"""A transmission that is over."""

from dataclasses import dataclass
from typing import Any

from semlink.core.decoded import Decoded
from semlink.schemes.base.context import Context


@dataclass(frozen=True)
class Delivered:
    """One transmission, ready to be scored."""

    decoded: Decoded
    context: Context
    modulation: str | None = None
    code: str | None = None
    notes: Any = None
    reason: str | None = None
    """What tx knows of why something may be missing."""
    refused: bool = False
    """The source does not fit `budget_bits`, on any channel."""
