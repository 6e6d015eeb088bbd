"""A solid-state power amplifier (Rapp, 1991): y = x / (1 + (|x| / A)^2p)^(1/2p).

The input back-off is A², over the mean power that an antenna has when every used subcarrier carries energy 1. The
output is not scaled back up, so the power that compression takes is lost to the SNR too.
"""

import numpy as np
from pydantic import Field

from semlink.channel.impairment import BurstContext, Impairment
from semlink.channel.spec import ChannelSpec
from semlink.core import config
from semlink.core.arrays import Array
from semlink.errors import InvalidInputError
from semlink.plugins.registry import register
from semlink.radio.config import RadioConfig


@register
class RappAmplifier(Impairment):
    name = "amplifier"
    stage = "transmitter"

    class Config(config.Config):
        pa_backoff_db: float | None = Field(
            None,
            ge=-20,
            le=60,
            description="The input back-off of a Rapp amplifier at each transmit antenna.",
        )
        pa_smoothness: float = Field(2, ge=0.5, le=100, description="Rapp's p; a large one clips hard.")

    def check(self, spec: ChannelSpec, link: RadioConfig) -> None:
        if self.config.pa_backoff_db is None:
            raise InvalidInputError("pa_smoothness needs pa_backoff_db")

    def saturation(self, link: RadioConfig) -> float:
        """The amplitude A that the output tends to."""
        mean_power = len(link.ofdm.used) / link.ofdm.size / link.num_tx
        return float(mean_power**0.5 * 10 ** (self.config.pa_backoff_db / 20))

    def apply(self, samples: Array, context: BurstContext) -> Array:
        drive, exponent = np.abs(samples) / self.saturation(context.link), 2 * self.config.pa_smoothness
        larger, smaller = np.maximum(drive, 1), np.minimum(drive, 1)  # so that no power overflows
        return samples / (larger * (1 + (smaller / larger) ** exponent) ** (1 / exponent))
