"""The base of a scheme that sends packets where they do best, and one analog burst elsewhere."""

from abc import abstractmethod
from collections.abc import Callable

from semlink.schemes.base.context import Context
from semlink.schemes.base.packets import PacketScheme
from semlink.schemes.base.symbols import SymbolScheme


class TwoModeScheme(PacketScheme):
    @property
    @abstractmethod
    def analog(self) -> SymbolScheme:
        """The other mode. Its `Plan` needs a field without a default, by which rx knows its bursts."""

    @abstractmethod
    def goes_analog(self, context: Context, fits: Callable[[int], bool]) -> bool:
        """`fits` says whether a packet of so many bits would. The choice never sees the source."""
