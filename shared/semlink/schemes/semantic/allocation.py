"""Paper A's bit allocation problem (Eq. 15), for a batch of transmissions."""

from dataclasses import dataclass

from semlink.core.arrays import Array
from semlink.phy.qam import Modulation
from semlink.sources.image.tasks import Task


@dataclass(frozen=True)
class AllocationProblem:
    """Give each feature 1 to 8 bits, `budget` in all. Features and slots are in the order they are sent."""

    weights: Array
    """Importance, [batch, features]; each row sums to 1."""
    snr_db: Array
    """Of the slot that each bit position falls in: [batch, budget]."""
    error_rates: Array
    """Of each bit position: [batch, budget]."""
    modulation: Modulation
    packing: str | None
    task: Task

    @property
    def budget(self) -> int:
        return self.error_rates.shape[1]
