"""The link configuration: every field on which both ends agree beforehand. None depends on what the source holds."""

import math
from fractions import Fraction
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, JsonValue, WithJsonSchema

from semlink.core.config import BundleName, Config
from semlink.radio.config import Coding, Radio, RadioConfig
from semlink.radio.numerology import Numerology

MAX_PICTURE_SIDE = 8192


def _read_ratio(value: Any) -> Any:
    if not isinstance(value, str) or "/" not in value:
        return value
    try:
        top, bottom = map(float, value.split("/"))
        return top / bottom
    except (ValueError, ZeroDivisionError) as error:
        raise ValueError("must be a number or a fraction, such as 0.0625 or 1/16") from error


Ratio = Annotated[
    float,
    Field(gt=0, le=16),
    BeforeValidator(_read_ratio),
    WithJsonSchema({"type": "string", "format": "ratio"}),
]


class Budget(Config):
    """What a transmission may cost. A scheme's default for one of these applies only when none is given."""

    budget_bits: int | None = Field(None, ge=1, le=1 << 24, description="Source bits, headers included.")
    max_channel_uses: int | None = Field(None, ge=1, le=10**9, description="A cap on cost.channel_uses.")
    bandwidth_ratio: Ratio | None = Field(
        None, description="A cap on cost.channel_uses ÷ (3·height·width), such as 1/16."
    )


class Content(Config):
    """What is taken from a picture. Each scheme says which of these it honours."""

    task: BundleName | None = Field(None, description="The classifier that rx runs; GET /tasks lists them.")
    max_side: int | None = Field(
        None, ge=1, le=MAX_PICTURE_SIDE, description="A larger picture is scaled down, keeping its shape."
    )


LINK_OWNERS = (Numerology, Radio, Coding, Budget, Content)


class LinkConfig(Budget, Content, RadioConfig):
    """The radio's configuration, and what both ends agree on about the scheme and the source's size."""

    scheme: str = Field(max_length=64)
    profile: str = Field(max_length=64)
    scheme_fields: dict[str, JsonValue] = Field({}, description="The scheme's own Config.")
    fingerprints: dict[str, str] = Field({}, description="The hash of each task, model and plug-in in use.")
    height: int | None = Field(None, ge=1, le=MAX_PICTURE_SIDE, description="Of a picture that goes whole.")
    width: int | None = Field(None, ge=1, le=MAX_PICTURE_SIDE)

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    def for_picture(self, height: int, width: int) -> Self:
        """The link for a picture of this size, with `bandwidth_ratio` turned into `max_channel_uses`."""
        caps = [self.max_channel_uses]
        if self.bandwidth_ratio is not None:
            exact = Fraction(self.bandwidth_ratio).limit_denominator(10**9)  # 1/12 of 3,072 is 256, not 255
            caps.append(max(math.floor(exact * 3 * height * width), 1))
        update: dict[str, Any] = {"max_channel_uses": min(filter(None, caps), default=None)}
        return self.model_copy(update=update | ({"height": height, "width": width} if self.max_side else {}))
