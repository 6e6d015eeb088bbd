"""`separate` as the papers have it."""

from bisect import bisect_right
from typing import Any, ClassVar

from PIL import Image

from semlink.core.arrays import Array
from semlink.core.cancellation import stop_if_abandoned
from semlink.core.memo import Remembered
from semlink.plugins.registry import register
from semlink.schemes.base.context import Context
from semlink.schemes.base.link_config import LinkConfig
from semlink.schemes.bits import PAPER_FORMAT
from semlink.schemes.separate.base import Separate, SeparateConfig, check_quality, open_square, square_to_code
from semlink.sources.image import images
from semlink.sources.image.codecs.base import save
from semlink.sources.source import Source

QUALITIES = range(101)


@register
class PaperSeparate(Separate):
    """The papers' baseline: JPEG, then rate-1/2 LDPC and 64-QAM."""

    profile = "paper"
    defaults: ClassVar[dict[str, Any]] = Separate.defaults | PAPER_FORMAT
    Config = SeparateConfig

    @property
    def side(self) -> int:
        return images.tiled_side(self.config.tiles or 1)

    @property
    def parity(self) -> float:
        return 0

    def check(self, link: LinkConfig) -> None:
        check_quality(self.config.quality, QUALITIES, "the paper's JPEG")

    def compress(self, source: Source, max_bytes: int) -> bytes | None:
        square = square_to_code(source.picture, self.side)
        fitting = bisect_right(QUALITIES, max_bytes, key=lambda quality: len(_jpeg(square, quality)))
        return _jpeg(square, fitting - 1) if fitting else None

    def compress_at(self, source: Source, quality: int) -> bytes:
        return _jpeg(square_to_code(source.picture, self.side), quality)

    def decompress(self, file: bytes, context: Context) -> Array | None:
        return open_square(file, "JPEG", self.side)


@Remembered
def _jpeg(picture: Image.Image, quality: int) -> bytes:
    stop_if_abandoned()
    return save(picture, "JPEG", quality=quality, optimize=True)
