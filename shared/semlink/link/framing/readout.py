"""What rx reads from one burst."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from semlink.core.arrays import Array
from semlink.core.blobs import PackedBits, flat_array
from semlink.core.config import Record
from semlink.core.decoded import Decoded
from semlink.link.framing.plan import Constellations

MAX_PACKET_BITS = 1 << 15
MAX_PACKETS = 1 << 12
INFORMATION_STEPS = 1024
PacketIndex = Annotated[int, Field(ge=0, lt=MAX_PACKETS)]


@dataclass(frozen=True, eq=False)
class HeardPacket(Record):
    """A packet whose header rx could read. `intact` says whether its CRC held."""

    index: PacketIndex
    content: PackedBits
    intact: bool


@dataclass(frozen=True, eq=False)
class SoftBits(Record):
    """The HARQ buffer of a packet that failed. tx hands it back, and reads only the NACK in it: `index`,
    `information` and, in the short format, `length`."""

    index: PacketIndex
    length: Annotated[int, Field(ge=1, le=MAX_PACKET_BITS)]
    """In the short format, 1 more than the size code that rx read."""
    constellations: Constellations
    """Those of the packet's first transmission."""
    llr: Annotated[Array, *flat_array(np.int8)]
    """Of each codeword in turn."""
    information: Annotated[int, Field(ge=0, lt=INFORMATION_STEPS)]
    """The mutual information of a coded bit of this try, in 1/1024."""
    short: Literal["polar", "ldpc"] | None = None
    """The code, if rx read the burst in the short format."""


@dataclass(frozen=True, eq=False)
class Readout(Record):
    decoded: Decoded | None = None
    """The result, if the burst is a whole transmission."""
    packets: list[HeardPacket] = field(default_factory=list)
    soft: list[SoftBits] = field(default_factory=list)
    """Of the packets that failed, if tx may retry."""
    decisions: PackedBits | None = None
    """Hard decisions before decoding, for the raw BER."""
