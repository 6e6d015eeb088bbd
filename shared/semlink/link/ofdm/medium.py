"""The medium of OFDM bursts: sounding, modulation, and equalising at rx."""

from collections.abc import Sequence

import numpy as np

from semlink.core.arrays import Array
from semlink.errors import InvalidInputError
from semlink.link.bursts import MAX_FRAME_SAMPLES, Bursts, RxState, Soundings
from semlink.link.csi import checking, sounding
from semlink.link.csi.measurements import stacked
from semlink.link.csi.sounding import SOUNDING_BLOCKS
from semlink.link.csi.state import ChannelState, read_reports
from semlink.link.csi.survey import survey_answer
from semlink.link.framing.plan import Plan
from semlink.link.framing.slots import Observation
from semlink.link.ledger import Overhead
from semlink.link.ofdm import detection, streams
from semlink.link.ofdm.acquisition import Acquired
from semlink.link.ofdm.reception import Arrival
from semlink.link.separation import equaliser_gain
from semlink.phy.batches import per_item
from semlink.radio.config import RadioConfig
from semlink.radio.signals import Genie


class OfdmMedium:
    def __init__(self, link: RadioConfig) -> None:
        self.link = link
        self.ofdm = link.ofdm

    def sounding(self, num_sounded: int | None = None) -> tuple[Array, Overhead]:
        view, symbols = sounding.thinned(self.link, num_sounded), SOUNDING_BLOCKS * self.link.block_symbols
        overhead = Overhead(symbols * len(view.ofdm.used), symbols * self.ofdm.symbol_samples)
        return sounding.sounding_samples(view), overhead

    def measure(self, soundings: Soundings) -> RxState:
        link, follow_up, silence = self.link, soundings.follow_up, soundings.silence
        if soundings.samples.shape[2] // link.block_samples != SOUNDING_BLOCKS:
            raise InvalidInputError("a sounding is the preamble and one all-pilot symbol for each antenna")
        samples = np.ascontiguousarray(soundings.samples[..., : SOUNDING_BLOCKS * link.block_samples])
        genie = soundings.genie if link.csi == "perfect" else None
        if follow_up is None or silence is None:
            return RxState(*checking.first_answer(samples, link, soundings.num_sounded, genie))
        if not follow_up.is_survey:
            return RxState(
                *checking.check_answer(samples, silence, follow_up, link, soundings.num_sounded, genie)
            )
        by_item = zip(np.split(samples, len(silence)), silence, follow_up.earlier, strict=True)
        reports, rows = zip(*(survey_answer(*item, follow_up, link) for item in by_item), strict=True)
        return RxState(list(reports), stacked(list(rows)))

    def read_reports(self, reports: Sequence[bytes], num_streams: int | None = None) -> list[ChannelState]:
        return read_reports(reports, self.link, num_streams)

    def burst_size(self, num_slots: int, plan: Plan) -> tuple[int, Overhead]:
        """Raises if the burst would not fit a frame, at tx or at rx."""
        link, ofdm = self.link, self.link.with_pilots(plan.lean_pilots).ofdm
        width = len(ofdm.data) * (plan.num_streams or 1)
        symbols = -(-num_slots // (width * plan.depth)) * plan.depth
        samples = (link.block_symbols + symbols) * ofdm.symbol_samples
        if (most := (samples + link.block_samples) * max(link.num_tx, link.num_rx)) > MAX_FRAME_SAMPLES:
            raise InvalidInputError(
                f"a burst of {num_slots // (plan.num_streams or 1):,} channel uses takes {most:,} samples "
                f"with this numerology and these antennas, and the limit is {MAX_FRAME_SAMPLES:,}; "
                "send less, or at a higher rate"
            )
        preamble = 0 if plan.lean_pilots else link.block_symbols * len(ofdm.used)
        return symbols * width, Overhead(preamble + symbols * len(ofdm.pilots), samples)

    def modulate(self, slots: Array, states: list[ChannelState], plan: Plan) -> Array:
        link = self.link.with_pilots(plan.lean_pilots)
        samples = streams.modulate(slots, states, plan, link)
        if plan.lean_pilots:
            samples[..., : link.block_samples] = 0
        return samples

    def observe(self, bursts: Bursts) -> tuple[list[Observation], Array]:
        plan, count = bursts.plans[0], len(bursts.samples)
        link = self.link.with_pilots(plan.lean_pilots)
        genie = bursts.genie if link.csi == "perfect" else None
        table, states = (
            bursts.rx_state.measurements,
            read_reports(bursts.rx_state.reports, link, plan.num_streams),
        )
        arrival = Arrival(bursts.samples, link, table, not plan.lean_pilots, bursts.interpolated, genie)
        observations = dict[int, Observation]()
        first = np.empty((count, link.num_rx, link.num_tx, 1, self.ofdm.size), np.complex64)
        for items, acquired in arrival.acquired():
            own = [states[item] for item in items]
            plans = [bursts.plans[item] for item in items]
            slots = streams.equalise(acquired.grid, acquired.estimate, own, plans, link)
            detected = _detected(acquired, genie, items).tolist()
            gains = (equaliser_gain(snr, link) for snr in slots.snr)
            observations.update(
                zip(
                    items,
                    map(Observation, slots.symbols, slots.snr, own, detected, gains, slots.mixtures),
                    strict=True,
                )
            )
            first[items, :, :, 0] = _as_received(acquired)
        return [observations[item] for item in range(count)], first


def _detected(acquired: Acquired, genie: Genie | None, items: list[int]) -> Array:
    link, ofdm = acquired.link, acquired.link.ofdm
    if genie is None:
        return detection.detect(acquired.start, acquired.pilots, acquired.cfo_spacings, link)
    known = (SOUNDING_BLOCKS + 1) * len(ofdm.used) + (acquired.pilots.shape[3] + 1) * len(ofdm.pilots)
    return detection.detect_known(genie.response[items], genie.noise(link.num_tx)[items], known, link)


def _as_received(acquired: Acquired) -> Array:
    """The first data block's response, with the CFO's phase rotation put back."""
    first, link = acquired.estimate.response[:, :, :, 0], acquired.link
    return first * per_item(
        np.exp(2j * np.pi * acquired.cfo_spacings * link.block_middle(1) / link.ofdm.size), first
    )
