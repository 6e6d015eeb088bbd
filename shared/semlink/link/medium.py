"""What carries the slots: an OFDM waveform, the plain channel's symbols, or the bits of a binary symmetric channel."""

from collections.abc import Sequence
from typing import Protocol

from semlink.core.arrays import Array
from semlink.link.binary import BinaryMedium
from semlink.link.bursts import Bursts, RxState, Soundings
from semlink.link.csi.state import ChannelState
from semlink.link.framing.plan import Plan
from semlink.link.framing.slots import Observation
from semlink.link.ledger import Overhead
from semlink.link.ofdm.medium import OfdmMedium
from semlink.link.plain import PlainMedium
from semlink.link.plain_streams import PlainStreamMedium
from semlink.radio.config import RadioConfig


class Medium(Protocol):
    def sounding(self, num_sounded: int | None = None) -> tuple[Array, Overhead]:
        """At tx: the [antenna, sample] burst from which rx measures the channel, and its cost."""

    def measure(self, soundings: Soundings) -> RxState:
        """At rx: what it learns of each item."""

    def read_reports(self, reports: Sequence[bytes], num_streams: int | None = None) -> list[ChannelState]:
        """At both ends: each channel as reported, or as assumed where the report is empty or damaged.

        Unless `num_streams` is given, each has the number that suits it.
        """

    def burst_size(self, num_slots: int, plan: Plan) -> tuple[int, Overhead]:
        """At tx: the slots that a burst has room for, with the empty ones at its end, and what else it takes."""

    def modulate(self, slots: Array, states: list[ChannelState], plan: Plan) -> Array:
        """At tx: [burst, slot] to [burst, antenna, sample]."""

    def observe(self, bursts: Bursts) -> tuple[list[Observation], Array | None]:
        """At rx: each burst's equalised slots, and the channel estimates for their first block of data."""


def medium_for(link: RadioConfig) -> Medium:
    if link.medium == "bits":
        return BinaryMedium()
    if not link.is_plain:
        return OfdmMedium(link)
    return (PlainStreamMedium if link.has_several_antennas else PlainMedium)(link)
