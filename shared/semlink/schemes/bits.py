"""`bits`: a payload alone, with its CRC-32, in segments."""

from typing import Any, ClassVar

import numpy as np

from semlink.core.arrays import Bits
from semlink.core.decoded import Decoded
from semlink.link.framing.packets import Packet
from semlink.link.framing.readout import MAX_PACKET_BITS
from semlink.phy.scrambling import pseudo_random_bits
from semlink.plugins.registry import register
from semlink.schemes.base.context import Context
from semlink.schemes.base.packets import PACKET_DEFAULTS, PacketScheme, checked_payload, with_check
from semlink.sources.bits.kind import MAX_PAYLOAD_BYTES
from semlink.sources.source import Source

MAX_SEGMENTS = 8 * MAX_PAYLOAD_BYTES // MAX_PACKET_BITS + 1
PAPER_FORMAT = {"modulation": "64qam", "code": "ldpc-1944-1/2"}


def segment(payload: Bits, robust: bool = False) -> list[Packet]:
    stream = with_check(payload)
    parts = [
        (start, stream[start : start + MAX_PACKET_BITS]) for start in range(0, len(stream), MAX_PACKET_BITS)
    ]
    return [
        Packet(part, robust, min(len(part), max(0, start + len(part) - len(payload))))
        for start, part in parts
    ]


@register
class TunedBits(PacketScheme):
    """The payload alone, at the modulation and rate that the CSI allows."""

    name = "bits"
    is_default = True
    defaults: ClassVar[dict[str, Any]] = PACKET_DEFAULTS | {"max_retransmissions": 4}
    source_kind = "payload"
    all_or_nothing = True
    own_crc = True

    def encode(self, source: Source, context: Context) -> list[Packet]:
        return [] if source.payload is None else segment(source.payload)

    def decode(self, packets: dict[int, tuple[Bits, bool]], context: Context) -> Decoded:
        count = 1 + max((index for index in packets if index < MAX_SEGMENTS), default=-1)
        if not count:
            return Decoded()
        guess = pseudo_random_bits(MAX_PACKET_BITS, "lost segment")
        stream = np.concatenate([packets[index][0] if index in packets else guess for index in range(count)])
        return Decoded(**checked_payload(stream))


@register
class PaperBits(TunedBits):
    """The payload alone, in rate-1/2 LDPC and 64-QAM."""

    profile = "paper"
    defaults: ClassVar[dict[str, Any]] = TunedBits.defaults | PAPER_FORMAT | {"max_retransmissions": 0}
