"""The link configuration: every field on which both ends agree beforehand. None depends on what the source holds."""

import math
from fractions import Fraction
from typing import Any, Self

from pydantic import BaseModel, Field, JsonValue

from semlink.core.config import Config, Ratio
from semlink.radio.config import Coding, Radio, RadioConfig
from semlink.radio.numerology import Numerology
from semlink.sources.image.fields import MAX_PICTURE_SIDE, Content, PictureSize


class Budget(Config):
    """What a transmission may cost. A scheme's default for one of these applies only when none is given."""

    budget_bits: int | None = Field(None, ge=1, le=1 << 24, description="Source bits, headers included.")
    max_channel_uses: int | None = Field(
        None,
        ge=1,
        le=10**9,
        description="A cap on cost.channel_uses, or with count_pilots on cost.total_uses.",
    )
    bandwidth_ratio: Ratio | None = Field(
        None,
        gt=0,
        le=16,
        description="The same cap ÷ the source's real values (3·height·width), such as 1/16.",
    )


LINK_OWNERS = (Numerology, Radio, Coding, Budget, Content)


class LinkConfig(Budget, Content, RadioConfig):
    """The radio's configuration, and what both ends agree on about the scheme and the source's size.

    A picture's fields and size stand by themselves, as the recordings of every release hold them.
    """

    scheme: str = Field(max_length=64)
    profile: str = Field(max_length=64)
    scheme_fields: dict[str, JsonValue] = Field({}, description="The scheme's own Config.")
    fingerprints: dict[str, str] = Field({}, description="The hash of each task, model and plug-in in use.")
    height: int | None = Field(None, ge=1, le=MAX_PICTURE_SIDE, description="Of a picture that goes whole.")
    width: int | None = Field(None, ge=1, le=MAX_PICTURE_SIDE)
    source_fields: dict[str, JsonValue] | None = Field(None, description="Any other kind of source's Config.")
    source_size: dict[str, JsonValue] | None = Field(None, description="Its Size, such as its shape.")

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    @staticmethod
    def storing(values: BaseModel, group: str) -> dict[str, Any]:
        """The link's fields that hold a kind's Config or Size. `group` is the one for any kind but a picture."""
        stored = values.model_dump(mode="json")
        return stored if isinstance(values, Content | PictureSize) else {group: stored or None}

    def fields_of_source(self, owner: type[Config]) -> dict[str, Any]:
        return (
            {"task": self.task, "max_side": self.max_side} if owner is Content else self.source_fields or {}
        )

    def size_of_source(self) -> dict[str, Any] | None:
        return {"height": self.height, "width": self.width} if self.height else self.source_size

    def for_size(self, size: Any, told: bool = True, cap: int | None = None) -> Self:
        """The link for a source of this size, with `bandwidth_ratio` and `cap` turned into `max_channel_uses`."""
        caps = [self.max_channel_uses, None if cap is None else max(int(cap), 1)]
        if self.bandwidth_ratio is not None:
            exact = Fraction(self.bandwidth_ratio).limit_denominator(10**9)  # 1/12 of 3,072 is 256, not 255
            caps.append(max(math.floor(exact * size.num_values), 1))
        update = self.storing(size, "source_size") if told else {}
        return self.model_copy(update=update | {"max_channel_uses": min(filter(None, caps), default=None)})
