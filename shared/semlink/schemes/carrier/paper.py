"""Paper B as published (its Fig. 1c): bit i masks patch i, and MAE's latents of the others are sent.

    packet 0:    (payload length − 1 (8 bits) | visible patches − 1 (8) | bits a latent (12)) × 5 | CRC-32
    packet 1:    the mask, in the link's `mask_coding`
    packet 2 + i:  the latents of hand i of `grid.deal`, each in the same number of bits

rx uses every packet that it hears, damaged or not. The header is repeated so that it outlasts the rest on
an uncoded link.
"""

import math
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from semlink.core.arrays import Array, Bits
from semlink.core.config import choice
from semlink.core.decoded import Decoded
from semlink.core.memo import Remembered
from semlink.errors import InvalidInputError
from semlink.link.framing.packets import PACKET_OVERHEAD_BITS, Packet
from semlink.plugins.registry import register
from semlink.schemes.base.context import Context
from semlink.schemes.carrier import grid, header, latent_codec, mae, readout, refiner
from semlink.schemes.carrier.base import Carrier, CarrierConfig, Unpacked
from semlink.schemes.carrier.grid import PATCHES
from semlink.schemes.carrier.mask_coding import MASK_CODINGS
from semlink.sources.source import Source

FIELDS = (8, 8, 12)
REPEATS = 5
HEADER_BITS = REPEATS * sum(FIELDS) + header.CHECK_BITS
PACKET_BITS = 4500


class LatentLayout(NamedTuple):
    """How the latents lie in packets. Row 0 is the class token's."""

    rows: int
    width: int

    def hands(self) -> list[Array]:
        return grid.deal(
            np.arange(self.rows), min(math.ceil(self.rows * self.width / PACKET_BITS), self.rows)
        )

    @classmethod
    def within(cls, rows: int, budget_bits: int) -> "LatentLayout | None":
        for width in range(min(budget_bits // rows, latent_codec.MAX_BITS), latent_codec.MIN_BITS - 1, -1):
            layout = cls(rows, width)
            if rows * width + len(layout.hands()) * PACKET_OVERHEAD_BITS <= budget_bits:
                return layout
        return None


MaskCodingName = Annotated[str, *choice(MASK_CODINGS)]


class PaperConfig(CarrierConfig):
    mask_coding: MaskCodingName = Field("sparse", description="How the mask is sent.")
    decoder: Literal["readout", "stock", "gan", "gan-0.2"] = Field(
        "readout", description="How rx rebuilds the picture."
    )


@register
class PaperCarrier(Carrier):
    """Paper B: bit i of the payload masks patch i, and MAE's latents of the others are sent."""

    profile = "paper"
    Config = PaperConfig

    @classmethod
    def warm_up(cls, receiving: bool) -> None:
        (mae.decoder if receiving else mae.encoder)()

    def check_source(self, source: Source) -> None:
        mask_of(header.payload_of(source))

    def reference(self, source: Source) -> Array:
        return source.square()

    def encode(self, source: Source, context: Context) -> list[Packet]:
        """g_en of Eq. 4, and Algorithm 1."""
        payload = header.payload_of(source)
        mask = mask_of(payload)
        places = np.flatnonzero(~mask)
        description = MASK_CODINGS[self.config.mask_coding].write(mask)
        budget_bits = (context.budget_bits or 0) - HEADER_BITS - len(description) - 2 * PACKET_OVERHEAD_BITS
        layout = LatentLayout.within(1 + len(places), budget_bits)
        if layout is None:
            return []
        words = latent_codec.write(latent_codec.shipped(), _latents(source), places, layout.width)
        fields = header.write_fields((len(payload) - 1, len(places) - 1, layout.width), FIELDS)
        return [
            Packet(np.concatenate([np.tile(fields, REPEATS), header.check_of(payload)]), True, HEADER_BITS),
            Packet(description, robust=True),
            *(Packet(words[hand].ravel()) for hand in layout.hands()),
        ]

    def decode(self, packets: dict[int, tuple[Bits, bool]], context: Context) -> Decoded:
        """Algorithm 2, and g_de of Eq. 4."""
        if 0 not in packets or 1 not in packets or len(first := packets[0][0]) != HEADER_BITS:
            return Decoded()
        votes = first[: -header.CHECK_BITS].reshape(REPEATS, -1).sum(axis=0)
        last_bit, last_visible, width = header.read_fields((2 * votes > REPEATS).astype(np.uint8), FIELDS)
        mask, ranks = MASK_CODINGS[self.config.mask_coding].read(packets[1][0], last_visible + 1)
        payload = mask[: last_bit + 1].astype(np.uint8)

        layout, picture = LatentLayout(last_visible + 2, width), None
        words, heard = gather(packets, layout)
        places = np.flatnonzero(~mask & np.isin(1 + ranks, np.flatnonzero(heard)))
        if len(places):
            rows = np.concatenate([[0], 1 + ranks[places]])
            latents = latent_codec.read(latent_codec.shipped(), words[rows], places)
            if not heard[0]:
                latents[0] = latent_codec.shipped().means[0]
            picture = grid.to_pixels(grid.join(rebuild(latents, places, self.config.decoder)))
        return self.result(Unpacked(payload, first[-header.CHECK_BITS :], grid.over_pixels(mask), picture))


@Remembered
def _latents(source: Source) -> Array:
    places = np.flatnonzero(~mask_of(header.payload_of(source)))
    return mae.encode(grid.split(source.square())[places], places)


def mask_of(payload: Bits) -> Array:
    """Bit i masks patch i, and the patches past the payload's end stay visible: bool [196]."""
    if len(payload) > PATCHES:
        raise InvalidInputError(
            f"profile=paper holds up to {PATCHES} bits, one a patch, and the payload has {len(payload):,}; "
            "use profile=tuned, or scheme=bits"
        )
    if payload.sum() == PATCHES:
        raise InvalidInputError("this payload masks every patch and leaves MAE nothing; use profile=tuned")
    return np.pad(payload, (0, PATCHES - len(payload))) == 1


def gather(packets: dict[int, tuple[Bits, bool]], layout: LatentLayout) -> tuple[Bits, Array]:
    """The latents' bits [rows, width], and which rows were heard [rows]."""
    words, heard = np.zeros(layout, np.uint8), np.zeros(layout.rows, bool)
    if latent_codec.MIN_BITS <= layout.width <= latent_codec.MAX_BITS:
        for index, hand in enumerate(layout.hands(), 2):
            if index in packets and len(packets[index][0]) == len(hand) * layout.width:
                words[hand], heard[hand] = packets[index][0].reshape(len(hand), -1), True
    return words, heard


def rebuild(latents: Array, places: Array, decoder: str) -> Array:
    """All the patches, float32 [196, 16, 16, 3], from the class token's latent and those at `places`."""
    patches = mae.decode(latents, places)
    if decoder == "stock":
        return patches
    components = latent_codec.analyse(latent_codec.shipped(), latents, places)
    patches[places] = readout.read_out(readout.shipped(), components[1:], places)
    return refiner.refine(patches, places, decoder) if decoder in refiner.FILES else patches
