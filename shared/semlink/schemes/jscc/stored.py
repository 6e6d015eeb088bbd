"""Reads the bursts in recordings of semlink 0.2, whose plan holds no allotment.

header:   the symbols' scale (14 bits) | if it cost at most 1/32 of the budget, a mask of one bit a channel

The latent filled the rest of the budget, whatever the model.
"""

import math

import numpy as np

from semlink.core.arrays import Array
from semlink.link.framing.slots import Observation
from semlink.models.manifest import Manifest
from semlink.schemes.base.context import Context
from semlink.schemes.base.scale import LONG
from semlink.schemes.jscc.allotment import Allotment

MASK_SHARE = 1 / 32


def read_header(
    observation: Observation, manifest: Manifest, context: Context
) -> tuple[Allotment, float, Array, Observation] | None:
    """The allotment, the scale, the channels that were sent, and the slots after the header; None if it is lost."""
    whole = -(-math.prod(manifest.latent_shape(context.height, context.width)) // 2)
    cap, plain = context.channel_uses or math.inf, context.header_uses(LONG.bits)
    affordable = context.header_uses(LONG.bits + manifest.channels) - plain <= MASK_SHARE * cap
    masked = manifest.chooses_channels and plain + whole > cap and affordable
    num_bits = LONG.bits + manifest.channels * masked
    header, header_uses = context.read_header(observation, num_bits), context.header_uses(num_bits)
    if header is None or header_uses >= cap:
        return None
    symbols = int(min(whole, cap - header_uses))
    allotment = Allotment(height=context.height, width=context.width, symbols=symbols, header="long")
    channels = np.flatnonzero(header[LONG.bits :]) if masked else np.arange(allotment.channels(manifest))
    return allotment, LONG.read(header), channels, observation[header_uses:]
