"""JPEG 2000: one tile, with the 9/7 wavelet and the irreversible colour transform.

data:  the tile's packets. Every marker segment before them follows from the picture's size
"""

import math
from functools import lru_cache

from PIL import Image

from semlink.sources.image.codecs.base import Codec, Size, load, save

START_OF_TILE, END_OF_CODESTREAM = b"\xff\x90", b"\xff\xd9"
TILE_HEADER = START_OF_TILE + b"\x00\x0a" + bytes(2) + bytes(4) + b"\x00\x01" + b"\xff\x93"
"""Tile 0, whose length of 0 means that it runs to the end; part 0 of 1; the start of its data."""
LEVELS_AN_OCTAVE = 48
MAX_RESOLUTIONS = 6


class Jpeg2000(Codec):
    name = "jpeg2000"
    contrasts, typical_level = (1,) * 480, 220
    qualities = range(1, 1001)

    def level_of(self, quality: int) -> int:
        """The compression ratio, as `opj_compress -r` takes it."""
        return round(LEVELS_AN_OCTAVE * math.log2(quality))

    def encode(self, picture: Image.Image, level: int) -> bytes:
        """OpenJPEG counts its headers in the compression ratio, so they are allowed for."""
        raw = 3 * picture.width * picture.height
        start = len(_main_header(picture.size)) + len(TILE_HEADER)
        ratio = raw / (start + len(END_OF_CODESTREAM) + raw / 2 ** (level / LEVELS_AN_OCTAVE))
        return _codestream(picture, max(ratio, 1))[start:].removesuffix(END_OF_CODESTREAM)

    def decode(self, data: bytes, size: Size) -> Image.Image:
        return load(_main_header(size) + TILE_HEADER + data + END_OF_CODESTREAM, "JPEG2000")


def _codestream(picture: Image.Image, ratio: float) -> bytes:
    resolutions = min(max(min(picture.size).bit_length() - 2, 1), MAX_RESOLUTIONS)
    options = {"no_jp2": True, "irreversible": True, "mct": 1, "num_resolutions": resolutions}
    return save(picture, "JPEG2000", quality_layers=[ratio], **options)


@lru_cache(maxsize=64)
def _main_header(size: Size) -> bytes:
    blank, end = _codestream(Image.new("RGB", size), 1), 2
    while not blank.startswith(START_OF_TILE, end):
        end += 2 + int.from_bytes(blank[end + 2 : end + 4])
    return blank[:end]
