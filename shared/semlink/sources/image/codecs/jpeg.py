"""Baseline JPEG in 4:2:0, with the standard's example quantisation tables at any scale.

data:  the level (1 byte) | its own Huffman tables, for a picture large enough to repay them | the scan
"""

import io
import math
from functools import cache

from PIL import Image, JpegImagePlugin

from semlink.sources.image.codecs.base import Codec, Size, load, save

HUFFMAN_TABLE, START_OF_SCAN, END_OF_IMAGE = b"\xff\xc4", b"\xff\xda", b"\xff\xd9"
OWN_TABLES_FROM_PIXELS = 128 * 128
FINEST_SCALE = 0.02
LEVELS_AN_OCTAVE = 28


class Jpeg(Codec):
    name = "jpeg"
    contrasts, typical_level = (1,) * 232, 150
    qualities = range(5, 101)

    def level_of(self, quality: int) -> int:
        """That whose tables are nearest to libjpeg's at this quality."""
        scale = 50 / quality if quality < 50 else 2 - quality / 50
        return round(LEVELS_AN_OCTAVE * math.log2(max(scale / FINEST_SCALE, 1)))

    def encode(self, picture: Image.Image, level: int) -> bytes:
        own_tables = picture.width * picture.height >= OWN_TABLES_FROM_PIXELS
        segments, scan = _split(_file(picture, level, own_tables))
        tables = [segment for segment in segments if own_tables and segment.startswith(HUFFMAN_TABLE)]
        return bytes([level]) + b"".join(tables) + scan.removesuffix(END_OF_IMAGE)

    def decode(self, data: bytes, size: Size) -> Image.Image:
        """A table of the picture's own replaces the standard one that comes before it."""
        known, _ = _split(_file(Image.new("RGB", size), data[0], False))
        scan_start = 1
        while data.startswith(HUFFMAN_TABLE, scan_start):  # within a scan, only a zero follows 0xFF
            scan_start = _segment_end(data, scan_start)
        parts = [*known[:-1], data[1:scan_start], known[-1], data[scan_start:], END_OF_IMAGE]
        return load(b"".join(parts), "JPEG")


def _file(picture: Image.Image, level: int, own_tables: bool) -> bytes:
    scale = FINEST_SCALE * 2 ** (level / LEVELS_AN_OCTAVE)
    tables = [[min(max(round(step * scale), 1), 255) for step in table] for table in _example_tables()]
    return save(picture, "JPEG", qtables=tables, subsampling="4:2:0", optimize=own_tables)


@cache
def _example_tables() -> list[list[int]]:
    """libjpeg writes them unscaled at quality 50."""
    file = save(Image.new("RGB", (8, 8)), "JPEG", quality=50)
    return list(JpegImagePlugin.JpegImageFile(io.BytesIO(file)).quantization.values())


def _split(file: bytes) -> tuple[list[bytes], bytes]:
    """The segments up to the start of the scan, and the scan."""
    segments, start = [file[:2]], 2
    while not segments[-1].startswith(START_OF_SCAN):
        segments.append(file[start : (start := _segment_end(file, start))])
    return segments, file[start:]


def _segment_end(data: bytes, start: int) -> int:
    return start + 2 + int.from_bytes(data[start + 2 : start + 4])
