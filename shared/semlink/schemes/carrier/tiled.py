"""The tuned profile with `tiles`: the picture's centre square, scaled to whole tiles of 224×224.

    packet 0:      payload length − 1 (11 bits) | step (10) | picture packets − 1 (12) | CRC-32 | the mask
    packet 1 + i:  packet i of `visible`

The mask has one bit a patch, so the first packet's length gives the number of tiles.
"""

import math

import numpy as np

from semlink.core.arrays import Array, Bits
from semlink.core.memo import Remembered
from semlink.errors import InvalidInputError
from semlink.link.framing.packets import PACKET_OVERHEAD_BITS, Packet
from semlink.schemes.carrier import costs, grid, header, mae, trellis, visible
from semlink.schemes.carrier.base import Unpacked
from semlink.schemes.carrier.canvas import BITS_PER_TILE
from semlink.sources.image import images
from semlink.sources.source import Source

TILE_COUNTS = (1, 4, 9, 16)
CAPACITY_BITS = TILE_COUNTS[-1] * BITS_PER_TILE
FIELDS = (11, 10, 12)
HEADER_BITS = sum(FIELDS) + header.CHECK_BITS


def check_capacity(payload_bits: int, side: int) -> None:
    if payload_bits > CAPACITY_BITS:
        raise InvalidInputError(
            f"{TILE_COUNTS[-1]} tiles hold {CAPACITY_BITS:,} bits ({CAPACITY_BITS // 8} bytes), and the payload "
            f"has {payload_bits:,}; leave tiles out, or send it with scheme=bits"
        )
    needed = next(tiles for tiles in TILE_COUNTS if tiles * BITS_PER_TILE >= payload_bits)
    if side < images.tiled_side(needed):
        raise InvalidInputError(
            f"a tile holds {BITS_PER_TILE} payload bits, so {payload_bits:,} need tiles={needed}; or leave tiles out"
        )


@Remembered
def encode(source: Source, side: int, budget_bits: int) -> list[Packet]:
    payload, patches, mask = header.payload_of(source), grid.split(source.square(side)), _mask(source, side)
    coded = visible.write(patches, mask, budget_bits - HEADER_BITS - len(mask) - PACKET_OVERHEAD_BITS)
    if coded is None:
        return []
    step, contents = coded
    fields = header.write_fields((len(payload) - 1, step, len(contents) - 1), FIELDS)
    first = np.concatenate([fields, header.check_of(payload), mask.astype(np.uint8)])
    return [Packet(first, robust=True, side_bits=HEADER_BITS), *map(Packet, contents)]


def decode(first: Bits, contents: dict[int, Bits]) -> Unpacked | None:
    """From the first packet and the picture's packets; None if the first has no possible length."""
    if (len(first) - HEADER_BITS) / grid.PATCHES not in TILE_COUNTS:
        return None
    last_bit, step, last_packet = header.read_fields(first, FIELDS)
    mask = first[HEADER_BITS:] == 1
    columns = math.isqrt(len(mask))
    payload = trellis.extract(mask, min(last_bit + 1, len(mask)), columns)
    patches, holes, _ = visible.read(contents, mask, step, last_packet + 1)
    picture = None if holes.all() else grid.to_pixels(grid.join(mae.inpaint(patches, holes), columns))
    return Unpacked(payload, first[sum(FIELDS) : HEADER_BITS], grid.over_pixels(mask, columns), picture)


@Remembered
def _mask(source: Source, side: int) -> Array:
    columns = side // grid.PATCH
    estimates = costs.estimate(costs.shipped(), grid.split(source.square(side)), columns)
    return trellis.embed(header.payload_of(source), estimates, columns)
