"""Working examples for the API docs of the channel and rx."""

from typing import Any

from pydantic import BaseModel

from semlink.channel.spec import ChannelSpec
from semlink.link.csi.sounding import sounding_samples
from semlink.link.frames import Burst, BurstKey, Frame, Propagation
from semlink.schemes.base.link_config import LinkConfig
from semlink.schemes.bits import TunedBits

LINK = LinkConfig(scheme="bits", profile="tuned", estimator="preamble", **TunedBits.defaults)
SOUNDING = Frame(
    id="example", kind="sounding", link=LINK, bursts=[Burst(samples=sounding_samples(LINK).tobytes())]
)
PROPAGATION = Propagation(channel=ChannelSpec(), seed=1, keys=[BurstKey(item=0)], frame=SOUNDING)


def examples(model: BaseModel) -> list[Any]:
    return [model.model_dump(mode="json", exclude_none=True)]
