"""The scheme's own fields."""

from typing import Annotated

import numpy as np
from pydantic import Field

from semlink.core.config import Config, choice
from semlink.schemes.base.context import Context
from semlink.schemes.picture import digital, filters

MAX_FADE_MARGINS_DB = (3.0, 8.0), (7.0, 3.5)
"""At these two SNRs, the fade margins past which analog does better than digital, as measured on training photos."""


class PictureConfig(Config):
    effort: Annotated[str, *choice(digital.ENCODERS)] = Field(
        "normal", description="high encodes about ten times as slowly, for a better digital picture."
    )
    filter: Annotated[str, *choice(filters.SIZES)] = Field(
        "large", description="The learned filter at rx. small takes about half the time, and gains less."
    )
    mode: Annotated[str, *choice(["auto", "digital", "analog"])] = Field(
        "auto", description="auto chooses from the CSI and, where that leaves it open, from the picture."
    )
    stale_csi: bool | None = Field(
        None,
        description="Plan for a channel that moves on from its report; by default, where analog then does better.",
    )


def has_fresh_csi(config: PictureConfig, context: Context) -> bool:
    """Whether the report, or its forecast for a moving channel, is sure enough to choose a rate by."""
    state = context.state
    unsure = (
        state.fade_margin_db > np.interp(context.snr_db, *MAX_FADE_MARGINS_DB)
        if state.motion
        else state.moving or state.may_be_in_outage
    )
    return not state.assumed and not (unsure if config.stale_csi is None else config.stale_csi)
