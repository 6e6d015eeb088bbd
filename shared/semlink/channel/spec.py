"""The channel's fields: which of them each channel honours, and the paths that they describe."""

from functools import lru_cache
from typing import Annotated

import numpy as np
from pydantic import Field, JsonValue

from semlink.channel.profiles import STANDARD, Profile, filter_reach
from semlink.core.arrays import Array
from semlink.core.config import Config, Neutral, choice
from semlink.errors import InvalidInputError
from semlink.phy.flat_fading import MAX_K_FACTOR
from semlink.phy.ofdm import Ofdm
from semlink.radio.config import MediumName

MAX_DOPPLER = 1e-3
"""In cycles a sample, so that moving taps may be joined by straight lines."""
MAX_DOPPLER_SPACINGS = 0.3
"""The same in subcarrier spacings, where the subcarriers interfere at about −8 dB."""
EXTERNAL = "external"
"""The channel that a flowgraph or a radio makes."""
WAVEFORM = {"sample_rate_hz", "feedback_ber"}
NOISY = WAVEFORM | {"snr_db"}
FADING = NOISY | {"doppler_hz", "speed_kmh", "carrier_hz", "feedback_delay_ms", "antenna_correlation"}
CHANNELS = (
    {
        "ideal": WAVEFORM,
        "awgn": NOISY,
        "rayleigh": FADING,
        "rician": FADING | {"k_factor"},
        "multipath": FADING | {"num_paths"},
        "bsc": {"crossover"},
    }
    | {
        name: FADING if table["unit"] == "us" else FADING | {"delay_spread_ns"}
        for name, table in STANDARD.items()
    }
    | {"custom": FADING | {"taps"}, EXTERNAL: WAVEFORM}
)
"""The fields that each channel honours, besides `channel` and `packet_loss`."""
PLAIN_FIELDS = {"fading", "equaliser"}
PLAIN_CHANNELS = {
    "awgn": PLAIN_FIELDS | {"snr_db"},
    "rayleigh": PLAIN_FIELDS | {"snr_db", "antenna_correlation"},
    "rician": PLAIN_FIELDS | {"snr_db", "k_factor", "antenna_correlation"},
    "ideal": PLAIN_FIELDS,
}
"""The same with waveform=none. The first is its default."""
CHANNELS_BY_WAVEFORM = {"ofdm": CHANNELS, "none": PLAIN_CHANNELS}
ChannelName = Annotated[str, *choice(CHANNELS)]


class ChannelFields(Config):
    """The propagation and the noise. None of it reaches rx."""

    waveform: Annotated[str, *choice(CHANNELS_BY_WAVEFORM), Neutral("ofdm")] = Field(
        "ofdm", description="none, an idealisation, is y = hx + n with no pilots or headers; rx knows h."
    )
    channel: ChannelName = Field(
        "sui5", description="The propagation model: by default the numerology's, or awgn with waveform=none."
    )
    snr_db: float = Field(10, ge=-50, le=100, description="Es/N0 of a complex symbol, on a used subcarrier.")
    fading: Annotated[str, *choice(["block", "fast"]), Neutral("block")] = Field(
        "block",
        description="With waveform=none: one h for a whole transmission, or a new one for each symbol.",
    )
    k_factor: float = Field(
        1, ge=0, le=MAX_K_FACTOR, description="rician: the line of sight's power over the rest; not in dB."
    )
    num_paths: int = Field(3, ge=1, le=128, description="multipath: equal paths, one sample apart.")
    crossover: float = Field(0.01, ge=0, le=0.5, description="bsc: the chance that a bit flips.")
    taps: str = Field("0:0", max_length=2000, description="custom: delay_us:power_db[:K] for each path.")
    delay_spread_ns: float = Field(
        1000, gt=0, le=1e5, description="TDL profiles: the RMS delay spread; the numerology's by default."
    )
    sample_rate_hz: float = Field(
        1e6, ge=1e3, le=1e9, description="Turns delays and shifts into samples; the numerology's by default."
    )
    doppler_hz: float = Field(0, ge=0, description="The largest Doppler shift.")
    feedback_delay_ms: float = Field(
        1,
        ge=0,
        le=1e4,
        description="With doppler_hz or speed_kmh: the pause after each frame, in which the CSI ages.",
    )
    antenna_correlation: float = Field(
        0,
        ge=0,
        le=1,
        description="Between the fades of neighbouring antennas, at each end: the Kronecker model.",
    )
    feedback_ber: float = Field(0, ge=0, le=0.5, description="The chance that a bit of the CSI report flips.")
    packet_loss: float = Field(0, ge=0, le=1, description="The share of a source's packets that are erased.")

    @property
    def medium(self) -> MediumName:
        return "bits" if self.channel == "bsc" else "symbols" if self.waveform == "none" else "waveform"

    @property
    def has_waveform(self) -> bool:
        return self.medium == "waveform"

    @property
    def flat_k_factor(self) -> float:
        """Of a channel of one path. It is infinite for one that does not fade."""
        return {"rayleigh": 0, "rician": self.k_factor}.get(self.channel, np.inf)


