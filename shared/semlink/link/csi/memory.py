"""The CSI that a session keeps from one message to the next."""

from dataclasses import dataclass

from semlink.core.arrays import Array

LONGEST_RUN = 32
"""One message in so many sounds in any case, since a channel that has got better fails no packet."""


@dataclass(frozen=True)
class KeptCsi:
    """Times are in samples since the session began."""

    report: bytes
    measurement: Array
    """rx's own row, which tx hands back unread."""
    sounded: int
    steady_since: int
    """The soundings from then on have shown no change."""

    def holds_at(self, time: int, message: int) -> bool:
        """It is trusted for as long again as it was seen to hold, so a still channel is sounded ever more rarely."""
        return time - self.sounded <= self.sounded - self.steady_since and message % LONGEST_RUN > 0
