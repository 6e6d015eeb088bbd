"""The scheme: the choice of its mode, and the digital mode's place on the link."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from semlink.core.arrays import Bits
from semlink.core.decoded import Decoded
from semlink.errors import InvalidInputError
from semlink.link.framing.packets import Packet
from semlink.plugins.registry import register
from semlink.schemes.base import files
from semlink.schemes.base.context import Context
from semlink.schemes.base.link_config import LinkConfig
from semlink.schemes.base.packets import BurstOption, PacketScheme
from semlink.schemes.picture import digital
from semlink.schemes.picture.burst import AnalogMode
from semlink.schemes.picture.config import PictureConfig, has_fresh_csi
from semlink.schemes.separate.base import TAG_BITS, Separate
from semlink.sources.source import Source

PACKET_FIELDS = {
    "budget_bits": None,
    "code": "auto",
    "code_rate": None,
    "modulation": "auto",
    "max_retransmissions": 0,
}
"""The fields that only the digital mode can honour, and the values that ask nothing of it."""
ALWAYS_DIGITAL_BITS = 500
"""With fewer, AV1's header takes so much that analog is often better, as measured on photos of 16 to 96 pixels."""
LEAST_DIGITAL_BITS = 48
"""No picture's file is shorter."""
LEAST_DIGITAL_SNR_DB = -12.0
"""Below this, not even the link's lowest rate is sure to arrive."""


@register
class Picture(PacketScheme):
    """semlink's best for a whole picture: digital or analog, as the CSI and the picture suit."""

    name = "picture"
    Config = PictureConfig
    all_or_nothing = True
    finest_bits_a_pixel = Separate.finest_bits_a_pixel

    @classmethod
    def configure(cls, given: dict[str, Any]) -> dict[str, Any]:
        fields = super().configure(given)
        if named := [name for name, neutral in PACKET_FIELDS.items() if fields.get(name) != neutral]:
            if fields.get("mode") == "analog":
                raise InvalidInputError(f"{' and '.join(named)} cannot be used with mode=analog")
            fields["mode"] = "digital"
        return fields

    @classmethod
    def is_analog(cls, values: PictureConfig, is_blind: bool) -> bool:
        return values.mode == "analog" or (values.mode == "auto" and is_blind)

    def check(self, link: LinkConfig) -> None:
        if self.config.mode == "analog" and link.medium == "bits":
            raise InvalidInputError("mode=analog needs a waveform, and channel=bsc has none")

    @cached_property
    def burst_scheme(self) -> AnalogMode:
        return AnalogMode.create(self.config)

    def burst_option(self, context: Context, fits: Callable[[int], bool]) -> BurstOption | None:
        mode, or_packets = self.config.mode, False
        if mode == "digital" or context.link.medium == "bits":
            return None
        if mode == "auto" and has_fresh_csi(self.config, context) and context.snr_db >= LEAST_DIGITAL_SNR_DB:
            if fits(ALWAYS_DIGITAL_BITS):
                return None
            or_packets = fits(LEAST_DIGITAL_BITS)
        return BurstOption(self.burst_scheme.plan(context, or_packets), or_packets)

    def prefers_burst(self, source: Source, packets: list[Packet], context: Context) -> bool:
        if not packets:
            return True
        file = files.join({index: (packet.bits, True) for index, packet in enumerate(packets)})
        return self.burst_scheme.assured_db(source.picture, context) > digital.quality_db(
            source.picture, self.config.filter, file
        )

    def encode(self, source: Source, context: Context) -> list[Packet]:
        own, baseline = (files.capacity(context.budget_bits or 0, added_bits) for added_bits in (0, TAG_BITS))
        file = digital.compress(source.picture, own, baseline, self.config.effort, self.config.filter)
        return files.split(file) if file else []

    def decode(self, packets: dict[int, tuple[Bits, bool]], context: Context) -> Decoded:
        file = files.join(packets)
        return Decoded(
            image=digital.decompress(file, context.height, context.width, self.config.filter)
            if file
            else None
        )
