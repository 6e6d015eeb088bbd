"""A free-running oscillator: y[n] = x[n] · exp(jθ[n]), where θ is a random walk that all antennas share.

Its steps have the variance 2π · phase_noise_hz / sample_rate_hz, which gives the carrier a Lorentzian spectrum of
that full width at half power. Each burst has a walk of its own, from a phase that is as uncertain as the time since
the session began makes it.
"""

import numpy as np
from pydantic import Field

from semlink.channel.impairment import BurstContext, Impairment
from semlink.channel.spec import ChannelSpec
from semlink.core import config
from semlink.core.arrays import Array
from semlink.errors import InvalidInputError
from semlink.phy.batches import phasors
from semlink.plugins.registry import register
from semlink.radio.config import RadioConfig


@register
class PhaseNoise(Impairment):
    name = "phase-noise"
    order = 2

    class Config(config.Config):
        phase_noise_hz: float = Field(
            0, ge=0, le=1e9, description="The 3 dB linewidth of the two oscillators together."
        )

    def check(self, spec: ChannelSpec, link: RadioConfig) -> None:
        if link.csi == "perfect":
            raise InvalidInputError(
                "phase_noise_hz cannot be used with csi=perfect, under which rx tracks no phase"
            )

    def apply(self, samples: Array, context: BurstContext) -> Array:
        steps = context.rng.standard_normal((samples.shape[1],))
        steps[0] *= context.start**0.5
        return samples * phasors(
            np.cumsum(steps) * (2 * np.pi * self.config.phase_noise_hz / context.sample_rate_hz) ** 0.5
        )
