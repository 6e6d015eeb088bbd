"""IQ imbalance in rx's mixer: y = μ·x + ν·conj(x), with μ = (1 + g·e^(−jφ)) / 2 and ν = (1 − g·e^(+jφ)) / 2.

The I branch is true. The Q branch has the gain g, and its oscillator is ahead by φ. Each subcarrier then hears its
mirror image at |ν / μ|². rx does not correct this, and counts it as noise.
"""

import cmath
import math

from pydantic import Field

from semlink.channel.impairment import BurstContext, Impairment
from semlink.core import config
from semlink.core.arrays import Array
from semlink.plugins.registry import register


@register
class IqImbalance(Impairment):
    name = "iq-imbalance"
    stage = "receiver"

    class Config(config.Config):
        iq_gain_db: float = Field(
            0, ge=-10, le=10, description="The gain of rx's Q branch over its I branch."
        )
        iq_phase_deg: float = Field(0, ge=-45, le=45, description="The phase error of rx's Q branch.")

    def coefficients(self) -> tuple[complex, complex]:
        """μ and ν."""
        branch = cmath.rect(10 ** (self.config.iq_gain_db / 20), math.radians(self.config.iq_phase_deg))
        return (1 + branch.conjugate()) / 2, (1 - branch) / 2

    def apply(self, samples: Array, context: BurstContext) -> Array:
        direct, image = self.coefficients()
        return direct * samples + image * samples.conj()
