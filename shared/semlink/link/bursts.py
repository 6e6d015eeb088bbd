"""Batches of bursts, and of rx's soundings, as they pass between the two ends."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from semlink.core.arrays import Array
from semlink.core.blobs import Blob, shaped_array
from semlink.core.config import Record
from semlink.errors import InvalidInputError
from semlink.link.csi.follow_up import FollowUp
from semlink.link.csi.measurements import check_measurements
from semlink.link.framing.burst_header import MAX_GRANTS
from semlink.link.framing.plan import Plan
from semlink.link.framing.readout import SoftBits
from semlink.radio.config import RadioConfig
from semlink.radio.flat_streams import PRECODER_CYCLE
from semlink.radio.numerology import MIN_USED
from semlink.radio.signals import Genie, Samples

MAX_FRAME_SAMPLES = 1 << 22
"""Over all the bursts and antennas of one call to the channel or rx."""
NumSounded = Annotated[int | None, Field(ge=MIN_USED)]
"""For a thin sounding: on how many subcarriers it lies."""


@dataclass(frozen=True, eq=False)
class RxState(Record):
    """What rx has learned from a batch of soundings. tx hands it back unread with the data, so rx keeps nothing."""

    reports: list[Blob]
    """The CSI reports as rx made them. An empty one says that tx had none, or a damaged one."""
    measurements: Annotated[Array, *shaped_array("burst, value", "float32")] | None = None


@dataclass(frozen=True, eq=False)
class Soundings(Record):
    """A batch's soundings as they reach rx. Those of a follow-up lie item by item, in the order of time."""

    samples: Samples
    num_sounded: NumSounded = None
    genie: Genie | None = None
    follow_up: FollowUp | None = None
    silence: Samples | None = None
    """Of a follow-up: each item's gaps, end to end."""

    def check(self, link: RadioConfig) -> None:
        """Refuse soundings from outside this process that rx cannot read over this link."""
        check_samples(self.samples, link.num_rx, link)
        check_genie(self.genie, self.samples, link)
        if (follow_up := self.follow_up) is None:
            return
        count, rest = divmod(len(self.samples), len(follow_up.gaps))
        follow_up.check(count, link)
        silence, shape = self.silence, (count, link.num_rx, follow_up.silent_samples(link))
        if rest or silence is None or (silence.shape, silence.dtype) != (shape, np.complex64):
            raise InvalidInputError(
                "a follow-up needs each item's soundings, and the silence of all its gaps"
            )


@dataclass(frozen=True, eq=False)
class Bursts(Record):
    """Bursts of one length and depth. Each is a preamble and the OFDM symbols after it, or else its slots alone."""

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
        if any(plan.num_streams is None for plan in self.plans) and link.multiplexes:
            raise InvalidInputError("a burst from several antennas needs its number of streams")
        if any(plan.spread and plan.spread.num_uses > self.samples.shape[2] for plan in self.plans):
            raise InvalidInputError("a burst is shorter than its plan")
        if len(set(map(layout_of, self.plans))) > 1:
            raise InvalidInputError(
                "the bursts of a batch must have one depth, interleaving, number of pilots and kind of loading, "
                "and as many streams"
            )
        if link.is_plain:
            matrix, length = (link.num_rx, self.plans[0].num_streams or 1), self.samples.shape[2]
            shapes = [(count, *matrix, 1, width) for width in (1, length, min(PRECODER_CYCLE, length))]
            if self.genie and self.genie.response.shape not in shapes:
                raise InvalidInputError("with waveform=none, a burst has one h, or one for each symbol")
            return
        data_symbols = (self.samples.shape[2] // link.block_samples - 1) * link.block_symbols
        if self.plans[0].lean_pilots and (state.measurements is None or link.single_carrier):
            raise InvalidInputError("a burst without a preamble needs subcarriers, and a sounding")
        if data_symbols % self.depth or self.depth % link.block_symbols:
            raise InvalidInputError("a burst's length does not fit its plan's depth")
        if state.measurements is not None:
            check_measurements(state.measurements, count, link)
        check_genie(self.genie, self.samples, link)


def layout_of(plan: Plan) -> tuple[int, bool, int | None, int | None, bool]:
    """What the medium reads of a plan. Bursts that agree on it, and on their length, go in one batch."""
    return plan.depth, plan.interleaved, plan.lean_pilots, plan.num_streams, plan.loading is None


def check_samples(samples: Array, num_antennas: int, link: RadioConfig) -> None:
    """A burst is a preamble, at least one more block of OFDM symbols, and a tail of less than one symbol."""
    _, antennas, length = samples.shape
    if link.medium == "bits":
        if samples.dtype != np.uint8 or antennas != 1 or samples.max() > 1:
            raise InvalidInputError("each burst of the bsc must be one row of bits")
    elif link.is_plain:
        if (samples.dtype, antennas) != (np.complex64, num_antennas):
            raise InvalidInputError(
                "with waveform=none, each burst must be one row of complex symbols for each stream or antenna"
            )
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
