"""`separate` at its best: a standard codec without its container, filling the budget.

file:  with `tiles`, the side at which the square was coded (2 bytes) | the codec's stream
"""

from typing import Annotated, Any, ClassVar

from PIL import Image
from pydantic import Field

from semlink.core.arrays import Array
from semlink.core.config import choice
from semlink.errors import InvalidInputError
from semlink.plugins.registry import register
from semlink.schemes import erasure
from semlink.schemes.base.context import Context
from semlink.schemes.base.link_config import LinkConfig
from semlink.schemes.base.scheme import PICTURE_DEFAULTS
from semlink.schemes.separate.base import Separate, SeparateConfig, check_quality, open_square, square_to_code
from semlink.sources.image import images
from semlink.sources.image.codecs import CODECS, rate
from semlink.sources.source import Source

SIDE_BYTES = 2


class TunedConfig(SeparateConfig):
    codec: Annotated[str, *choice(CODECS)] = Field("avif", description="hevc is BPG's, and needs the extra.")
    parity: float | None = Field(
        None,
        ge=0,
        le=0.9,
        description="The share spent on erasure parity; by default, enough for packet_loss.",
    )


@register
class TunedSeparate(Separate):
    """The baseline: an image codec, then a channel code that follows the CSI."""

    defaults: ClassVar[dict[str, Any]] = Separate.defaults | {"max_side": PICTURE_DEFAULTS["max_side"]}
    Config = TunedConfig

    @classmethod
    def configure(cls, given: dict[str, Any]) -> dict[str, Any]:
        if "tiles" in given and "max_side" in given:
            raise InvalidInputError("max_side is for the whole picture, and tiles sends its centre square")
        fields = {"parity": erasure.parity_for(given["packet_loss"])} | super().configure(given)
        if not fields["parity"] and not given["packet_loss"]:
            fields["parity"] = None
        return fields | ({"max_side": None} if "tiles" in given else {})

    def check(self, link: LinkConfig) -> None:
        codec = CODECS[self.config.codec]
        codec.check_installed()
        check_quality(self.config.quality, codec.qualities, f"codec={codec.name}")

    @property
    def parity(self) -> float | None:
        return self.config.parity

    def compress(self, source: Source, max_bytes: int) -> bytes | None:
        picture, header = self._to_code(source)
        compressed = rate.compress(picture, CODECS[self.config.codec], max_bytes - len(header))
        return compressed and header + compressed.stream

    def compress_at(self, source: Source, quality: int) -> bytes:
        picture, header = self._to_code(source)
        return header + rate.at_quality(picture, CODECS[self.config.codec], quality)

    def _to_code(self, source: Source) -> tuple[Image.Image, bytes]:
        """The picture, and what goes before its stream."""
        if not self.side:
            return source.picture, b""
        square = square_to_code(source.picture, self.side)
        return square, square.width.to_bytes(SIDE_BYTES)

    def decompress(self, file: bytes, context: Context) -> Array | None:
        codec = CODECS[self.config.codec]
        if not self.side:
            return rate.decompress(file, codec, (context.width, context.height))
        if not (coded_side := int.from_bytes(file[:SIDE_BYTES])):
            return open_square(file, "AVIF", self.side)  # recordings of format 1 hold whole files
        square = rate.decompress(file[SIDE_BYTES:], codec, (min(coded_side, self.side),) * 2)
        return None if square is None else images.render(Image.fromarray(square), self.side)
