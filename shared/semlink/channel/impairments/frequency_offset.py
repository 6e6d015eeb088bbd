"""A carrier frequency offset between the two oscillators: y[n] = x[n] · exp(+j2π · cfo_hz · n / sample_rate_hz)."""

from pydantic import Field

from semlink.channel.impairment import BurstContext, Impairment
from semlink.channel.spec import ChannelSpec
from semlink.core import config
from semlink.core.arrays import Array
from semlink.errors import InvalidInputError
from semlink.phy import sync
from semlink.plugins.registry import register
from semlink.radio.config import RadioConfig


@register
class FrequencyOffset(Impairment):
    name = "frequency-offset"
    is_offset = True

    class Config(config.Config):
        cfo_hz: float = Field(0, description="The carrier frequency offset.")

    def check(self, spec: ChannelSpec, link: RadioConfig) -> None:
        spacings = sync.max_offset(link.ofdm)
        if abs(self.config.cfo_hz) > (limit := spacings * spec.sample_rate_hz / link.ofdm.size):
            raise InvalidInputError(
                f"cfo_hz must be within the {spacings:g} spacings that rx pulls in, which is {int(limit):,} Hz"
            )

    def apply(self, samples: Array, context: BurstContext) -> Array:
        return sync.shift_frequency(samples, self.config.cfo_hz / context.sample_rate_hz, context.start)
