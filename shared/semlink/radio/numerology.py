"""The numerology's fields, and the presets that fill in those that are not given."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any

from pydantic import Field

from semlink.core.config import Config, choice
from semlink.errors import InvalidInputError
from semlink.phy.ofdm import Ofdm

MIN_USED = 8
MAX_PILOTS = 512
"""Estimating from pilots takes time with the cube of their number."""
MIN_DEFAULT_PILOTS = 2


@dataclass(frozen=True)
class Preset:
    ofdm: Ofdm
    sample_rate_hz: float
    channel: str
    delay_spread_ns: float
    """Of the TDL profiles. At this spread, each one's last path and its delay filter end within the prefix."""

    @property
    def channel_defaults(self) -> dict[str, Any]:
        """The channel's fields, where they are not given."""
        return {name: getattr(self, name) for name in ("sample_rate_hz", "channel", "delay_spread_ns")}


PRESETS = {
    "paper-a": Preset(Ofdm(272, 72, 16), 1e6, "sui5", 1000),
    "802.11a": Preset(
        Ofdm(64, 16, 4, (6, 5), dc_null=True, pilot_frequencies=(-21, -7, 7, 21)), 20e6, "tdl-a", 30
    ),
    "5g-30khz": Preset(Ofdm(1024, 72, 36, (206, 206)), 30.72e6, "tdl-c", 100),
}
"""5G's is a 20 MHz carrier of 51 resource blocks. Its pilots are semlink's comb, at paper A's density.

30 ns and 100 ns are the short and the nominal delay spread of 3GPP TR 38.901.
"""


class Numerology(Config):
    """The shape of an OFDM symbol. A field that is not given is the preset's."""

    numerology: Annotated[str, *choice(PRESETS)] = Field(
        "paper-a",
        description="A preset for the fields below, and for channel, delay_spread_ns and sample_rate_hz.",
    )
    num_subcarriers: int | None = Field(None, ge=16, le=4096, description="The FFT's size: 272 for paper-a.")
    cyclic_prefix: int | None = Field(None, ge=0, le=4096, description="In samples: 72 for paper-a.")
    guard_subcarriers: int | None = Field(
        None,
        ge=0,
        le=2048,
        description="Empty subcarriers at each edge: 0 for paper-a, or 40 with channel=external.",
    )
    dc_null: bool | None = Field(None, description="Leave the subcarrier at DC empty: false for paper-a.")
    num_pilots: int | None = Field(
        None, ge=1, le=MAX_PILOTS, description="Pilot subcarriers in each OFDM symbol: 16 for paper-a."
    )

    @property
    def ofdm(self) -> Ofdm:
        """Raises if the fields cannot be honoured together."""
        return _build(
            self.numerology,
            self.num_subcarriers,
            self.cyclic_prefix,
            self.guard_subcarriers,
            self.dc_null,
            self.num_pilots,
        )


@lru_cache(maxsize=64)
def _build(
    name: str,
    size: int | None,
    prefix: int | None,
    guard: int | None,
    dc_null: bool | None,
    pilots: int | None,
) -> Ofdm:
    """With another size, the preset's guards and pilots keep their share, and its prefix at most its share."""
    preset = PRESETS[name].ofdm
    size = size or preset.size
    prefix = min(preset.prefix, preset.prefix * size // preset.size) if prefix is None else prefix
    if prefix > size:
        raise InvalidInputError(f"cyclic_prefix can be at most num_subcarriers, which is {size}")
    lower, upper = (edge * size // preset.size if guard is None else guard for edge in preset.guards)
    dc_null = preset.dc_null if dc_null is None else dc_null
    used = size - lower - upper - dc_null
    if used < MIN_USED:
        raise InvalidInputError(
            f"guard_subcarriers must leave at least {MIN_USED} of the {size} subcarriers in use"
        )
    pilots = pilots or max(preset.num_pilots * used // len(preset.used), MIN_DEFAULT_PILOTS)
    if pilots > used // 2:
        raise InvalidInputError(f"num_pilots can be at most {used // 2}, half of the used subcarriers")
    standard = (size, pilots, (lower, upper)) == (preset.size, preset.num_pilots, preset.guards)
    return Ofdm(size, prefix, pilots, (lower, upper), dc_null, preset.pilot_frequencies if standard else ())
