"""The arrays that pass between tx, the channel and rx."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from semlink.core.arrays import Array
from semlink.core.blobs import MAX_MAGNITUDE, shaped_array
from semlink.core.config import Record
from semlink.phy.paths import MAX_SNR

Samples = Annotated[Array, *shaped_array("burst, antenna, sample", "complex64", "uint8")]
"""Baseband samples or, on the bsc, bits."""
Responses = Annotated[Array, *shaped_array("burst, rx, tx, block, subcarrier", "complex64")]
"""Frequency responses. A channel that stands still has one block for all."""


@dataclass(frozen=True, eq=False)
class Genie(Record):
    """The truth that rx is given under csi=perfect, from each burst's preamble on; or the plain channel's h."""

    response: Responses
    noise_variance: Annotated[float, Field(ge=0, le=MAX_MAGNITUDE)]

    def noise(self, num_tx: int) -> Array:
        """Of each burst, on the scale of a response from one antenna."""
        return np.full(len(self.response), max(self.noise_variance / num_tx, 1 / MAX_SNR), np.float32)
