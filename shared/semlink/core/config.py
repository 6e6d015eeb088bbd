"""The base of everything that owns fields of /transmit."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

BundleName = Annotated[
    str,
    Field(pattern=r"^[a-z0-9][a-z0-9_.-]{0,63}$"),
    BeforeValidator(lambda name: name.strip().lower() if isinstance(name, str) else name),
]
"""The name of a task or a model, which is also its folder's."""


def _read_ratio(value: Any) -> Any:
    if not isinstance(value, str) or "/" not in value:
        return value
    try:
        top, bottom = map(float, value.split("/"))
        return top / bottom
    except (ValueError, ZeroDivisionError) as error:
        raise ValueError("must be a number or a fraction, such as 0.0625 or 1/16") from error


Ratio = Annotated[float, BeforeValidator(_read_ratio), WithJsonSchema({"type": "string", "format": "ratio"})]
"""A number that may be written as a fraction."""


class Strict(BaseModel):
    """A frozen model that refuses unknown fields, NaN and infinity."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


class Record:
    """The base of a dataclass that may cross HTTP. Its annotations cost nothing until it is read from JSON."""

    __pydantic_config__ = ConfigDict(extra="forbid", allow_inf_nan=False)


class Config(Strict):
    """A group of fields. Each becomes a field of /transmit, an option of the commands and a possible axis.

    >>> class Blur(Config):
    ...     radius: float = 1.0
    >>> Blur(radius="2.5").radius
    2.5
    """

    def idealisations(self) -> list[str]:
        """The chosen values that no real link could have, such as `csi=perfect`. The reply lists them."""
        return []


@dataclass(frozen=True)
class Neutral:
    """Marks the value of a field that asks for nothing, and so is accepted where the field is not.

    A default of 0 or False is neutral without the mark.
    """

    value: object


def plain(name: str) -> str:
    """A name without its letter case, hyphens and spaces, which never tell two values apart."""
    return re.sub(r"[\s_-]", "", name).lower()


def choice(names: Iterable[str]) -> Any:
    """Annotations for a field that takes one of `names`, in any letter case and with any hyphens or spaces."""
    known = {plain(name): name for name in names}

    def canonical(value: object) -> str:
        if type(value) is str and value in known.values():
            return value
        if not isinstance(value, str) or plain(value) not in known:
            raise ValueError(f"must be one of {', '.join(known.values())}")
        return known[plain(value)]

    return BeforeValidator(canonical), WithJsonSchema({"type": "string", "enum": list(known.values())})
