"""Standard picture codecs, without the container bytes that both ends of a link already know."""

from semlink.sources.image.codecs.avif import Avif
from semlink.sources.image.codecs.base import Codec
from semlink.sources.image.codecs.hevc import Hevc
from semlink.sources.image.codecs.jpeg import Jpeg
from semlink.sources.image.codecs.jpeg2000 import Jpeg2000
from semlink.sources.image.codecs.webp import Webp

__all__ = ["CODECS", "Codec"]

CODECS: dict[str, Codec] = {codec.name: codec for codec in (Avif(), Jpeg(), Jpeg2000(), Webp(), Hevc())}
