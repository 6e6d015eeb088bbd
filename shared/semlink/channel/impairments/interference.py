"""An interferer at rx's antennas: y[n] = x[n] + √(P / SIR) · i(t), where i has a mean power of 1 over all time.

P is the signal's nominal power, the used subcarriers over the FFT's size, and is never measured on a burst. The
interferer is added after the frequency offset, the clock offset and the phase noise, which are tx's against rx's. So
its frequency and timing are those that rx sees, whatever tx's oscillators do.
"""

from typing import Annotated

import numpy as np
from pydantic import Field

from semlink.channel import interferers
from semlink.channel.impairment import BurstContext, Impairment
from semlink.channel.spec import ChannelSpec
from semlink.core import config
from semlink.core.arrays import Array
from semlink.errors import InvalidInputError, listed
from semlink.phy.ofdm import Ofdm
from semlink.plugins.registry import register
from semlink.radio.config import CAPACITY, RadioConfig

NONE = "none"
FIELDS_OF = {
    NONE: (),
    "tone": ("sir_db", "interference_hz"),
    "band": ("sir_db", "interference_hz", "interference_share"),
    "pulse": ("sir_db", "interference_share", "interference_pulse_ms"),
    "ofdm": ("sir_db",),
}
"""The fields that each kind of interferer honours."""
DEFAULT_SIR_DB = 10.0
DEFAULT_SHARE = 0.1
DEFAULT_PULSE_SYMBOLS = 3.37
"""Not a simple fraction, so that successive pulses fall differently on the OFDM symbols."""

InterferenceKind = Annotated[str, *config.choice(FIELDS_OF), config.Neutral(NONE)]


@register
class Interference(Impairment):
    name = "interference"
    order = 100

    class Config(config.Config):
        interference: InterferenceKind = Field(
            NONE, description="An interferer: a tone, a band of noise, pulses of noise, or another OFDM link."
        )
        sir_db: float | None = Field(
            None,
            ge=-50,
            le=100,
            description="The signal's power over the interferer's, across the whole band and all time; "
            f"{DEFAULT_SIR_DB:g} by default.",
        )
        interference_hz: float | None = Field(
            None,
            description="tone, band: its centre, from the carrier; by default drawn within the used band.",
        )
        interference_share: float | None = Field(
            None,
            ge=0.001,
            le=1,
            description=f"band, pulse: its share of the used band, or of the time; {DEFAULT_SHARE:g} by default.",
        )
        interference_pulse_ms: float | None = Field(
            None,
            gt=0,
            le=1e4,
            description=f"pulse: the length of each; {DEFAULT_PULSE_SYMBOLS:g} OFDM symbols by default.",
        )

    def check(self, spec: ChannelSpec, link: RadioConfig) -> None:
        kind = self.config.interference
        for name, value in self.config:
            if name != "interference" and value is not None and name not in FIELDS_OF[kind]:
                kinds = listed((other for other, names in FIELDS_OF.items() if name in names), "or")
                instead = "" if kind == NONE else f", not {kind}"
                raise InvalidInputError(f"{name} needs interference={kinds}{instead}")
        if link.code == CAPACITY:
            raise InvalidInputError(
                "interference cannot be used with code=capacity, whose bound counts only the noise"
            )
        if self.config.interference_hz is not None:
            self._check_frequency(link.ofdm, spec.sample_rate_hz)
        if self._pulse_samples(link.ofdm, spec.sample_rate_hz) < 1:
            raise InvalidInputError(
                f"interference_pulse_ms must be at least one sample, which is {1e3 / spec.sample_rate_hz:g} ms"
            )

    def apply(self, samples: Array, context: BurstContext) -> Array:
        ofdm = context.link.ofdm
        sir_db = DEFAULT_SIR_DB if self.config.sir_db is None else self.config.sir_db
        power = len(ofdm.used) / ofdm.size * 10 ** (-sir_db / 10)
        return samples + np.float32(power**0.5) * self._waveform(len(samples), samples.shape[1], context)

    def _waveform(self, num_antennas: int, num_samples: int, context: BurstContext) -> Array:
        ofdm, times = context.link.ofdm, range(context.start, context.start + num_samples)
        rng = context.lasting_rng()
        place = rng.random()

        def streams(block: int) -> np.random.Generator:
            return context.lasting_rng(1 + block)

        match self.config.interference:
            case "tone":
                phases = rng.uniform(0, 2 * np.pi, num_antennas)
                return interferers.tone(times, self._centre(place, context), phases)
            case "band":
                centre, width = self._centre(place, context), self._width(ofdm)
                return interferers.band_noise(times, centre, width, ofdm, num_antennas, streams)
            case "pulse":
                length = self._pulse_samples(ofdm, context.sample_rate_hz)
                return interferers.pulses(times, length, self._share, place, num_antennas, streams)
            case _:
                advance = int(place * ofdm.symbol_samples)
                return interferers.other_link(times, ofdm, advance, context.other_fade(), streams)

    @property
    def _share(self) -> float:
        return float(self.config.interference_share or DEFAULT_SHARE)

    def _width(self, ofdm: Ofdm) -> float:
        """In cycles a sample. A tone has none."""
        low, high = _used_band(ofdm)
        return self._share * (high - low) if self.config.interference == "band" else 0

    def _centre(self, place: float, context: BurstContext) -> float:
        """In cycles a sample. Unless it is given, `place` from 0 to 1 moves the interferer across the used band."""
        if self.config.interference_hz is not None:
            return float(self.config.interference_hz) / context.sample_rate_hz
        (low, high), width = _used_band(context.link.ofdm), self._width(context.link.ofdm)
        return low + width / 2 + place * (high - low - width)

    def _pulse_samples(self, ofdm: Ofdm, sample_rate_hz: float) -> int:
        if self.config.interference_pulse_ms is None:
            return round(DEFAULT_PULSE_SYMBOLS * ofdm.symbol_samples)
        return round(float(self.config.interference_pulse_ms) * 1e-3 * sample_rate_hz)

    def _check_frequency(self, ofdm: Ofdm, sample_rate_hz: float) -> None:
        if abs(self.config.interference_hz) > (limit := (1 - self._width(ofdm)) * sample_rate_hz / 2):
            raise InvalidInputError(
                f"interference_hz must be within ±{int(limit):,} Hz, so that the {self.config.interference} lies "
                "within half the sample rate"
            )


def _used_band(ofdm: Ofdm) -> tuple[float, float]:
    """Its edges in cycles a sample, half a spacing beyond the outermost used subcarriers."""
    used = ofdm.frequencies[ofdm.used]
    return (int(used.min()) - 0.5) / ofdm.size, (int(used.max()) + 0.5) / ofdm.size
