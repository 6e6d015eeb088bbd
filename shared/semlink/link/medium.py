"""What carries the slots: an OFDM waveform, or the bits of a binary symmetric channel."""

from collections.abc import Iterator
from typing import Protocol

from semlink.core.arrays import Array
from semlink.link.binary import BinaryMedium
from semlink.link.csi.state import ChannelState
from semlink.link.frames import Arrival, Burst
from semlink.link.framing.slots import Observation
from semlink.link.ledger import Ledger, Outgoing, Overhead
from semlink.link.ofdm.medium import WaveformMedium
from semlink.radio.config import RadioConfig


class Medium(Protocol):
    def sounding(self) -> tuple[Burst, Overhead]:
        """At tx: the burst from which rx measures the channel, and its cost."""

    def measure(self, soundings: list[Burst]) -> list[Arrival]:
        """At rx: the CSI report and the context for each sounding."""

    def read_report(self, report: bytes | None) -> ChannelState:
        """At both ends: the channel as reported, or as assumed without a report."""

    def modulate(self, outgoing: list[tuple[Ledger, Outgoing]]) -> list[Burst]:
        """At tx: the bursts as they go on the air."""

    def overhead(self, burst: Burst) -> Overhead:
        """At tx: what a data burst takes besides its slots of data."""

    def observe(self, bursts: list[Burst]) -> Iterator[tuple[int, Observation, Array | None]]:
        """At rx, in any order: each burst's position, equalised slots and channel estimate."""


def medium_for(link: RadioConfig) -> Medium:
    return BinaryMedium(link) if link.medium == "bits" else WaveformMedium(link)
