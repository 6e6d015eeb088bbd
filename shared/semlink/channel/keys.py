"""Where a burst lies in its session. The channel draws its fade, noise and erasure from that alone."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from semlink.core.config import Record
from semlink.core.randomness import ERASURE, MAX_ITEMS, MAX_MESSAGES, Purpose, generator, message_key

MAX_TIME = 1 << 48
"""In samples: 78 hours at 1 GS/s. A ray's phase then still has an error of under 10⁻³ radians."""
MARKER_ATTEMPT = 128
"""Added to a burst's attempt, it keys the noise of the burst's marker."""
LASTING_ATTEMPT = 2 * MARKER_ATTEMPT
"""From here on, an attempt's number keys no burst and no marker."""
Time = Annotated[int, Field(ge=0, lt=2 * MAX_TIME)]


@dataclass(frozen=True)
class BurstKey(Record):
    item: Annotated[int, Field(ge=0, lt=MAX_ITEMS)]
    """Keys the fade, which all the messages of a session share."""
    message: Annotated[int, Field(ge=0, lt=MAX_MESSAGES)] = 0
    start: Time = 0
    """When the burst begins, in samples since its session did."""
    number: Annotated[int, Field(ge=0, lt=1 << 20)] = 0
    attempt: Annotated[int, Field(ge=0, lt=MARKER_ATTEMPT)] = 0
    erasable: bool = False

    @property
    def is_marker(self) -> bool:
        return self.attempt >= MARKER_ATTEMPT

    def rng(self, seed: int, purpose: Purpose) -> np.random.Generator:
        return generator(seed, purpose, message_key(self.item, self.message), self.number, self.attempt)

    def lasting_rng(self, seed: int, purpose: Purpose, number: int = 0) -> np.random.Generator:
        """One of the streams that all the item's messages and bursts share. None is a burst's own stream."""
        high, low = divmod(number, 1 << 32)
        return generator(seed, purpose, self.item, low, LASTING_ATTEMPT + high)

    def is_erased(self, seed: int, packet_loss: float) -> bool:
        return self.erasable and packet_loss > 0 and self.rng(seed, ERASURE).random() < packet_loss

    def of_packet(self, index: int) -> "BurstKey":
        """For a packet of a shared burst, which is erased exactly when it would be in a burst of its own."""
        return replace(self, number=1 + index, erasable=True)

    def of_marker(self, start: int) -> "BurstKey":
        return replace(self, start=start, attempt=MARKER_ATTEMPT + self.attempt, erasable=False)
