"""tx's end of the link: sends rounds of bursts in frames of bounded size, and keeps the ledgers."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from semlink.capture.marker import ORDERS, marker_of
from semlink.capture.recordings import RecordedPlan, check_recordable
from semlink.channel.keys import BurstKey
from semlink.channel.spec import EXTERNAL
from semlink.core.arrays import Array, groups
from semlink.link.bursts import Bursts, RxState, layout_of
from semlink.link.counted_pilots import choose_frames, least_uses
from semlink.link.csi.layers import best_layers
from semlink.link.csi.measurements import is_thin, stacked
from semlink.link.csi.state import ChannelState
from semlink.link.csi.timetable import Demand
from semlink.link.framing.plan import Plan
from semlink.link.framing.readout import Readout
from semlink.link.harq.delivery import MAX_SLOTS
from semlink.link.ledger import Ledger, Outgoing, Recorded, Trace
from semlink.link.medium import medium_for
from semlink.link.meter import estimation_errors, meter_evm, meter_papr
from semlink.radio.config import RadioConfig
from semlink.session.messages import (
    FRAME_SAMPLES,
    MAX_BURSTS,
    Frame,
    Marking,
    Outcome,
    Propagation,
)
from semlink.session.route import Route
from semlink.session.setup import Setup
from semlink.session.shared_work import SharedWork
from semlink.session.sounder import Sounder

SOFT_BITS_A_SAMPLE = 8


@dataclass(eq=False)
class _Flight:
    """A burst on its way."""

    ledger: Ledger
    sent: Outgoing
    plan: Plan
    """`sent`'s, with the medium's own choices."""
    state: ChannelState
    measurement: Array | None
    key: BurstKey
    num_slots: int
    """With the empty ones at its end."""
    size: int
    """The room that it takes in a frame, in samples."""
    marking: Marking | None
    readout: Readout = field(init=False)
    recorded: Recorded | None = None


class Sender:
    """Carries one batch of transmissions. `items` key their fading and noise."""

    def __init__(
        self, setup: Setup, route: Route, items: Sequence[int], shared: SharedWork | None = None
    ) -> None:
        self.setup, self.route, self.shared = setup, route, shared or SharedWork()
        self.link = setup.link
        """The setup's link, to which the size of the batch's sources is added once they are read."""
        self.ledgers = [Ledger(item) for item in items]
        self.timing_ms: dict[str, float] = defaultdict(float)
        self.sounder = Sounder(setup, route, self.shared)
        self._medium = medium_for(setup.link)

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.timing_ms[stage] += 1000 * (time.perf_counter() - start)

    def sound(self) -> None:
        """The first sounding needs nothing of the sources. Under count_pilots it does, and is left to `settle`."""
        if not self.link.count_pilots:
            with self.timed("sounding"):
                self.sounder.first(self.ledgers)

    def settle(self, demands: list[Demand]) -> list[int | None]:
        """Sound as much more as these messages are worth. Returns each one's cap on its slots, if it has one.

        That is 0 where pilots count, and leave no room.
        """
        caps = zip(self._settle(demands), self.ledgers, strict=True)
        if self.link.multiplexes:
            with self.timed("sounding"):
                for ledger, demand in zip(self.ledgers, demands, strict=True):
                    self._choose_layers(ledger, demand)
        return [cap and min(cap * ledger.state.num_streams, max(cap, MAX_SLOTS)) for cap, ledger in caps]

    def _choose_layers(self, ledger: Ledger, demand: Demand) -> None:
        medium = medium_for(self.link.with_pilots(ledger.lean_pilots))
        ledger.state, ledger.layered = best_layers(
            ledger.state,
            lambda count: medium.read_reports([ledger.rx_report], count)[0],
            demand.layer_counts(ledger.state),
        )

    def _settle(self, demands: list[Demand]) -> list[int | None]:
        cap = self.link.max_channel_uses
        with self.timed("sounding"):
            if not self.link.count_pilots:
                self.sounder.follow(self.ledgers, demands)
                return [cap] * len(demands)
            fits = [cap is None or cap >= least_uses(demand) for demand in demands]
            self.sounder.assume(self.ledgers)
            sounded = list(compress(self.ledgers, fits)), list(compress(demands, fits))
            self.sounder.first_for(*sounded)
            self.sounder.follow(*sounded)
        items = zip(self.ledgers, demands, fits, strict=True)
        return [choose_frames(ledger, demand) if fit else 0 for ledger, demand, fit in items]

    def send(self, outgoing: list[tuple[Ledger, Outgoing]]) -> list[Readout]:
        """One round: send the bursts, and return what rx read from each."""
        flights = [self._launch(ledger, sent) for ledger, sent in outgoing]
        ledgers = {id(ledger): ledger for ledger, _ in outgoing}.values()
        if self.setup.record:
            for ledger in ledgers:
                check_recordable(self.link, ledger.cost.samples, len(ledger.recording) + len(flights))
        for frame in _frames(flights):
            self._propagate(frame)
        for flight in flights:
            flight.ledger.recording += [flight.recorded] if flight.recorded else []
        for ledger in ledgers:
            ledger.rounds += 1
        return [flight.readout for flight in flights]

    def _launch(self, ledger: Ledger, sent: Outgoing) -> _Flight:
        """Give the burst its place in time, and charge it."""
        setup, link, before = self.setup, self.link, ledger.cost.samples
        start = setup.clock.now(ledger, setup.channel)
        key = BurstKey(ledger.item, setup.clock.message, start, sent.number, sent.attempt, sent.erasable)
        (plan, state, measurement), marking = _framed(ledger, sent, link), None
        if setup.record:
            plan_id = RecordedPlan.of(plan, ledger.rx_report).id(link)
            marker_start = start - min(marker_of(link).length, before)
            marking = Marking(marker_start, before // link.block_samples % ORDERS, plan_id)
        num_slots, overhead = self._medium.burst_size(len(sent.symbols), plan)
        ledger.charge_burst(sent, overhead)
        held = sum(soft.llr.size + soft.constellations.size for soft in sent.held) // SOFT_BITS_A_SAMPLE
        size = (overhead.samples * max(link.num_tx, link.num_rx) or num_slots * link.num_rx) + held
        return _Flight(ledger, sent, plan, state, measurement, key, num_slots, size, marking)

    def _propagate(self, flights: list[_Flight]) -> None:
        """Send one frame, in batches of like bursts."""
        setup, alone = self.setup, self.setup.channel.channel == EXTERNAL
        shapes = (
            flight if alone else (flight.num_slots, layout_of(flight.plan), flight.measurement is None)
            for flight in flights
        )
        batches = [[flights[position] for position in positions] for positions in groups(shapes).values()]
        with self.timed("modulation"):
            slots = list(map(_slots, batches))
            bursts = list(map(self._modulate, batches, slots))
        keys = [[flight.key for flight in batch] for batch in batches]
        markings = [[f.marking for f in batch if f.marking] for batch in batches] if setup.record else None
        request = Propagation(
            setup.channel, setup.seed, keys, Frame(self.link, bursts, setup.probe), markings
        )
        with self.timed("channel_and_rx"):
            outcomes = self.route.propagate(request)
        for batch, sent, modulated, outcome in zip(batches, slots, bursts, outcomes, strict=True):
            self._land(batch, sent, modulated.samples, outcome)

    def _modulate(self, batch: list[_Flight], slots: Array) -> Bursts:
        plans = [flight.plan for flight in batch]
        samples = self._medium.modulate(slots, [flight.state for flight in batch], plans[0])
        rows = [flight.measurement for flight in batch if flight.measurement is not None]
        state = RxState([flight.ledger.rx_report for flight in batch], stacked(rows) if rows else None)
        return Bursts(samples, plans, state, [flight.sent.held for flight in batch])

    def _land(self, batch: list[_Flight], slots: Array, samples: Array, outcome: Outcome) -> None:
        """Take rx's answer, and measure it against what was sent. An erased burst has no BER, EVM or estimate."""
        reception, seed, loss = outcome.reception, self.setup.seed, self.setup.channel.packet_loss
        heard = [row for row, flight in enumerate(batch) if not flight.key.is_erased(seed, loss)]
        for flight, readout in zip(batch, reception.readouts, strict=True):
            flight.readout = _after_packet_loss(readout, flight, seed, loss) if loss else readout
        for flight in (batch[row] for row in heard):
            if flight.sent.raw_bits is not None and flight.readout.decisions is not None:
                flight.ledger.count_raw_errors(flight.sent.raw_bits, flight.readout.decisions)
        if reception.estimate is None or reception.equalised is None:
            return
        meter_papr([flight.ledger.meter for flight in batch], samples)
        if heard:
            meter_evm([batch[row].ledger.meter for row in heard], slots[heard], reception.equalised[heard])
        if outcome.response is not None and not outcome.impaired:
            errors = estimation_errors(reception.estimate, outcome.response, self.link)
            for row in heard:
                batch[row].ledger.estimation_errors.append(errors[row])
        if outcome.recorded is not None:
            for flight, sent, received in zip(batch, samples, outcome.recorded, strict=True):
                flight.recorded = Recorded(flight.plan, sent, received)
        if reception.constellation is not None and outcome.spectrum_db is not None:
            truth = reception.estimate if outcome.response is None else outcome.response
            stages = samples, outcome.spectrum_db, truth, reception.estimate, reception.constellation
            for row, flight in enumerate(batch):
                if flight.sent is flight.ledger.first:
                    flight.ledger.trace = Trace(*(stage[row] for stage in stages))


