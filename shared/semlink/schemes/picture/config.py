"""The scheme's own fields."""

from typing import Annotated

from pydantic import Field

from semlink.core.config import Config, choice
from semlink.schemes.base.context import Context
from semlink.schemes.picture import digital


class PictureConfig(Config):
    effort: Annotated[str, *choice(digital.ENCODERS)] = Field(
        "normal", description="high encodes about four times as slowly, for a better digital picture."
    )
    mode: Annotated[str, *choice(["auto", "digital", "analog"])] = Field(
        "auto", description="auto chooses from the CSI and, where that leaves it open, from the picture."
    )
    stale_csi: bool | None = Field(
        None,
        description="Plan for a channel that moves on from its report; by default, if that shows motion or is late.",
    )


def has_fresh_csi(config: PictureConfig, context: Context) -> bool:
    stale = context.state.moving if config.stale_csi is None else config.stale_csi
    return not context.state.assumed and not stale
