"""Working examples for the API docs of the channel and rx."""

import json
from typing import Any

from fastapi import Body

from semlink.channel.keys import BurstKey
from semlink.channel.spec import ChannelSpec
from semlink.link.bursts import Bursts, RxState, Soundings
from semlink.link.csi.sounding import sounding_samples
from semlink.link.framing.plan import Plan
from semlink.schemes.base.link_config import LinkConfig
from semlink.schemes.bits import TunedBits
from semlink.service.frames import to_json
from semlink.session.messages import Assembly, Frame, Propagation, SoundingFrame, SoundingRequest

_LINK = LinkConfig(scheme="bits", profile="tuned", estimator="preamble", **TunedBits.defaults)
_SAMPLES, _KEYS = sounding_samples(_LINK)[None], [BurstKey(item=0)]
_FRAME = Frame(_LINK, [Bursts(_SAMPLES, [Plan()], RxState([b""]), [[]])])
_EXAMPLES = (
    SoundingRequest(ChannelSpec(), 1, _KEYS, _LINK.radio),
    SoundingFrame(_LINK.radio, Soundings(_SAMPLES)),
    Propagation(ChannelSpec(), 1, [_KEYS], _FRAME),
    _FRAME,
    Assembly(_LINK, [[]]),
)


def with_example(kind: type) -> Any:
    """The annotation of a route's body."""
    return Body(examples=[json.loads(to_json(each)) for each in _EXAMPLES if isinstance(each, kind)])
