"""The header of a `jscc` burst in a recording of semlink 0.2, whose plan holds no allotment.

header:   the symbols' scale (14 bits) | if it cost at most 1/32 of the budget, a mask of one bit a channel

The latent filled the rest of the budget, whatever the model.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from semlink.core.arrays import Array, Bits

SCALE_BITS = 14
MASK_SHARE = 1 / 32


class StoredHeader(NamedTuple):
    bits: Bits
    uses: int
    symbols: int
    """How many follow it."""
    channels: Array | None
    """Those of the latent that were sent, or None for the first ones."""


def read_jscc_header(
    latent_shape: tuple[int, ...],
    chooses_channels: bool,
    budget: int | None,
    header_uses: Callable[[int], int],
    read_bits: Callable[[int], Bits | None],
) -> StoredHeader | None:
    """None if it is lost. The two functions give the channel uses and the content of a header of so many bits."""
    whole, cap, plain = -(-math.prod(latent_shape) // 2), budget or math.inf, header_uses(SCALE_BITS)
    affordable = header_uses(SCALE_BITS + latent_shape[0]) - plain <= MASK_SHARE * cap
    masked = chooses_channels and plain + whole > cap and affordable
    num_bits = SCALE_BITS + latent_shape[0] * masked
    bits, uses = read_bits(num_bits), header_uses(num_bits)
    if bits is None or uses >= cap:
        return None
    channels = np.flatnonzero(bits[SCALE_BITS:]) if masked else None
    return StoredHeader(bits, uses, int(min(whole, cap - uses)), channels)
