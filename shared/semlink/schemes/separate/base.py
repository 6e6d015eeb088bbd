"""What both profiles share: a payload goes first, in its own packet, and the picture's file takes the rest.

packet:  whether it is the payload's (1 bit) | the payload and its CRC-32, or a part of the file
"""

import io
from abc import abstractmethod
from typing import Annotated, Any, ClassVar

import numpy as np
from PIL import Image
from pydantic import Field

from semlink.core.arrays import Array, Bits
from semlink.core.config import Config, Neutral
from semlink.core.decoded import Decoded
from semlink.core.memo import Remembered
from semlink.errors import InvalidInputError
from semlink.link.framing.packets import PACKET_OVERHEAD_BITS, Packet
from semlink.link.framing.readout import MAX_PACKET_BITS
from semlink.schemes import erasure
from semlink.schemes.base import files
from semlink.schemes.base.context import Context
from semlink.schemes.base.packets import PACKET_DEFAULTS, PacketScheme, checked_payload
from semlink.schemes.bits import segment
from semlink.sources.image import images
from semlink.sources.image.codecs.base import DAMAGED
from semlink.sources.source import Source

MAX_PAYLOAD_BITS = MAX_PACKET_BITS - 33
TAG_BITS = 1


class SeparateConfig(Config):
    tiles: Annotated[int | None, Neutral(1)] = Field(
        None, ge=1, le=16, description="Send the centre square, as 1, 4, 9 or 16 tiles of 224×224."
    )


class Separate(PacketScheme):
    name = "separate"
    defaults: ClassVar[dict[str, Any]] = PACKET_DEFAULTS | {
        "task": "stl10",
        "budget_bits": 150_000,
        "bandwidth_ratio": None,
    }
    takes_payload = erasable = True
    finest_bits_a_pixel = 12

    def __init__(self) -> None:
        if self.parity is not None:
            self.packet_bits = erasure.PACKET_BITS

    @classmethod
    def warm_up(cls, receiving: bool) -> None:
        erasure.warm_up()

    @property
    def side(self) -> int | None:
        """That of the centre square, or None where the whole picture goes."""
        return self.config.tiles and images.tiled_side(self.config.tiles)

    @property
    @abstractmethod
    def parity(self) -> float | None:
        """The share of erasure parity in short packets, or None for the fewest packets and no parity."""

    @abstractmethod
    def compress(self, source: Source, max_bytes: int) -> bytes | None:
        """The best file of at most `max_bytes`."""

    @abstractmethod
    def decompress(self, file: bytes, context: Context) -> Array | None:
        """The picture, or None if the codec cannot read the file."""

    def reference(self, source: Source) -> Array:
        return source.square(self.side) if self.side else source.pixels

    def budget_scale(self, source: Source) -> int:
        return (self.side // images.TILE) ** 2 if self.side else 1

    def check_source(self, source: Source) -> None:
        if source.payload is not None and len(source.payload) > MAX_PAYLOAD_BITS:
            raise InvalidInputError(
                f"scheme=separate carries up to {MAX_PAYLOAD_BITS:,} payload bits; use scheme=bits for more"
            )

    def encode(self, source: Source, context: Context) -> list[Packet]:
        payload = [] if source.payload is None else segment(source.payload, robust=True)
        budget_bits = (context.budget_bits or 0) - sum(
            TAG_BITS + len(packet.bits) + PACKET_OVERHEAD_BITS for packet in payload
        )
        layout = None if self.parity is None else erasure.Layout.within(budget_bits, self.parity)
        file = self.compress(source, layout.capacity if layout else files.capacity(budget_bits, TAG_BITS))
        if file is None:
            return []
        parts = layout.split(file) if layout else files.split(file)
        return [_tagged(1, packet) for packet in payload] + [_tagged(0, packet) for packet in parts]

    def decode(self, packets: dict[int, tuple[Bits, bool]], context: Context) -> Decoded:
        fields: dict[str, Any] = {}
        if 0 in packets and packets[0][0][:TAG_BITS].any():
            fields = checked_payload(packets.pop(0)[0][TAG_BITS:])
        parts = {index: (bits[TAG_BITS:], intact) for index, (bits, intact) in packets.items()}
        if self.parity is None:
            file = files.join(parts, first=1 if fields else 0)
        else:
            file = erasure.join([bits for bits, intact in parts.values() if intact])
        return Decoded(image=self.decompress(file, context) if file else None, **fields)


def _tagged(tag: int, packet: Packet) -> Packet:
    return Packet(np.insert(packet.bits, 0, tag), packet.robust, packet.side_bits + TAG_BITS)


@Remembered
def square_to_code(picture: Image.Image, side: int) -> Image.Image:
    """The centre square at `side`, or at its own size if that is smaller."""
    return Image.fromarray(images.render(picture, min(*picture.size, side)))


def open_square(file: bytes, file_format: str, side: int) -> Array | None:
    """A whole file of a square picture, scaled to `side`."""
    try:
        picture = Image.open(io.BytesIO(file), formats=[file_format])
        return images.render(picture.convert("RGB"), side) if max(picture.size) <= images.MAX_SIDE else None
    except DAMAGED:
        return None
