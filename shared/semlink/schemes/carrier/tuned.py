"""The tuned profile: the payload picks a mask that hides what is easy to inpaint."""

from typing import Annotated, Any, ClassVar

import numpy as np
from PIL import Image
from pydantic import Field

from semlink.core.arrays import Array, Bits
from semlink.core.config import Neutral
from semlink.core.decoded import Decoded
from semlink.core.reply import CarrierReport
from semlink.errors import InvalidInputError
from semlink.link.framing.packets import Packet
from semlink.plugins.registry import register
from semlink.schemes.base.context import Context
from semlink.schemes.base.link_config import LinkConfig
from semlink.schemes.base.scheme import PICTURE_DEFAULTS
from semlink.schemes.carrier import canvas, header, tiled, visible, whole
from semlink.schemes.carrier.base import Carrier, CarrierConfig
from semlink.sources.image import images
from semlink.sources.source import Source


class TunedConfig(CarrierConfig):
    tiles: Annotated[int | None, Neutral(1)] = Field(
        None, ge=1, le=16, description="Send only the centre square, as 1, 4, 9 or 16 tiles of 224×224."
    )


@register
class TunedCarrier(Carrier):
    """A picture whose mask holds the payload, and hides what is easy to inpaint."""

    is_default = True
    packet_bits = visible.PACKET_BITS
    Config = TunedConfig
    defaults: ClassVar[dict[str, Any]] = Carrier.defaults | {"max_side": PICTURE_DEFAULTS["max_side"]}

    @classmethod
    def configure(cls, given: dict[str, Any]) -> dict[str, Any]:
        if given.get("tiles") and "max_side" in given:
            raise InvalidInputError("max_side cannot be used with tiles, which sets the picture's size")
        return super().configure(given) | ({"max_side": None} if given.get("tiles") else {})

    @classmethod
    def warm_up(cls, receiving: bool) -> None:
        """Run the compiled kernels once, and at rx the models too."""
        side = images.TILE
        first, *others = whole.encode(Source(Image.new("RGB", (side, side)), np.ones(1, np.uint8)), 50_000)
        if receiving:
            whole.decode(first.bits, {0: others[0].bits}, side, side)

    def check(self, link: LinkConfig) -> None:
        if link.height and link.width and canvas.num_patches(link.height, link.width) > canvas.MAX_PATCHES:
            raise InvalidInputError(
                f"scheme=carrier takes up to {canvas.MAX_PATCHES:,} patches of 16×16 (8 megapixels), and the "
                f"picture is {link.width:,}×{link.height:,}; lower max_side"
            )

    def check_source(self, source: Source) -> None:
        length = len(header.payload_of(source))
        if self.config.tiles:
            tiled.check_capacity(length, self._side)
        elif length > (limit := max(self._capacity_bits(source), canvas.LEAST_CAPACITY_BITS)):
            raise InvalidInputError(
                f"a carrier image of {source.picture.width:,}×{source.picture.height:,} takes up to {limit:,} bits "
                f"({limit // 8:,} bytes), and the payload has {length:,}; use a larger picture, or scheme=bits"
            )

    def reference(self, source: Source) -> Array:
        return source.square(self._side) if self.config.tiles else source.pixels

    def budget_scale(self, source: Source) -> int:
        return (self._side // images.TILE) ** 2

    def encode(self, source: Source, context: Context) -> list[Packet]:
        if self.config.tiles:
            return tiled.encode(source, self._side, context.budget_bits or 0)
        return whole.encode(source, context.budget_bits or 0)

    def decode(self, packets: dict[int, tuple[Bits, bool]], context: Context) -> Decoded:
        first, intact = packets.get(0, (np.empty(0, np.uint8), False))
        # One wrong bit of the mask would put the patches in the wrong places.
        contents = {index - 1: bits for index, (bits, sound) in packets.items() if sound and intact}
        if context.link.max_side:
            return self.result(whole.decode(first, contents, context.height, context.width))
        return self.result(tiled.decode(first, contents))

    def reply_parts(self, source: Source, decoded: Decoded, notes: Any, context: Context) -> dict[str, Any]:
        height, width = self.reference(source).shape[:2]
        padded_to = canvas.Canvas(height, width, len(header.payload_of(source))).padded_to
        return {"carrier": CarrierReport(capacity_bits=self._capacity_bits(source), padded_to=padded_to)}

    @property
    def _side(self) -> int:
        return images.tiled_side(self.config.tiles or 1)

    def _capacity_bits(self, source: Source) -> int:
        return canvas.capacity_bits(canvas.num_patches(*self.reference(source).shape[:2]))
