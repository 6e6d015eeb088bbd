"""A speed and a carrier frequency, as another way to give the Doppler shift: f_d = v · f_c / c."""

from pydantic import Field

from semlink.core.config import Config

SPEED_OF_LIGHT_KMH = 299_792_458 * 3.6


class MotionFields(Config):
    """Another way to give `doppler_hz`, which is then the speed times the carrier over the speed of light."""

    speed_kmh: float = Field(0, ge=0, description="rx's speed among the scatterers, in place of doppler_hz.")
    carrier_hz: float = Field(3.5e9, ge=1e3, le=1e13, description="With speed_kmh: the carrier frequency.")

    @property
    def hz_per_kmh(self) -> float:
        return self.carrier_hz / SPEED_OF_LIGHT_KMH

    @property
    def doppler_hz(self) -> float:
        return self.speed_kmh * self.hz_per_kmh
