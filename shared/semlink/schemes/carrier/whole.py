"""The tuned profile for a whole picture, whose size both ends know. Only packet 0 tells rx the payload's length.

packet 0:      payload length − 1 (15 bits) | scale − 1 (5) | the mask's density (8) | step (10)
               | picture packets − 1 (12) | CRC-32 | the mask, as an ANS stream
packet 1 + i:  packet i of `visible`
"""

import math

import numpy as np
from PIL import Image

from semlink.core.arrays import Array, Bits
from semlink.core.memo import Remembered
from semlink.link.framing.packets import PACKET_OVERHEAD_BITS, Packet
from semlink.schemes.carrier import ans, costs, grid, header, restoring, trellis, visible
from semlink.schemes.carrier.base import Unpacked
from semlink.schemes.carrier.canvas import Canvas
from semlink.sources.source import Source

FIELDS = (15, 5, 8, 10, 12)
HEADER_BITS = sum(FIELDS) + header.CHECK_BITS
DENSITIES = 512
"""A density d says that (d + 1) patches in this many are masked: up to half."""


@Remembered
def encode(source: Source, budget_bits: int) -> list[Packet]:
    payload = header.payload_of(source)
    canvas = Canvas.within(source.picture.height, source.picture.width, len(payload), budget_bits)
    mask = _mask(source, canvas)
    density, description = write_mask(mask)
    room = budget_bits - HEADER_BITS - len(description) - PACKET_OVERHEAD_BITS
    coded = visible.write(patches_on(canvas, source.picture), canvas.left_out(mask), room)
    if coded is None:
        return []
    step, contents = coded
    fields = header.write_fields(
        (len(payload) - 1, canvas.scale - 1, density, step, len(contents) - 1), FIELDS
    )
    first = np.concatenate([fields, header.check_of(payload), description])
    return [Packet(first, robust=True, side_bits=HEADER_BITS), *map(Packet, contents)]


def decode(first: Bits, contents: dict[int, Bits], height: int, width: int) -> Unpacked | None:
    """From the first packet and the picture's packets; None if the first is too short to hold a mask."""
    if len(first) <= HEADER_BITS:
        return None
    last_bit, last_scale, density, step, last_packet = header.read_fields(first, FIELDS)
    canvas = Canvas(height, width, last_bit + 1, last_scale + 1)
    mask = read_mask(first[HEADER_BITS:], density, math.prod(canvas.shape))
    payload = trellis.extract(mask, canvas.payload_bits, canvas.shape[1])
    received, picture = visible.read(contents, canvas.left_out(mask), step, last_packet + 1), None
    if not received.holes.all():
        restored = restoring.restore(received, step, canvas.coded_shape[1])
        coded = Image.fromarray(restored[: canvas.coded_size[0], : canvas.coded_size[1]])
        picture = np.asarray(coded.resize((width, height), Image.Resampling.LANCZOS))
    return Unpacked(payload, first[sum(FIELDS) : HEADER_BITS], canvas.over_pixels(mask), picture)


def patches_on(canvas: Canvas, picture: Image.Image) -> Array:
    """The coded picture, with its last row and column repeated to fill whole patches: uint8 [n, 16, 16, 3]."""
    pixels = np.asarray(picture.resize(canvas.coded_size[::-1], Image.Resampling.LANCZOS))
    return grid.split(
        np.pad(pixels, [(0, -side % grid.PATCH) for side in canvas.coded_size] + [(0, 0)], "edge")
    )


@Remembered
def _mask(source: Source, canvas: Canvas) -> Array:
    """Of the masks that spell the payload, the one that hides the most predictable patches, and empty ones."""
    estimates = np.ones(math.prod(canvas.shape))
    patches = patches_on(canvas, source.picture)
    estimates[canvas.places] += costs.estimate(costs.shipped(), patches, canvas.coded_shape[1])
    return trellis.embed(header.payload_of(source), estimates, canvas.shape[1])


def write_mask(mask: Array) -> tuple[int, Bits]:
    """The density and the stream, which is about as long as the entropy of so many independent patches."""
    density = int(np.clip(round(DENSITIES * mask.mean()), 1, DENSITIES // 2)) - 1
    edges, symbols = _edges(density)[0], mask.astype(np.int64)
    return density, ans.write(edges[symbols], np.diff(edges)[symbols])


def read_mask(stream: Bits, density: int, count: int) -> Array:
    reader = ans.Reader([stream], np.zeros(1, np.int64))
    return reader.read(_edges(density), np.zeros((1, count), np.int64))[0] == 1


def _edges(density: int) -> Array:
    return ans.interval_edges(np.array([[DENSITIES - density - 1, density + 1]]))
