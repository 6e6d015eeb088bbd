"""Batches of bursts, and of rx's soundings, as they pass between the two ends."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from semlink.core.arrays import Array
from semlink.core.blobs import Blob, shaped_array
from semlink.core.config import Record
from semlink.errors import InvalidInputError
from semlink.link.csi.measurements import check_measurements
from semlink.link.framing.burst_header import MAX_GRANTS
from semlink.link.framing.plan import Plan
from semlink.link.framing.readout import SoftBits
from semlink.radio.config import RadioConfig
from semlink.radio.signals import Genie, Samples

MAX_FRAME_SAMPLES = 1 << 22
"""Over all the bursts and antennas of one call to the channel or rx."""


@dataclass(frozen=True, eq=False)
class RxState(Record):
    """What rx has learned from a batch of soundings. tx hands it back unread with the data, so rx keeps nothing."""

    reports: list[Blob]
    """The CSI reports as rx made them. An empty one says that tx had none, or a damaged one."""
    measurements: Annotated[Array, *shaped_array("burst, value", "float32")] | None = None


@dataclass(frozen=True, eq=False)
class Bursts(Record):
    """Bursts of one length and depth. Each is a preamble and the OFDM symbols after it or, on the bsc, coded bits."""

    samples: Samples
    plans: list[Plan]
    rx_state: RxState
    held: list[Annotated[list[SoftBits], Field(max_length=MAX_GRANTS)]]
    """For each burst, the HARQ buffers of the packets that get further parity."""
    genie: Genie | None = None
    interpolated: bool = False
    """They were cut from a stream at times between its samples."""

    @property
    def depth(self) -> int:
        return self.plans[0].depth

    def check(self, link: RadioConfig) -> None:
        """Refuse bursts from outside this process that rx cannot read over this link."""
        count, state = len(self.samples), self.rx_state
        check_samples(self.samples, link.num_rx, link)
        if not count == len(self.plans) == len(state.reports) == len(self.held):
            raise InvalidInputError("each burst needs one plan, one report and one list of soft bits")
        if link.medium == "bits":
            return
        data_symbols = (self.samples.shape[2] // link.block_samples - 1) * link.block_symbols
        if {plan.depth for plan in self.plans} != {self.depth}:
            raise InvalidInputError("the bursts of a batch must have one depth")
        if data_symbols % self.depth or self.depth % link.block_symbols:
            raise InvalidInputError("a burst's length does not fit its plan's depth")
        if state.measurements is not None:
            check_measurements(state.measurements, count, link)
        check_genie(self.genie, self.samples, link)


def check_samples(samples: Array, num_antennas: int, link: RadioConfig) -> None:
    """A burst is a preamble, at least one more block of OFDM symbols, and a tail of less than one symbol."""
    _, antennas, length = samples.shape
    if link.medium == "bits":
        if samples.dtype != np.uint8 or antennas != 1 or samples.max() > 1:
            raise InvalidInputError("each burst of the bsc must be one row of bits")
    elif (
        (samples.dtype, antennas) != (np.complex64, num_antennas)
        or length < 2 * link.block_samples
        or length % link.block_samples >= link.ofdm.symbol_samples
    ):
        raise InvalidInputError(
            f"a burst must be a preamble and whole OFDM symbols of {link.ofdm.symbol_samples} complex samples, "
            "for each antenna"
        )


def check_genie(genie: Genie | None, samples: Array, link: RadioConfig) -> None:
    if link.csi != "perfect":
        return
    blocks = (1, samples.shape[2] // link.block_samples)
    shapes = [(len(samples), link.num_rx, link.num_tx, count, link.ofdm.size) for count in blocks]
    if genie is None or genie.response.shape not in shapes:
        raise InvalidInputError(
            "under csi=perfect, each burst must bring the true channel, for all of its blocks"
        )
