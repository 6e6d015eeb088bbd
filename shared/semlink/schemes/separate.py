"""`separate`, paper A's SSCC: an image codec, then a channel code. A payload goes first, in its own packet."""

import io
from typing import Annotated, Any, ClassVar

import numpy as np
from PIL import Image
from pydantic import Field

from semlink.arrays import Array, Bits
from semlink.config import Config, Neutral
from semlink.errors import InvalidInputError
from semlink.link.packets import MAX_PACKET_BITS, PACKET_OVERHEAD_BITS, Packet
from semlink.media import images
from semlink.media.source import Source
from semlink.memo import Remembered
from semlink.plugins.registry import register
from semlink.schemes import erasure
from semlink.schemes.base.context import Context
from semlink.schemes.base.packets import PACKET_DEFAULTS, PacketScheme, checked_payload
from semlink.schemes.bits import PAPER_FORMAT, segment
from semlink.wire.frames import Decoded

MAX_PAYLOAD_BITS = MAX_PACKET_BITS - 33
SMALLER_SIDES = (160, 112, 80, 56, 40, 28)
"""When even a low quality is too large, the tuned profile codes a smaller picture."""


class SeparateConfig(Config):
    tiles: Annotated[int, Neutral(1)] = Field(1, ge=1, le=16, description="224×224 tiles: 1, 4, 9 or 16.")


class ParityConfig(SeparateConfig):
    parity: float | None = Field(
        None,
        ge=0,
        le=0.9,
        description="The share spent on erasure parity; by default, enough for packet_loss.",
    )


class Separate(PacketScheme):
    name = "separate"
    defaults: ClassVar[dict[str, Any]] = PACKET_DEFAULTS | {
        "task": "stl10",
        "budget_bits": 150_000,
        "bandwidth_ratio": None,
    }
    takes_payload = erasable = True
    codec: ClassVar[str]
    codec_options: ClassVar[dict[str, Any]]

    @classmethod
    def warm_up(cls, receiving: bool) -> None:
        erasure.warm_up()

    @property
    def side(self) -> int:
        return images.tiled_side(self.config.tiles)

    @property
    def parity(self) -> float:
        return 0

    def reference(self, source: Source) -> Array:
        return source.square(self.side)

    def budget_scale(self, source: Source) -> int:
        return (self.side // images.TILE) ** 2

    def check_source(self, source: Source) -> None:
        if source.payload is not None and len(source.payload) > MAX_PAYLOAD_BITS:
            raise InvalidInputError(
                f"scheme=separate carries up to {MAX_PAYLOAD_BITS:,} payload bits; use scheme=bits for more"
            )

    def encode(self, source: Source, context: Context) -> list[Packet]:
        payload = [] if source.payload is None else segment(source.payload, robust=True)
        budget_bits = (context.budget_bits or 0) - sum(
            1 + len(packet.bits) + PACKET_OVERHEAD_BITS for packet in payload
        )
        layout = erasure.Layout.within(budget_bits, self.parity)
        file = self.compress(source, layout.capacity)
        if file is None:
            return []
        # A leading bit tells the payload's packet from the picture's, whichever of them arrive.
        return [_tagged(1, packet) for packet in payload] + [_tagged(0, p) for p in layout.split(file)]

    def decode(self, packets: dict[int, tuple[Bits, bool]], context: Context) -> Decoded:
        fields: dict[str, Any] = {}
        if 0 in packets and packets[0][0][:1].any():
            fields = checked_payload(packets.pop(0)[0][1:])
        pixels = self.decompress(erasure.join([bits[1:] for bits, intact in packets.values() if intact]))
        return Decoded(image=pixels, **fields)

    def compress(self, source: Source, max_bytes: int) -> bytes | None:
        """The best file of at most `max_bytes`, at the picture's own size if that is smaller than the tile."""
        return self.best_quality(source, min(min(source.picture.size), self.side), max_bytes, 0)

    def best_quality(self, source: Source, side: int, max_bytes: int, lowest: int) -> bytes | None:
        best, low, high = None, lowest, 100
        while low <= high:
            middle = (low + high) // 2
            file = _save(source.picture, type(self), side, middle)
            best, low, high = (file, middle + 1, high) if len(file) <= max_bytes else (best, low, middle - 1)
        return best

    def decompress(self, file: bytes | None) -> Array | None:
        if file is None:
            return None
        try:
            picture = Image.open(io.BytesIO(file), formats=[self.codec])
            if max(picture.size) > images.MAX_SIDE:
                return None
            return images.render(picture.convert("RGB"), self.side)
        except (OSError, ValueError, SyntaxError, RuntimeError):
            return None


def _tagged(tag: int, packet: Packet) -> Packet:
    return Packet(np.insert(packet.bits, 0, tag), packet.robust, packet.side_bits + 1)


@Remembered
def _save(image: Image.Image, scheme: type[Separate], side: int, quality: int) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(images.render(image, side)).save(
        buffer, scheme.codec, quality=quality, **scheme.codec_options
    )
    return buffer.getvalue()


@register
class PaperSeparate(Separate):
    """The papers' baseline: JPEG, then rate-1/2 LDPC and 64-QAM."""

    profile = "paper"
    defaults: ClassVar[dict[str, Any]] = Separate.defaults | PAPER_FORMAT
    Config = SeparateConfig
    codec = "JPEG"
    codec_options: ClassVar[dict[str, Any]] = {"optimize": True}


@register
class TunedSeparate(Separate):
    """The baseline: an image codec, then a channel code that follows the CSI."""

    Config = ParityConfig
    codec = "AVIF"
    codec_options: ClassVar[dict[str, Any]] = {
        "speed": 6,
        "subsampling": "4:4:4",
        "max_threads": 1,
        "advanced": {"tune": "psnr"},
    }

    @classmethod
    def configure(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {"parity": erasure.parity_for(given["packet_loss"])} | super().configure(given)

    @property
    def parity(self) -> float:
        return self.config.parity or 0

    def compress(self, source: Source, max_bytes: int) -> bytes | None:
        full = min(min(source.picture.size), self.side)
        sides = [full, *(side for side in SMALLER_SIDES if side < full)]
        files = (self.best_quality(source, side, max_bytes, 0 if side == sides[-1] else 10) for side in sides)
        return next((file for file in files if file is not None), None)
