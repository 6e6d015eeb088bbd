"""WebP: one VP8 key frame, in 4:2:0.

data:  the frame's tag (3 bytes) | its partitions
"""

from PIL import Image

from semlink.sources.image.codecs.base import Codec, Size, load, save

RIFF_BYTES, TAG_BYTES, FRAME_HEADER_BYTES = 20, 3, 10
START_CODE = b"\x9d\x01\x2a"


class Webp(Codec):
    name = "webp"
    contrasts, typical_level = (5,) * 20 + (1,) * 70 + (3,) * 11, 25
    qualities = range(101)

    def level_of(self, quality: int) -> int:
        """As `cwebp -q`."""
        return 100 - quality

    def encode(self, picture: Image.Image, level: int) -> bytes:
        frame = save(picture, "WEBP", quality=100 - level, method=6)[RIFF_BYTES:]
        return frame[:TAG_BYTES] + frame[FRAME_HEADER_BYTES:]

    def decode(self, data: bytes, size: Size) -> Image.Image:
        sides = b"".join(side.to_bytes(2, "little") for side in size)
        frame = data[:TAG_BYTES] + START_CODE + sides + data[TAG_BYTES:]
        return load(_chunk(b"RIFF", b"WEBP" + _chunk(b"VP8 ", frame)), "WEBP")


def _chunk(kind: bytes, content: bytes) -> bytes:
    return kind + len(content).to_bytes(4, "little") + content + bytes(len(content) % 2)
