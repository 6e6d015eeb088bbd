"""The visible patches, in packets that decode independently. Packet i holds hand i of `grid.deal`."""

import math
from typing import NamedTuple

import numpy as np

from semlink.core.arrays import Array, Bits
from semlink.link.framing.packets import PACKET_OVERHEAD_BITS
from semlink.link.framing.readout import MAX_PACKET_BITS, MAX_PACKETS
from semlink.schemes.carrier import context, grid, patch_codec
from semlink.sources.image.images import MID_GREY

PACKET_BITS = 4500
"""The mean length of a picture packet. A shorter one pays more for its header; a longer one is a larger loss."""
CODER_SLACK_BITS = 26
"""What a packet of the patch codec usually takes beyond its estimate."""


class Received(NamedTuple):
    patches: Array
    """float32 [n, 16, 16, 3], grey in the holes."""
    holes: Array
    """bool [n]: what was masked or did not arrive."""
    shapes: Array
    """int [n]: each patch's transform."""


def write(patches: Array, mask: Array, budget_bits: int) -> tuple[int, list[Bits]] | None:
    """The step index and the packets of the visible patches, or None if even the coarsest are too long."""
    model, visible = context.shipped(), np.flatnonzero(~mask)
    overhead = PACKET_OVERHEAD_BITS + CODER_SLACK_BITS
    limit = min(len(visible), MAX_PACKETS - 1)
    most = min(math.ceil(budget_bits / (PACKET_BITS + overhead)), limit)
    room = budget_bits - most * overhead
    if most < 1 or room < 1:
        return None
    quantised = patch_codec.quantise_within(model, patches[visible], room)
    if quantised.bits > room:
        return None
    count, stride = min(math.ceil(quantised.bits / PACKET_BITS), most), 1
    while True:
        hands = (np.searchsorted(visible, hand) for hand in grid.deal(visible, count))
        contents = [patch_codec.write(model, quantised, hand) for hand in hands]
        lengths = list(map(len, contents))
        if max(lengths) > MAX_PACKET_BITS and count < limit:
            count = min(2 * count, limit)
        elif max(lengths) <= MAX_PACKET_BITS and sum(lengths) + count * PACKET_OVERHEAD_BITS <= budget_bits:
            return quantised.step, contents
        elif quantised.step + stride < context.STEPS:
            quantised = patch_codec.quantise(model, patches[visible], quantised.step + stride)
            stride *= 2
        else:
            return None


def read(contents: dict[int, Bits], mask: Array, step: int, count: int) -> Received:
    """From those of `count` packets that arrived intact, by their number."""
    patches = np.full((len(mask), grid.PATCH, grid.PATCH, 3), MID_GREY, np.float32)
    holes, shapes = np.ones(len(mask), bool), np.zeros(len(mask), np.int64)
    hands = grid.deal(np.flatnonzero(~mask), count)
    if heard := [number for number, hand in enumerate(hands) if number in contents and len(hand)]:
        sizes = [len(hands[number]) for number in heard]
        modes, levels = patch_codec.read(context.shipped(), [contents[n] for n in heard], sizes, step)
        places = np.concatenate([hands[number] for number in heard])
        patches[places] = patch_codec.restore(step, modes, levels).clip(0, 255)
        holes[places], shapes[places] = False, modes[:, 0]
    return Received(patches, holes, shapes)
