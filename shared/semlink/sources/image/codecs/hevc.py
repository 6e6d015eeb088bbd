"""HEVC, which is BPG's codec: one intra frame in 4:4:4 from x265, tuned for PSNR.

x265 is under the GPL, so it comes with the extra `hevc`. The parameter sets follow from the picture's size, and
the decoder takes them from a blank picture that it encodes itself.

data:  the slice's NAL unit, after its length and type
"""

import importlib.util
import io
from functools import lru_cache

import pi_heif
from PIL import Image

from semlink.errors import InvalidInputError
from semlink.sources.image.codecs import boxes
from semlink.sources.image.codecs.base import Codec, Size

LENGTH_BYTES, TYPE_BYTES = 4, 2


class Hevc(Codec):
    name = "hevc"
    contrasts, typical_level = (7,) * 50, 30
    qualities = range(52)

    def level_of(self, quality: int) -> int:
        """The QP, as `bpgenc -q` takes it."""
        return quality

    def check_installed(self) -> None:
        if importlib.util.find_spec("pillow_heif") is None:
            raise InvalidInputError(
                "codec=hevc needs the hevc extra, whose x265 is under the GPL: pip install '.[hevc]' in the checkout"
            )

    def encode(self, picture: Image.Image, level: int) -> bytes:
        return boxes.coded_picture(_file(picture, level))[LENGTH_BYTES + TYPE_BYTES :]

    def decode(self, data: bytes, size: Size) -> Image.Image:
        properties, unit_type = _known_parts(size)
        coded = (TYPE_BYTES + len(data)).to_bytes(LENGTH_BYTES) + unit_type + data
        return pi_heif.open_heif(boxes.picture_file(b"heix", b"hvc1", properties, coded)).to_pillow()


def _file(picture: Image.Image, level: int) -> bytes:
    import pillow_heif

    x265 = {"qp": level, "ipratio": 1, "pools": "none", "frame-threads": 1, "wpp": 0}
    x265 |= {
        "psy-rd": 0,
        "psy-rdoq": 0,
        "aq-mode": 0,
    }  # libheif turns these on after the tuning has turned them off
    options = {"preset": "slow", "tune": "psnr"} | {
        f"x265:{name}": str(value) for name, value in x265.items()
    }
    buffer = io.BytesIO()
    pillow_heif.from_pillow(picture).save(buffer, quality=50, chroma=444, tile_size=0, enc_params=options)
    return buffer.getvalue()


@lru_cache(maxsize=64)
def _known_parts(size: Size) -> tuple[bytes, bytes]:
    """The item's properties, with the parameter sets, and the slice's type."""
    blank = _file(Image.new("RGB", size), Hevc.typical_level)
    return boxes.properties(blank), boxes.coded_picture(blank)[LENGTH_BYTES:][:TYPE_BYTES]
