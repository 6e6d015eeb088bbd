"""The scheme's own fields."""

from typing import Annotated

from pydantic import Field

from semlink.core.config import Config, choice

LOSSY_PACKET_MS = 1000


class SpeechConfig(Config):
    codec: Annotated[str, *choice(["mimi", "opus", "g711"])] = Field(
        "mimi", description="mimi is a neural codec; opus and g711 are the baselines."
    )
    protection: Annotated[str, *choice(["auto", "equal"])] = Field(
        "auto", description="If tx does not know the fade, auto protects Mimi's first codebooks the most."
    )
    packet_ms: int = Field(
        4000,
        ge=80,
        le=7000,
        description=f"The most speech in one packet; with packet_loss, {LOSSY_PACKET_MS} by default.",
    )
    expected_loss: float = Field(
        0,
        ge=0,
        le=1,
        description="The share of lost packets that the codec plans for; by default, packet_loss.",
    )