def _framed(ledger: Ledger, sent: Outgoing, link: RadioConfig) -> tuple[Plan, ChannelState, Array | None]:
    """The burst's whole plan, the subcarriers that it fills, and what rx is to use of its soundings."""
    plan, measurement = sent.plan, ledger.rx_measurement
    retry_state = ledger.retry_state if sent.attempt else None
    lean_pilots = None if retry_state else ledger.lean_pilots
    interleaved = bool(plan.loading) and not plan.scheme and _needs_time_diversity(ledger, link)
    if lean_pilots or interleaved:
        plan = replace(plan, lean_pilots=lean_pilots, interleaved=interleaved)
    if link.multiplexes:
        plan = replace(plan, num_streams=ledger.state.num_streams)
    if not lean_pilots and measurement is not None and is_thin(measurement):
        measurement = None
    return plan, retry_state or ledger.state, measurement


def _needs_time_diversity(ledger: Ledger, link: RadioConfig) -> bool:
    """Even after a check, a drift too slow to show may cost the last packets their margin, unless HARQ is free."""
    is_at_stake = link.max_channel_uses or not link.max_retransmissions
    return len(ledger.soundings) > 1 and bool(is_at_stake or ledger.state.motion or ledger.state.interfered)


def _frames(flights: list[_Flight]) -> Iterator[list[_Flight]]:
    frame: list[_Flight] = []
    size = 0
    for flight in flights:
        if frame and (size + flight.size > FRAME_SAMPLES or len(frame) == MAX_BURSTS):
            yield frame
            frame, size = [], 0
        frame.append(flight)
        size += flight.size
    if frame:
        yield frame


def _slots(batch: list[_Flight]) -> Array:
    slots = np.zeros((len(batch), batch[0].num_slots), np.complex64)
    for row, flight in zip(slots, batch, strict=True):
        row[: len(flight.sent.symbols)] = flight.sent.symbols
    return slots


def _after_packet_loss(readout: Readout, flight: _Flight, seed: int, loss: float) -> Readout:
    """Without the packets of a shared burst that a network behind rx drops."""
    lost = {
        index for index in flight.sent.erasable_packets if flight.key.of_packet(index).is_erased(seed, loss)
    }
    packets = [packet for packet in readout.packets if packet.index not in lost]
    return replace(readout, packets=packets, soft=[soft for soft in readout.soft if soft.index not in lost])
