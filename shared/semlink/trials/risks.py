"""What may happen at a point too rarely for a short trial to see it."""

import math

from semlink.channel.spec import CHANNELS, EXTERNAL
from semlink.link.sender import Setup
from semlink.metrics.base import Risks
from semlink.wire.reply import Reply


def risks_of(setup: Setup, replies: list[Reply]) -> Risks:
    """Without fading or erasures, noise can lose only bits: analog symbols degrade alike in every transmission."""
    channel, link = setup.channel, setup.link
    fading = "doppler_hz" in CHANNELS[channel.channel] or channel.channel == EXTERNAL
    noiseless = channel.channel == "ideal" or (not channel.has_waveform and channel.crossover == 0)
    noisy = not noiseless or bool(channel.impairments)
    digital = link.code != "capacity" and any(reply.cost and reply.cost.coded_bits for reply in replies)
    return Risks(
        fading=fading,
        loss=fading or channel.packet_loss > 0 or (noisy and digital),
        adapts=link.csi != "none" and link.max_retransmissions is not None,  # as every packet's header does
        max_retransmissions=link.max_retransmissions or 0,
        max_channel_uses=link.max_channel_uses or math.inf,
        max_bandwidth_ratio=link.bandwidth_ratio or math.inf,
    )