class ChannelSpec(ChannelFields):
    """All that the emulator does."""

    impairments: dict[str, dict[str, JsonValue]] = Field({}, description="The Config of each that is on.")
    fingerprints: dict[str, str] = Field({}, description="The hash of each that is a plug-in.")

    def __hash__(self) -> int:
        return hash(self.model_dump_json())


def max_doppler_hz(spec: ChannelFields, ofdm: Ofdm) -> float:
    return min(MAX_DOPPLER, MAX_DOPPLER_SPACINGS / ofdm.size) * spec.sample_rate_hz


@lru_cache(maxsize=64)
def profile_of(spec: ChannelFields, ofdm: Ofdm) -> Profile:
    """The channel's paths. Raises if its fields cannot be honoured together, or with this numerology."""
    if spec.doppler_hz > (limit := max_doppler_hz(spec, ofdm)):
        raise InvalidInputError(f"doppler_hz can be at most {limit:g} at this sample rate and numerology")
    samples_per_us = spec.sample_rate_hz * 1e-6
    if spec.channel in STANDARD:
        standard = STANDARD[spec.channel]
        unit_us = 1 if standard["unit"] == "us" else spec.delay_spread_ns / 1000
        paths = np.array(standard["paths"]) * [unit_us * samples_per_us, 1, 1]
    elif spec.channel == "custom":
        paths = _parse_taps(spec.taps) * [samples_per_us, 1, 1]
    elif spec.channel == "multipath":
        paths = np.arange(spec.num_paths)[:, None] * np.array([1.0, 0, 0])
    else:
        paths = np.array([[0, 0, spec.flat_k_factor]])
    delays, powers_db, k_factors = paths.T
    if delays.max() > ofdm.size:
        raise InvalidInputError(
            f"channel={spec.channel} has a delay of {delays.max():,.0f} samples at {samples_per_us:g} MS/s, and "
            f"the limit is num_subcarriers, {ofdm.size}; raise that, lower sample_rate_hz, or choose another channel"
        )
    return Profile.build(delays, powers_db, k_factors, filter_reach(ofdm.prefix))


def _parse_taps(text: str) -> Array:
    rule = "taps must be delay_us:power_db or delay_us:power_db:K for each path, with commas between paths"
    try:
        paths = [[float(value) for value in path.split(":")] for path in text.split(",")]
    except ValueError as error:
        raise InvalidInputError(rule) from error
    if any(len(path) not in (2, 3) for path in paths):
        raise InvalidInputError(rule)
    table = np.array([[*path, 0][:3] for path in paths])
    if len(table) > 64 or not ((table >= [0, -100, 0]) & (table <= [1e6, 100, np.inf])).all():
        raise InvalidInputError(
            "taps takes up to 64 paths, with delay and K from 0, and power within ±100 dB"
        )
    return table
