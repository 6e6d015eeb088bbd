"""The scheme: its codecs' packets on the link, or Mimi's layers where tx does not know the channel."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

from semlink.core.arrays import Bits
from semlink.core.decoded import Decoded
from semlink.errors import InvalidInputError
from semlink.link.framing.packets import Packet
from semlink.models.checkpoints import MIMI
from semlink.plugins.registry import register
from semlink.schemes.base.context import Context
from semlink.schemes.base.packets import PACKET_DEFAULTS, BurstOption, PacketScheme
from semlink.schemes.speech import g711
from semlink.schemes.speech.burst import LayeredBurst
from semlink.schemes.speech.codec import Arrival, SpeechCodec, budget_of
from semlink.schemes.speech.config import LOSSY_PACKET_MS, SpeechConfig
from semlink.schemes.speech.mimi.codec import Mimi
from semlink.schemes.speech.opus import Opus
from semlink.sources.source import Source

CODECS: dict[str, Callable[..., SpeechCodec]] = {"mimi": Mimi, "opus": Opus, "g711": g711.G711}
PACKET_FIELDS = {
    "budget_bits": None,
    "code": "auto",
    "code_rate": None,
    "modulation": "auto",
    "max_retransmissions": 0,
    "packet_loss": 0,
    "expected_loss": 0,
    "packet_ms": None,
}
"""The fields that the layers cannot honour, each with its neutral value. Any other value selects equal protection."""
ROBUST_ROOM = 2
"""Packets get the link's `robust` protection if the budget is this many times their bits, as they then still fit."""


@register
class Speech(PacketScheme):
    """Speech by the neural codec Mimi, with as many codebooks as the link carries; or by Opus or G.711."""

    name = "speech"
    source_kind = "audio"
    is_default = erasable = True
    Config = SpeechConfig
    defaults: ClassVar[dict[str, Any]] = PACKET_DEFAULTS | {
        "budget_bits": None,
        "bandwidth_ratio": None,
        "uses_per_second": 1000,
    }

    @classmethod
    def configure(cls, given: dict[str, Any]) -> dict[str, Any]:
        fields, loss = super().configure(given), given["packet_loss"]
        if fields.get("codec") != "g711":
            fields.setdefault("expected_loss", loss)
        elif fields.get("expected_loss"):
            raise InvalidInputError("expected_loss cannot be used with codec=g711, which has no redundancy")
        if loss or fields.get("expected_loss"):
            fields.setdefault("packet_ms", LOSSY_PACKET_MS)
        if any(fields.get(name, neutral) != neutral for name, neutral in PACKET_FIELDS.items()):
            fields["protection"] = "equal"
        return fields

    @classmethod
    def model_hashes(cls, values: Any) -> dict[str, str]:
        return {f"model:{MIMI.repo}": MIMI.sha256} if values.codec == "mimi" else {}

    @cached_property
    def burst_scheme(self) -> LayeredBurst:
        return LayeredBurst.create(self.config)

    def burst_option(self, context: Context, fits: Callable[[int], bool]) -> BurstOption | None:
        if self.config.codec != "mimi" or not self._guards_against_fades(context):
            return None
        plan = self.burst_scheme.plan_for(context)
        return BurstOption(plan, or_packets=False) if plan else None

    def encode(self, source: Source, context: Context) -> list[Packet]:
        if self.config.codec == "g711" and context.size.duration_s > g711.MAX_DURATION_S:
            raise InvalidInputError(
                f"codec=g711 carries a clip of up to {g711.MAX_DURATION_S} s, which fills one transmission, and this "
                f"one lasts {context.size.duration_s:g} s; cut it, or use codec=opus"
            )
        budget_bits = context.budget_bits or 0
        packets = self._codec(context).encode(source.audio, budget_bits)
        if self._guards_against_fades(context) and ROBUST_ROOM * budget_of(packets) <= budget_bits:
            return [replace(packet, robust=True) for packet in packets]
        return packets

    def decode(self, packets: dict[int, tuple[Bits, bool]], context: Context) -> Decoded:
        return self._codec(context).decode(packets)

    def reply_parts(self, source: Source, decoded: Decoded, notes: Any, context: Context) -> dict[str, Any]:
        concealed, codebooks = Arrival.of(decoded)
        return {
            "speech": {
                "codec": self.config.codec,
                "concealed": round(concealed, 6),
                "codebooks": round(codebooks, 4) if self.config.codec == "mimi" else None,
                "layers": len(context.plan.layers) if context.plan else None,
            }
        }

    def _codec(self, context: Context) -> SpeechCodec:
        return CODECS[self.config.codec](self.config, context.size)

    def _guards_against_fades(self, context: Context) -> bool:
        """Whether the channel may be far worse than tx plans for, and the fields leave the protection open."""
        is_unknown = context.state.assumed or context.state.may_be_in_outage
        return is_unknown and self.config.protection == "auto" and context.link.medium != "bits"
