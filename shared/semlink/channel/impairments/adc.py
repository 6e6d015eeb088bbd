"""A clipping ADC: I and Q each go to the middle of one of 2^adc_bits equal steps between ± full scale.

An automatic gain control sets each antenna's full scale for each burst, `adc_headroom_db` above the RMS of I or Q.
"""

import numpy as np
from pydantic import Field

from semlink.channel.impairment import BurstContext, Impairment
from semlink.channel.spec import ChannelSpec
from semlink.core import config
from semlink.core.arrays import Array
from semlink.errors import InvalidInputError
from semlink.phy.batches import TINY, power
from semlink.plugins.registry import register
from semlink.radio.config import RadioConfig


@register
class ClippingAdc(Impairment):
    name = "adc"
    stage = "receiver"
    order = 1

    class Config(config.Config):
        adc_bits: int | None = Field(
            None, ge=1, le=16, description="The resolution of rx's ADC, on I and on Q."
        )
        adc_headroom_db: float = Field(
            12, ge=-10, le=40, description="Its full scale over the RMS of I or Q."
        )

    def check(self, spec: ChannelSpec, link: RadioConfig) -> None:
        if self.config.adc_bits is None:
            raise InvalidInputError("adc_headroom_db needs adc_bits")

    def apply(self, samples: Array, context: BurstContext) -> Array:
        rms = np.sqrt(power(samples).mean(axis=1, keepdims=True) / 2)
        half = 2 ** (self.config.adc_bits - 1)
        step = rms * np.float32(10 ** (self.config.adc_headroom_db / 20) / half)
        levels = np.clip(np.floor(samples.view(np.float32) / (step + TINY)), -half, half - 1)
        return ((levels + np.float32(0.5)) * step).view(np.complex64)
