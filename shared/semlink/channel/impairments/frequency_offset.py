"""A carrier frequency offset between the two oscillators: y[n] = x[n] · exp(+j2π · cfo_hz · n / sample_rate_hz)."""

from pydantic import Field

from semlink import config
from semlink.arrays import Array
from semlink.channel.impairment import BurstContext, Impairment
from semlink.channel.spec import ChannelSpec
from semlink.errors import InvalidInputError
from semlink.link.config import LinkConfig
from semlink.phy import sync
from semlink.phy.ofdm import NUM_SUBCARRIERS
from semlink.plugins.registry import register


@register
class FrequencyOffset(Impairment):
    name = "frequency-offset"

    class Config(config.Config):
        cfo_hz: float = Field(0, description="The carrier frequency offset.")

    def check(self, spec: ChannelSpec, link: LinkConfig) -> None:
        if link.csi == "perfect":
            raise InvalidInputError("cfo_hz cannot be used with csi=perfect")
        if abs(self.config.cfo_hz) >= (limit := sync.MAX_OFFSET * spec.sample_rate_hz / NUM_SUBCARRIERS):
            raise InvalidInputError(
                f"cfo_hz must be within half a subcarrier spacing, which is {limit:.0f} Hz"
            )

    def apply(self, samples: Array, context: BurstContext) -> Array:
        spacings = self.config.cfo_hz / context.sample_rate_hz * NUM_SUBCARRIERS
        return sync.shift_frequency(samples, spacings, context.start)
