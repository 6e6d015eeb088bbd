"""`separate`, paper A's SSCC: an image codec, then a channel code. A payload goes first, in its own packet."""

import io
from typing import Any, ClassVar

import numpy as np
from PIL import Image

from semlink.arrays import Array, Bits
from semlink.errors import InvalidInputError
from semlink.link.packets import MAX_PACKET_BITS, PACKET_OVERHEAD_BITS, Packet
from semlink.media import images
from semlink.media.source import Source
from semlink.schemes import erasure
from semlink.schemes.bits import PAPER_FORMAT, segment
from semlink.schemes.packet import PACKET_DEFAULTS, PacketScheme, checked_payload
from semlink.wire.frames import Decoded

MAX_PAYLOAD_BITS = MAX_PACKET_BITS - 33
SMALLER_SIDES = (160, 112, 80, 56, 40, 28)
"""When even a low quality is too large, the tuned profile codes a smaller picture."""


class Separate(PacketScheme):
    takes_payload = True
    returns = ("prediction", "image")
    codec: ClassVar[str]
    codec_options: ClassVar[dict[str, Any]]

    def picture_side(self, source: Source | None = None) -> int:
        return images.tiled_side(self.link.tiles or 1)

    def full_budget(self, source: Source) -> int:
        return (self.link.budget_bits or 0) * (self.picture_side() // images.TILE) ** 2

    def prepare(self, source: Source) -> None:
        if source.payload is not None and len(source.payload) > MAX_PAYLOAD_BITS:
            raise InvalidInputError(
                f"scheme=separate carries up to {MAX_PAYLOAD_BITS:,} payload bits; use scheme=bits for more"
            )
        self.task.encode(source)
        super().prepare(source)

    def encode(self, source: Source, budget_bits: int) -> list[Packet]:
        payload = [] if source.payload is None else segment(source.payload, robust=True)
        budget_bits -= sum(1 + len(packet.bits) + PACKET_OVERHEAD_BITS for packet in payload)
        layout = erasure.Layout.within(budget_bits, self.link.parity or 0)
        file = self.compress(source, layout.capacity)
        if file is None:
            return []
        # A leading bit tells the payload's packet from the picture's, whichever of them arrive.
        return [_tagged(1, packet) for packet in payload] + [_tagged(0, p) for p in layout.split(file)]

    def decode(self, packets: dict[int, tuple[Bits, bool]]) -> Decoded:
        fields: dict[str, Any] = {}
        if 0 in packets and packets[0][0][:1].any():
            fields = checked_payload(packets.pop(0)[0][1:])
        pixels = self.decompress(erasure.join([bits[1:] for bits, intact in packets.values() if intact]))
        if pixels is not None:
            features = self.task.encode(Source(Image.fromarray(pixels)))
            fields |= {"pixels": pixels.tobytes(), "top": self.task.classify(features)}
        return Decoded(**fields)

    def compress(self, source: Source, max_bytes: int) -> bytes | None:
        """The best file of at most `max_bytes`, at the picture's own size if that is smaller than the tile."""
        return self.best_quality(source, min(source.square.width, self.picture_side()), max_bytes, 0)

    def best_quality(self, source: Source, side: int, max_bytes: int, lowest: int) -> bytes | None:
        def save(quality: int) -> bytes:
            buffer = io.BytesIO()
            Image.fromarray(source.pixels(side)).save(
                buffer, self.codec, quality=quality, **self.codec_options
            )
            return buffer.getvalue()

        best, low, high = None, lowest, 100
        while low <= high:
            middle = (low + high) // 2
            file = source.remember((self.codec, side, middle), lambda: save(middle))  # noqa: B023
            best, low, high = (file, middle + 1, high) if len(file) <= max_bytes else (best, low, middle - 1)
        return best

    def decompress(self, file: bytes | None) -> Array | None:
        if file is None:
            return None
        try:
            picture = Image.open(io.BytesIO(file), formats=[self.codec])
            if max(picture.size) > images.MAX_SIDE:
                return None
            return images.render(picture.convert("RGB"), self.picture_side())
        except (OSError, ValueError, SyntaxError, RuntimeError):
            return None


def _tagged(tag: int, packet: Packet) -> Packet:
    return Packet(np.insert(packet.bits, 0, tag), packet.robust, packet.side_bits + 1)


SEPARATE_DEFAULTS = PACKET_DEFAULTS | {
    "task": "stl10",
    "budget_bits": 150_000,
    "max_channel_uses": None,
    "tiles": 1,
    "packet_loss": 0,
}


class PaperSeparate(Separate):
    defaults: ClassVar[dict[str, Any]] = SEPARATE_DEFAULTS | PAPER_FORMAT
    codec = "JPEG"
    codec_options: ClassVar[dict[str, Any]] = {"optimize": True}


class TunedSeparate(Separate):
    defaults: ClassVar[dict[str, Any]] = SEPARATE_DEFAULTS | {"parity": 0}
    codec = "AVIF"
    codec_options: ClassVar[dict[str, Any]] = {
        "speed": 6,
        "subsampling": "4:4:4",
        "max_threads": 1,
        "advanced": {"tune": "psnr"},
    }

    @classmethod
    def configure(cls, given: dict[str, Any]) -> dict[str, Any]:
        fields = super().configure(given)
        return fields | {"parity": given.get("parity", erasure.parity_for(fields["packet_loss"]))}

    def compress(self, source: Source, max_bytes: int) -> bytes | None:
        full = min(source.square.width, self.picture_side())
        sides = [full, *(side for side in SMALLER_SIDES if side < full)]
        files = (self.best_quality(source, side, max_bytes, 0 if side == sides[-1] else 10) for side in sides)
        return next((file for file in files if file is not None), None)
