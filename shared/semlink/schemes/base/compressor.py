"""The easy way to write a digital scheme: a picture to bytes and back."""

from abc import abstractmethod

import numpy as np

from semlink.arrays import Array, Bits, pack, unpack
from semlink.errors import PluginError
from semlink.link.packets import MAX_PACKET_BITS, PACKET_OVERHEAD_BITS, Packet
from semlink.link.segments import describe
from semlink.media.source import Source
from semlink.schemes.base.context import Context
from semlink.schemes.base.packets import PacketScheme
from semlink.wire.frames import Decoded

PACKET_BYTES = MAX_PACKET_BITS // 8 - 1
PACKET_SIDE_BITS = PACKET_OVERHEAD_BITS + 1
"""A packet's first bit says whether it is the last."""


class ImageCompressor(PacketScheme):
    """A picture as a file, which the link carries with its own codes. It arrives whole or is lost.

    >>> import io, numpy as np, semlink
    >>> from PIL import Image
    >>> @semlink.register
    ... class Png(semlink.ImageCompressor):
    ...     name = "png"
    ...     def compress(self, image, max_bytes, context):
    ...         Image.fromarray(image).save(file := io.BytesIO(), "PNG")
    ...         return file.getvalue()
    ...     def decompress(self, data, context):
    ...         return np.asarray(Image.open(io.BytesIO(data)))
    >>> black = np.zeros((40, 60, 3), np.uint8)
    >>> reply = semlink.transmit(black, scheme="png", channel="awgn", snr_db=20, seed=1)
    >>> np.array_equal(reply.image.pixels, black)
    True
    """

    all_or_nothing = True

    @abstractmethod
    def compress(self, image: Array, max_bytes: int, context: Context) -> bytes | None:
        """uint8 [H, W, 3] to a file. One that is None or longer than `max_bytes` does not fit."""

    @abstractmethod
    def decompress(self, data: bytes, context: Context) -> Array:
        """The file, free of errors, to uint8 [context.height, context.width, 3]."""

    def encode(self, source: Source, context: Context) -> list[Packet]:
        whole, rest = divmod(context.budget_bits or 0, 8 * PACKET_BYTES + PACKET_SIDE_BITS)
        max_bytes = whole * PACKET_BYTES + max(rest - PACKET_SIDE_BITS, 0) // 8
        file = self.compress(source.pixels.copy(), max_bytes, context) if max_bytes else None
        if not isinstance(file, bytes | bytearray | None):
            raise PluginError(f"{self.title()} gave {describe(file)} from compress, which must return bytes")
        if not file or len(file) > max_bytes:
            return []
        starts = range(0, len(file), PACKET_BYTES)
        parts = [unpack(file[start : start + PACKET_BYTES]) for start in starts]
        return [Packet(np.insert(part, 0, part is parts[-1]), side_bits=1) for part in parts]

    def decode(self, packets: dict[int, tuple[Bits, bool]], context: Context) -> Decoded:
        parts = [packets[index][0] for index in range(len(packets)) if index in packets and packets[index][1]]
        if not parts or len(parts) < len(packets) or not parts[-1][:1].any():
            return Decoded()
        return Decoded(image=self.decompress(b"".join(pack(part[1:]) for part in parts), context))
