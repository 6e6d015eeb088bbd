"""Standard picture codecs, without the container bytes that both ends of a link already know."""

from semlink.media.codecs.avif import Avif
from semlink.media.codecs.base import Codec
from semlink.media.codecs.hevc import Hevc
from semlink.media.codecs.jpeg import Jpeg
from semlink.media.codecs.jpeg2000 import Jpeg2000
from semlink.media.codecs.webp import Webp

__all__ = ["CODECS", "Codec"]

CODECS: dict[str, Codec] = {codec.name: codec for codec in (Avif(), Jpeg(), Jpeg2000(), Webp(), Hevc())}
