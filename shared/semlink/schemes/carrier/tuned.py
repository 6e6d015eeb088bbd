"""The tuned profile: the payload picks a mask that hides what is easy to inpaint.

    packet 0:    payload length − 1 (11 bits) | step (10) | picture packets − 1 (12) | CRC-32 | the mask
    packet 1 + i:  the visible patches of hand i of `grid.deal`

The mask has one bit a patch, so the first packet's length gives the number of tiles.
"""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from semlink.arrays import Array, Bits
from semlink.config import Neutral
from semlink.errors import InvalidInputError
from semlink.link.packets import MAX_PACKET_BITS, PACKET_OVERHEAD_BITS, Packet
from semlink.media import images
from semlink.media.source import Source
from semlink.memo import Remembered
from semlink.plugins.registry import register
from semlink.schemes.base.context import Context
from semlink.schemes.carrier import context as context_model
from semlink.schemes.carrier import costs, grid, header, mae, patch_codec, trellis
from semlink.schemes.carrier.base import Carrier, CarrierConfig
from semlink.wire.frames import Decoded

TILE_COUNTS = (1, 4, 9, 16)
BITS_PER_TILE = 128
CAPACITY_BITS = TILE_COUNTS[-1] * BITS_PER_TILE
FIELDS = (11, 10, 12)
HEADER_BITS = sum(FIELDS) + header.CHECK_BITS
PACKET_BITS = 4500
"""The mean length of a picture packet. A shorter one pays more for its header; a longer one is a larger loss."""
CODER_SLACK_BITS = 26
"""What a packet of the patch codec usually takes beyond its estimate."""


class TunedConfig(CarrierConfig):
    tiles: Annotated[int | None, Neutral(1)] = Field(
        None, ge=1, le=16, description="224×224 tiles: 1, 4, 9 or 16."
    )


@register
class TunedCarrier(Carrier):
    """A picture whose mask holds the payload, and hides what is easy to inpaint."""

    is_default = True
    Config = TunedConfig

    @classmethod
    def warm_up(cls, receiving: bool) -> None:
        """Load MAE at rx, and run the compiled kernels once."""
        patches, mask = (
            np.zeros((grid.PATCHES, grid.PATCH, grid.PATCH, 3), np.uint8),
            np.zeros(grid.PATCHES, bool),
        )
        if receiving:
            mae.encoder()
            mae.decoder()
            read_picture({0: np.zeros(1, np.uint8)}, mask, 0, 1)
        else:
            write_picture(patches, choose_mask(patches, np.ones(1, np.uint8)), 10 * PACKET_BITS)

    def picture_side(self, source: Source) -> int:
        length = len(header.payload_of(source))
        if length > CAPACITY_BITS:
            raise InvalidInputError(
                f"a carrier image holds up to {CAPACITY_BITS:,} bits ({CAPACITY_BITS // 8} bytes), and the "
                f"payload has {length:,}; send it with scheme=bits"
            )
        needed = next(tiles for tiles in TILE_COUNTS if tiles * BITS_PER_TILE >= length)
        if (side := images.tiled_side(self.config.tiles or needed)) < images.tiled_side(needed):
            raise InvalidInputError(
                f"a tile holds {BITS_PER_TILE} payload bits, so {length:,} need tiles={needed}; or leave tiles out"
            )
        return side

    def check_source(self, source: Source) -> None:
        self.picture_side(source)

    def reference(self, source: Source) -> Array:
        return source.square(self.picture_side(source))

    def budget_scale(self, source: Source) -> int:
        return (self.picture_side(source) // images.TILE) ** 2

    def encode(self, source: Source, context: Context) -> list[Packet]:
        return _packets(source, self.picture_side(source), context.budget_bits)

    def decode(self, packets: dict[int, tuple[Bits, bool]], context: Context) -> Decoded:
        first, intact = packets.get(0, (np.empty(0, np.uint8), False))
        if (len(first) - HEADER_BITS) / grid.PATCHES not in TILE_COUNTS:
            return Decoded()
        last_bit, step, last_hand = header.read_fields(first, FIELDS)
        mask = first[HEADER_BITS:] == 1
        payload = trellis.extract(mask, min(last_bit + 1, len(mask)))
        picture = None
        if intact:  # one wrong bit of the mask would put the patches in the wrong places
            contents = {index - 1: bits for index, (bits, sound) in packets.items() if sound}
            patches, holes = read_picture(contents, mask, step, last_hand + 1)
            picture = None if holes.all() else grid.to_pixels(grid.join(mae.inpaint(patches, holes)))
        return self.result(payload, first[sum(FIELDS) : HEADER_BITS], mask, picture)


@Remembered
def _mask(source: Source, side: int) -> Array:
    return choose_mask(grid.split(source.square(side)), header.payload_of(source))


@Remembered
def _packets(source: Source, side: int, budget_bits: int) -> list[Packet]:
    payload, patches, mask = header.payload_of(source), grid.split(source.square(side)), _mask(source, side)
    coded = write_picture(patches, mask, budget_bits - HEADER_BITS - len(mask) - PACKET_OVERHEAD_BITS)
    if coded is None:
        return []
    step, contents = coded
    fields = header.write_fields((len(payload) - 1, step, len(contents) - 1), FIELDS)
    first = np.concatenate([fields, header.check_of(payload), mask.astype(np.uint8)])
    return [Packet(first, robust=True, side_bits=HEADER_BITS), *map(Packet, contents)]


def choose_mask(patches: Array, payload: Bits) -> Array:
    """Of the masks that spell the payload, the one that hides the most predictable patches."""
    return trellis.embed(payload, costs.estimate(costs.shipped(), patches))


def write_picture(patches: Array, mask: Array, budget_bits: int) -> tuple[int, list[Bits]] | None:
    """The step index and the packets of the visible patches, or None if even the coarsest are too long."""
    model, visible = context_model.shipped(), np.flatnonzero(~mask)
    overhead = PACKET_OVERHEAD_BITS + CODER_SLACK_BITS
    most = min(math.ceil(budget_bits / (PACKET_BITS + overhead)), len(visible))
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
        if max(lengths) > MAX_PACKET_BITS:  # one patch alone never is
            count = min(2 * count, len(visible))
        elif sum(lengths) + count * PACKET_OVERHEAD_BITS <= budget_bits:
            return quantised.step, contents
        elif quantised.step + stride < context_model.STEPS:
            quantised = patch_codec.quantise(model, patches[visible], quantised.step + stride)
            stride *= 2
        else:
            return None


def read_picture(contents: dict[int, Bits], mask: Array, step: int, count: int) -> tuple[Array, Array]:
    """The patches, float32 [n, 16, 16, 3], and the holes, bool [n]: what was masked or did not arrive."""
    patches = np.full((len(mask), grid.PATCH, grid.PATCH, 3), grid.GREY, np.float32)
    holes = np.ones(len(mask), bool)
    hands = grid.deal(np.flatnonzero(~mask), count)
    if heard := [number for number, hand in enumerate(hands) if number in contents and len(hand)]:
        sizes = [len(hands[number]) for number in heard]
        modes, levels = patch_codec.read(context_model.shipped(), [contents[n] for n in heard], sizes, step)
        places = np.concatenate([hands[number] for number in heard])
        patches[places] = patch_codec.restore(step, modes, levels).clip(0, 255)
        holes[places] = False
    return patches, holes
