"""A sample clock offset: y[n] = x(n / (1 + ε)), where rx's clock is fast by ε = clock_offset_ppm · 10⁻⁶.

x(t) is the band-limited signal through the samples. rx knows where each live burst starts, so n counts from there.
"""

import math

from pydantic import Field

from semlink.channel.impairment import BurstContext, Impairment
from semlink.core import config
from semlink.core.arrays import Array
from semlink.phy import sync
from semlink.plugins.registry import register

RINGING_SAMPLES = 128
"""Between its samples a burst rings on after its end, and rx needs that to interpolate the last symbol."""


@register
class ClockOffset(Impairment):
    name = "clock-offset"
    is_offset = True
    order = -1

    class Config(config.Config):
        clock_offset_ppm: float = Field(
            0,
            ge=-sync.MAX_CLOCK_PPM,
            le=sync.MAX_CLOCK_PPM,
            description="How much faster rx's sample clock runs.",
        )

    def overrun(self, num_samples: int) -> int:
        return RINGING_SAMPLES + math.ceil(max(self.config.clock_offset_ppm, 0) * 1e-6 * num_samples)

    def apply(self, samples: Array, context: BurstContext) -> Array:
        step = 1 / (1 + self.config.clock_offset_ppm * 1e-6)
        if context.is_marker:  # n counts back from its end
            return sync.resample(samples[:, ::-1], step)[:, ::-1]
        return sync.resample(samples, step)
