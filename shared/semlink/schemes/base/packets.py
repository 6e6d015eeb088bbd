"""The base of a scheme that sends packets. It codes the source; the link protects and repeats the packets."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from semlink.core.arrays import Bits
from semlink.core.config import Config
from semlink.core.decoded import Decoded
from semlink.link.framing.packets import Packet
from semlink.link.framing.readout import MAX_PACKET_BITS
from semlink.phy.codes.crc import crc
from semlink.schemes.base.context import Context
from semlink.schemes.base.scheme import PICTURE_DEFAULTS, Scheme
from semlink.sources.source import Source

PACKET_DEFAULTS: dict[str, Any] = {
    "modulation": "auto",
    "code": "auto",
    "code_rate": None,
    "max_retransmissions": 0,
    "max_channel_uses": None,
}
"""The link's fields that every packet scheme honours. Add `budget_bits` if `encode` can fit a budget."""


class BurstOption(NamedTuple):
    """A packet scheme's choice to send one burst of its `burst_scheme` instead."""

    plan: Config
    or_packets: bool
    """`prefers_burst` decides for each source. The plan must not give that away, so both go under one plan: rx knows
    packets by their CRC, and the burst's `decode` must give only a `reason` for what is not its own."""


class PacketScheme(Scheme):
    defaults: ClassVar[dict[str, Any]] = PICTURE_DEFAULTS | PACKET_DEFAULTS | {"budget_bits": None}
    all_or_nothing: ClassVar[bool] = False
    """Nothing is of use unless every packet arrives, so tx gives up on a dead link."""
    finest_bits_a_pixel: ClassVar[int | None] = None
    """About the most that a picture takes, however large the budget. The link times its soundings by it."""
    packet_bits: int = MAX_PACKET_BITS
    """How long its packets are. The link reckons with it when it turns channel uses into `budget_bits`."""
    own_crc: ClassVar[bool] = False
    """A lone packet is what `with_check` made, so the link adds no second CRC to a short one."""

    @classmethod
    def is_analog(cls, values: Any, is_blind: bool) -> bool:
        return False

    @abstractmethod
    def encode(self, source: Source, context: Context) -> list[Packet]:
        """The source in at most `context.budget_bits`, or an empty list if nothing fits.

        A packet's position is its index. If the packets take too many channel uses, the link asks again with a
        smaller budget. rx is not told the budget.
        """

    @abstractmethod
    def decode(self, packets: dict[int, tuple[Bits, bool]], context: Context) -> Decoded:
        """The result from each packet that was heard: by index, its bits and whether its CRC held."""

    def burst_option(self, context: Context, fits: Callable[[int], bool]) -> BurstOption | None:
        """From the CSI alone; None for packets. `fits` says whether an adaptive packet of so many bits would.

        The plan needs a field without a default, by which rx knows it.
        """
        return None

    def prefers_burst(self, source: Source, packets: list[Packet], context: Context) -> bool:
        """Whether the burst, under `context.plan`, does better than these packets."""
        return False

    def known_bits(self, source: Source) -> int | None:
        """About how many it sends, where no budget or CSI changes that. The link times its soundings by it."""
        return None

    def budget_scale(self, source: Source) -> int:
        """How many times `budget_bits` the whole transmission may take."""
        return 1


def with_check(payload: Bits) -> Bits:
    """The payload and its CRC-32."""
    return np.concatenate([payload, crc(payload, "crc32")])


def checked_payload(bits: Bits) -> dict[str, Any]:
    """The payload fields of `Decoded`, from what `with_check` made and the channel left of it."""
    payload = bits[:-32]
    ok = len(payload) > 0 and np.array_equal(crc(payload, "crc32"), bits[-32:])
    return {"payload": payload, "payload_ok": ok}
