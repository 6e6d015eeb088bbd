"""A burst's plan: what tx chose from the CSI report alone, and so may tell rx at no cost."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, Field, JsonValue

from semlink.core.arrays import Array
from semlink.core.blobs import PackedBits, flat_array
from semlink.core.config import Record
from semlink.link.framing.short_format import ShortFormat
from semlink.link.framing.spread import Spread
from semlink.phy.constellations import SHAPING, VALID, WIDTH
from semlink.radio.config import MAX_ANTENNAS, CodeName, ModulationName, RadioConfig
from semlink.radio.numerology import MAX_PILOTS

MAX_DEPTH = 1024


def _existing(constellations: Array) -> Array:
    if constellations.max() >= len(VALID) or not VALID[constellations].all():
        raise ValueError("names a constellation that does not exist")
    return constellations


Constellations = Annotated[Array, *flat_array(np.uint8), AfterValidator(_existing)]


@dataclass(frozen=True)
class HeaderlessFormat(Record):
    """The format of a lone packet that fills `max_channel_uses`, and so needs no header."""

    length: Annotated[int, Field(ge=2, le=1 << 15)]
    """Its bits, then a 1, then zeros, make so many."""
    step: Annotated[int, Field(ge=0, lt=1 << 12)]
    shaped: bool


@dataclass(frozen=True, eq=False)
class BitLoading(Record):
    """uint8 for each data subcarrier and stream, in the order of the CSI."""

    gains: Annotated[Array, *flat_array(np.uint8)]
    shaped: Constellations
    """For the packets that the header marks as shaped."""
    plain: Constellations
    """For all else."""

    def constellations(self, shaped: bool) -> Array:
        return self.shaped if shaped else self.plain


@dataclass(frozen=True, eq=False)
class SharedFormat(BitLoading):
    """The format of a burst that packets share."""

    header_bits: Annotated[int, Field(ge=48, le=1 << 13)] | Literal[0]
    """The coded bits of the header's first codeword; 0 where headers are free."""
    unlisted: HeaderlessFormat | None = None
    """What rx tries if it finds no header. Recordings hold it under this name."""
    short: ShortFormat | None = None
    """The format that the burst has instead, if it holds one short packet."""


def _consistent(loading: SharedFormat) -> SharedFormat:
    powered = loading.gains > 0
    matches = (np.array_equal(WIDTH[each] > 0, powered) for each in (loading.shaped, loading.plain))
    if not (powered.any() and all(matches)) or SHAPING[loading.plain].any():
        raise ValueError("has constellations that do not go with its gains")
    return loading


@dataclass(frozen=True, eq=False)
class Plan(Record):
    modulation: ModulationName | None = None
    """None for analog symbols."""
    header_modulation: ModulationName = "bpsk"
    header_code: CodeName = "polar-1/4"
    depth: Annotated[int, Field(ge=1, le=MAX_DEPTH)] = 1
    """OFDM symbols that fill together, best subcarrier first."""
    interleaved: bool = False
    """Each subcarrier's symbols are shifted in time by an amount of its own, so that every run of slots meets the
    whole burst."""
    lean_pilots: Annotated[int, Field(ge=1, le=MAX_PILOTS)] | None = None
    """If given, the burst has no preamble, and this many pilots in each symbol."""
    num_streams: Annotated[int, Field(ge=1, le=MAX_ANTENNAS)] | None = None
    """Given where tx precodes them."""
    spread: Spread | None = None
    """Of a scheme's own burst on several streams."""
    layered: bool = False
    """Its packets fill one stream after another, for successive cancellation. Only a long burst can, which its
    length shows anyway."""
    loading: Annotated[SharedFormat, AfterValidator(_consistent)] | None = None
    scheme: dict[str, JsonValue] = field(default_factory=dict)
    """The fields of the scheme's own Plan, from which rx builds its own on every route."""
    free_header: PackedBits | None = None
    """On the plain channel: the burst's header, which takes no slots. It alone may depend on the source."""


def depth_for(num_uses: int, link: RadioConfig) -> int:
    """The interleaving depth that fills subcarriers in order of gain. A very long burst does so in equal parts."""
    blocks = -(-num_uses // (link.block_symbols * len(link.ofdm.data)))
    parts = -(-blocks // (MAX_DEPTH // link.block_symbols))
    return link.block_symbols * -(-blocks // parts)
