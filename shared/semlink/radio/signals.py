"""The arrays that pass between tx, the channel and rx."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from semlink.core.arrays import Array
from semlink.core.blobs import MAX_MAGNITUDE, shaped_array
from semlink.core.config import Record

Samples = Annotated[Array, *shaped_array("burst, antenna, sample", "complex64", "uint8")]
"""Baseband samples or, on the bsc, bits."""
Responses = Annotated[Array, *shaped_array("burst, rx, tx, block, subcarrier", "complex64")]
"""Frequency responses. A channel that stands still has one block for all."""


@dataclass(frozen=True, eq=False)
class Genie(Record):
    """The truth that rx is given under csi=perfect, from each burst's preamble on."""

    response: Responses
    noise_variance: Annotated[float, Field(ge=0, le=MAX_MAGNITUDE)]
