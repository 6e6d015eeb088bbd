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
from semlink.schemes.base.link_config import Budget
from semlink.schemes.base.packets import PACKET_DEFAULTS, PacketScheme, checked_payload
from semlink.schemes.bits import segment
from semlink.sources.image import images
from semlink.sources.image.codecs.base import DAMAGED
from semlink.sources.source import Source

MAX_PAYLOAD_BITS = MAX_PACKET_BITS - 33
TAG_BITS = 1
MAX_BITS_AT_A_QUALITY = 16_000_000
"""With the packets' headers, just under the largest budget."""


class SeparateConfig(Config):
    tiles: Annotated[int | None, Neutral(1)] = Field(
        None, ge=1, le=16, description="Send the centre square, as 1, 4, 9 or 16 tiles of 224×224."
    )
    quality: int | None = Field(
        None,
        ge=0,
        le=1000,
        description="Fixes the quantiser, in place of a budget: hevc's QP, jpeg2000's compression ratio, or else "
        "the codec's own scale, on which 100 is best.",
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
    def configure(cls, given: dict[str, Any]) -> dict[str, Any]:
        if "quality" not in given:
            return super().configure(given)
        if budgets := sorted(Budget.model_fields.keys() & given.keys()):
            raise InvalidInputError(f"quality takes the place of a budget, so give it or {budgets[0]}")
        return super().configure(given) | {"budget_bits": None, "task": given.get("task")}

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
    def compress_at(self, source: Source, quality: int) -> bytes:
        """The file at this quality, whatever its size."""

    @abstractmethod
    def decompress(self, file: bytes, context: Context) -> Array | None:
        """The picture, or None if the codec cannot read the file."""

    def reference(self, source: Source) -> Array:
        return source.square(self.side) if self.side else source.pixels

    def budget_scale(self, source: Source) -> int:
        return (self.side // images.TILE) ** 2 if self.side else 1

    def known_bits(self, source: Source) -> int | None:
        if self.config.quality is None:
            return None
        return int(8 * len(self.compress_at(source, self.config.quality)) / (1 - (self.parity or 0)))

    def check_source(self, source: Source) -> None:
        if (num_bits := self.known_bits(source) or 0) > MAX_BITS_AT_A_QUALITY:
            raise InvalidInputError(
                f"this picture takes {num_bits:,} bits at quality={self.config.quality}, and the limit is "
                f"{MAX_BITS_AT_A_QUALITY:,}; choose a coarser quality, or lower max_side"
            )
        if source.payload is not None and len(source.payload) > MAX_PAYLOAD_BITS:
            raise InvalidInputError(
                f"scheme=separate carries up to {MAX_PAYLOAD_BITS:,} payload bits; use scheme=bits for more"
            )

    def encode(self, source: Source, context: Context) -> list[Packet]:
        payload = [] if source.payload is None else segment(source.payload, robust=True)
        budget_bits = (context.budget_bits or 0) - sum(
            TAG_BITS + len(packet.bits) + PACKET_OVERHEAD_BITS for packet in payload
        )
        file, layout = self._fitted(source, budget_bits)
        if file is None:
            return []
        parts = layout.split(file) if layout else files.split(file)
        return [_tagged(1, packet) for packet in payload] + [_tagged(0, packet) for packet in parts]

    def _fitted(self, source: Source, budget_bits: int) -> tuple[bytes | None, erasure.Layout | None]:
        """The file, if one fits, and its layout if it has erasure parity."""
        parity, quality = self.parity, self.config.quality
        layout = None if parity is None else erasure.Layout.within(budget_bits, parity)
        max_bytes = layout.capacity if layout else files.capacity(budget_bits, TAG_BITS)
        if quality is None:
            return self.compress(source, max_bytes), layout
        if len(file := self.compress_at(source, quality)) > max_bytes:
            return None, None
        return file, None if parity is None else erasure.Layout.holding(len(file), parity, budget_bits)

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


def check_quality(quality: int | None, qualities: range, codec: str) -> None:
    if quality is not None and quality not in qualities:
        raise InvalidInputError(f"quality must be from {qualities[0]} to {qualities[-1]} for {codec}")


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
