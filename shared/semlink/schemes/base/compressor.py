"""The easy way to write a digital scheme: a picture to bytes and back."""

from abc import abstractmethod

from semlink.core.arrays import Array, Bits
from semlink.core.decoded import Decoded
from semlink.errors import PluginError
from semlink.link.framing.packets import Packet
from semlink.link.segments import describe
from semlink.schemes.base import files
from semlink.schemes.base.context import Context
from semlink.schemes.base.packets import PacketScheme
from semlink.sources.source import Source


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
        max_bytes = files.capacity(context.budget_bits or 0)
        file = self.compress(source.pixels.copy(), max_bytes, context) if max_bytes else None
        if not isinstance(file, bytes | bytearray | None):
            raise PluginError(f"{self.title()} gave {describe(file)} from compress, which must return bytes")
        return files.split(bytes(file)) if file and len(file) <= max_bytes else []

    def decode(self, packets: dict[int, tuple[Bits, bool]], context: Context) -> Decoded:
        file = files.join(packets)
        return Decoded() if file is None else Decoded(image=self.decompress(file, context))
