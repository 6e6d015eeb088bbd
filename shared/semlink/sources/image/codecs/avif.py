"""AVIF: one AV1 intra frame in 4:4:4, tuned for PSNR.

data:  the sequence header's six switches (1 byte) | the content of the frame's OBU
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image

from semlink.sources.image.codecs import boxes
from semlink.sources.image.codecs.base import Codec, Size, load, save
from semlink.sources.image.codecs.colours import YCBCR

SEQUENCE_HEADER, FRAME = 1, 6
"""Types of AV1's open bitstream units (OBUs)."""
MAX_QUANTISER = 63
SWITCH_BITS = 6
"""Superblock size, two intra filters, super-resolution, CDEF and loop restoration: the encoder's choices."""
SIZE_START = 10
"""The bits of a still picture's sequence header before its size: the profile, two flags and the level."""
COLOUR = (1, 13, 6)
"""H.273's code points for sRGB primaries, sRGB transfer and the BT.601 matrix, which Pillow writes."""


@dataclass(frozen=True)
class Avif(Codec):
    name = "avif"
    contrasts = (8,) * 8 + (5,) * 4 + (3,) * 13 + (4,) * 35
    typical_level = 28
    qualities = range(101)

    speed: int = 6
    loop_restoration: bool = True
    """Whether libaom may use AV1's loop restoration, as it does from speed 4 down."""

    def level_of(self, quality: int) -> int:
        """As `avifenc -q`."""
        return (MAX_QUANTISER * (100 - quality) + 50) // 100

    def encode(self, picture: Image.Image, level: int) -> bytes:
        file = save(
            picture,
            "AVIF",
            quality=100 - round(100 * level / MAX_QUANTISER),
            speed=self.speed,
            subsampling="4:4:4",
            max_threads=1,
            autotiling=False,
            advanced={
                "tune": "psnr",
                "enable-cdef": "1",
                "enable-restoration": str(int(self.loop_restoration)),
            },
        )
        units = _units(boxes.coded_picture(file))
        return bytes([_switches(units[SEQUENCE_HEADER])]) + units[FRAME]

    def decode(self, data: bytes, size: Size) -> Image.Image:
        coded = _unit(SEQUENCE_HEADER, _sequence_header(size, data[0])) + _unit(FRAME, data[1:])
        return load(boxes.picture_file(b"avif", b"av01", _properties(size), coded), "AVIF")

    def chroma_offset(self) -> float:
        """Just under a half, so that white stays white."""
        return 0.45 * _truncates_chroma()


@cache
def _truncates_chroma() -> bool:
    """Whether libavif's conversion rounds Cb and Cr down, as some builds' does. That costs 0.1 dB at 37 dB."""
    noise = np.random.default_rng(0).integers(64, 192, (16, 16, 3), np.uint8)
    lossless = Avif().decode(Avif().encode(Image.fromarray(noise), 0), (16, 16))
    return bool(((np.asarray(lossless, float) - noise) @ YCBCR[1:].T).mean() < -0.25)


def _units(stream: bytes) -> dict[int, bytes]:
    """Each OBU's content, by its type. An OBU is its type, its length in LEB128, and its content."""
    units, start = {}, 0
    while start < len(stream):
        last = next(i for i in range(start + 1, len(stream)) if stream[i] < 0x80)
        length = sum((byte & 0x7F) << 7 * i for i, byte in enumerate(stream[start + 1 : last + 1]))
        units[stream[start] >> 3] = stream[last + 1 : last + 1 + length]
        start = last + 1 + length
    return units


def _unit(kind: int, content: bytes) -> bytes:
    length = bytes(len(content) >> 7 * i & 0x7F | 0x80 * (i < 3) for i in range(4))
    return bytes([kind << 3 | 2]) + length + content


def _switches(header: bytes) -> int:
    bits = "".join(f"{byte:08b}" for byte in header)[SIZE_START:]
    start = 8 + int(bits[:4], 2) + 1 + int(bits[4:8], 2) + 1
    return int(bits[start : start + SWITCH_BITS], 2)


def _sequence_header(size: Size, switches: int) -> bytes:
    """That of a still picture in the High profile, at 8 bits and full range, with no limit of level."""
    bits = f"001 1 1 11111 1111 1111 {size[0] - 1:016b} {size[1] - 1:016b} {switches % 64:06b}"
    bits += " 0 1 {:08b} {:08b} {:08b} 1 0 0 1".format(*COLOUR)  # the last 1 ends the header
    bits = bits.replace(" ", "")
    return (int(bits, 2) << -len(bits) % 8).to_bytes(-(-len(bits) // 8))


def _properties(size: Size) -> bytes:
    listed = boxes.box(
        b"ipco",
        boxes.full_box(b"ispe", *(side.to_bytes(4) for side in size)),
        boxes.full_box(b"pixi", bytes([3, 8, 8, 8])),
        boxes.box(b"av1C", b"\x81\x3f\x00\x00"),
        boxes.box(b"colr", b"nclx", *(point.to_bytes(2) for point in COLOUR), b"\x80"),
    )
    return listed + boxes.full_box(b"ipma", (1).to_bytes(4), (1).to_bytes(2), b"\x04\x01\x02\x83\x04")
