"""The base of a scheme that sends packets where they do best, and one analog burst elsewhere."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Literal

from semlink.link.framing.packets import Packet
from semlink.schemes.base.context import Context
from semlink.schemes.base.packets import PacketScheme
from semlink.schemes.base.symbols import SymbolScheme
from semlink.sources.source import Source

Mode = Literal["digital", "analog", "either"]


class TwoModeScheme(PacketScheme):
    @property
    @abstractmethod
    def analog(self) -> SymbolScheme:
        """The other mode. Its `Plan` needs a field without a default, by which rx knows its bursts."""

    @property
    @abstractmethod
    def flagged_analog(self) -> SymbolScheme:
        """The same where the mode is `either`. Its `decode` must give no picture for a burst of packets."""

    @abstractmethod
    def mode_for(self, context: Context, fits: Callable[[int], bool]) -> Mode:
        """From the CSI alone. `fits` says whether a packet of so many bits would."""

    @abstractmethod
    def prefers_analog(self, source: Source, packets: list[Packet], context: Context) -> bool:
        """Where the mode is `either`: whether `flagged_analog`, under `context.plan`, does better than these."""
