"""The base of everything that owns fields of /transmit."""

import re
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, WithJsonSchema


def choice(names: Iterable[str]) -> Any:
    """Annotations for a field that takes one of `names`, in any letter case and with any hyphens or spaces."""

    def plain(name: str) -> str:
        return re.sub(r"[\s_-]", "", name).lower()

    known = {plain(name): name for name in names}

    def canonical(value: object) -> str:
        if not isinstance(value, str) or plain(value) not in known:
            raise ValueError(f"must be one of {', '.join(known.values())}")
        return known[plain(value)]

    return BeforeValidator(canonical), WithJsonSchema({"type": "string", "enum": list(known.values())})


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)
