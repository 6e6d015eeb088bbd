"""The medium of `waveform=none`. A slot is one symbol, and nothing else is sent: no sounding, pilot or header."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from semlink.core.arrays import Array
from semlink.errors import InvalidInputError
from semlink.link.bursts import Bursts, RxState, Soundings
from semlink.link.csi.state import ChannelState, flat_snr_db
from semlink.link.framing.plan import Plan
from semlink.link.framing.slots import Observation
from semlink.link.ledger import Overhead
from semlink.phy.batches import TINY, power
from semlink.phy.flat_fading import MAX_K_FACTOR, FlatFading
from semlink.phy.paths import MAX_SNR
from semlink.radio.config import RadioConfig

BLOCK_OUTAGE = 0.1
"""A tx that does not know a block's h plans for all but this share of the fades, as cellular links do."""
BAD_REPORT = "the CSI report is not one of waveform=none"
NUM_QUANTILES = 256
"""Under fast fading, so many quantiles of the SNR stand in for subcarriers."""
MAX_LEVEL_DB = 200


@dataclass(frozen=True, kw_only=True)
class PlainState(ChannelState):
    on_plain_channel: bool = True
    is_sorted: bool = False
    """A burst's slots meet fast fades from the best down."""
    planned_capacity: float | None = None
    """Under code=capacity, where the best receiver of several streams gets more than `snr_db` says."""

    @cached_property
    def capacity(self) -> float:
        return self.planned_capacity or super().capacity

    def subcarriers_in_turn(self, num_uses: int, depth: int) -> Array:
        return (2 * np.arange(num_uses) + 1) * len(self.subcarriers) // (2 * num_uses)


class PlainMedium:
    def __init__(self, link: RadioConfig) -> None:
        self.link = link

    def sounding(self, num_sounded: int | None = None) -> tuple[Array, Overhead]:
        return np.empty((1, 0), np.complex64), Overhead()

    def measure(self, soundings: Soundings) -> RxState:
        raise InvalidInputError("waveform=none has no sounding")

    def read_reports(self, reports: Sequence[bytes], num_streams: int | None = None) -> list[ChannelState]:
        assumed_snr_db, is_sorted = self.link.assumed_snr_db, self.link.sorts_by_gain
        return [_state(report, is_sorted) if report else _assumed(assumed_snr_db) for report in reports]

    def burst_size(self, num_slots: int, plan: Plan) -> tuple[int, Overhead]:
        return num_slots, Overhead()

    def modulate(self, slots: Array, states: list[ChannelState], plan: Plan) -> Array:
        """Bit loading cycles through the quantiles, and the channel sorts its fades, so each one's slots are joined."""
        return (transposed(slots, NUM_QUANTILES) if is_loaded(states[0], plan) else slots)[:, None]

    def observe(self, bursts: Bursts) -> tuple[list[Observation], None]:
        if bursts.genie is None:
            raise InvalidInputError("with waveform=none, each burst must bring its h")
        arrived, states = bursts.samples[:, 0], self.read_reports(bursts.rx_state.reports)
        response = np.broadcast_to(bursts.genie.response[:, 0, 0, 0], arrived.shape)
        if is_loaded(states[0], bursts.plans[0]):
            rows, rest = divmod(arrived.shape[1], NUM_QUANTILES)
            if rest:
                raise InvalidInputError("a burst does not fit its plan's loading")
            arrived, response = transposed(arrived, rows), transposed(response, rows)
        gain = power(response)
        symbols = arrived * response.conj() * (1 / np.maximum(gain, TINY))
        snr = np.minimum(gain / bursts.genie.noise(1)[:, None], np.float32(MAX_SNR))
        left = self._equaliser_gains(response, snr)
        return [
            Observation(symbols[row], snr[row], state, equaliser_gain=None if left is None else left[row])
            for row, state in enumerate(states)
        ], None

    def _equaliser_gains(self, response: Array, snr: Array) -> Array | None:
        if self.link.equaliser == "mmse":
            return snr / (1 + snr)
        return response if self.link.equaliser == "none" else None


def is_loaded(state: ChannelState, plan: Plan) -> bool:
    return isinstance(state, PlainState) and state.is_sorted and plan.loading is not None


def transposed(slots: Array, width: int) -> Array:
    """Each burst written in rows of `width`, and read by columns."""
    return slots.reshape(len(slots), -1, width).swapaxes(1, 2).reshape(slots.shape)


@lru_cache(maxsize=64)
def _assumed(snr_db: float) -> ChannelState:
    return PlainState(np.arange(1), FlatFading(snr_db).typical_snr_db(1), assumed=True, may_be_in_outage=True)


@lru_cache(maxsize=1024)
def _state(report: bytes, is_sorted: bool) -> ChannelState:
    fading = _checked(report)
    if not fading.is_fast:
        planned_db = fading.snr_db_at(np.full(1, BLOCK_OUTAGE))
        return PlainState(np.arange(1), planned_db, fading.snr_db, may_be_in_outage=fading.fades)
    quantiles, levels_db = np.arange(NUM_QUANTILES), fading.typical_snr_db(NUM_QUANTILES)
    if is_sorted:
        return PlainState(quantiles, levels_db, fading.snr_db, is_sorted=True)
    even_db = np.full(NUM_QUANTILES, flat_snr_db(levels_db))
    return PlainState(quantiles, even_db, fading.snr_db, scatter_db=levels_db - even_db)


def _checked(report: bytes) -> FlatFading:
    try:
        fading = FlatFading.from_bytes(report)
    except struct.error:
        fading = FlatFading(np.nan)
    check_fading(fading)
    return fading


def check_fading(fading: FlatFading) -> None:
    if not (
        abs(fading.snr_db) <= MAX_LEVEL_DB
        and (0 <= fading.k_factor <= MAX_K_FACTOR or fading.k_factor == np.inf)
    ):
        raise InvalidInputError(BAD_REPORT)
