"""tx's end of the link: sounds the channel, sends rounds of bursts in frames of bounded size, and keeps the ledgers."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from semlink.capture.marker import ORDERS, marker_of
from semlink.capture.recordings import RecordedPlan, check_recordable
from semlink.channel.keys import BurstKey
from semlink.channel.spec import EXTERNAL
from semlink.core.arrays import Array, groups
from semlink.link.bursts import Bursts, RxState
from semlink.link.csi.state import ChannelState
from semlink.link.framing.readout import Readout
from semlink.link.ledger import Ledger, Outgoing, Recorded, Trace
from semlink.link.medium import medium_for
from semlink.link.meter import estimation_errors, meter_evm, meter_papr
from semlink.session.messages import (
    MAX_BURSTS,
    Frame,
    Marking,
    Outcome,
    Propagation,
    SoundingOutcome,
    SoundingRequest,
)
from semlink.session.route import Route
from semlink.session.setup import Setup
from semlink.session.shared_work import SharedWork

FRAME_SAMPLES = 1 << 19
"""A frame is full at so many, unless one burst alone has more."""
SOFT_BITS_A_SAMPLE = 8


@dataclass(eq=False)
class _Flight:
    """A burst on its way."""

    ledger: Ledger
    sent: Outgoing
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
        self._medium = medium_for(setup.link)

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.timing_ms[stage] += 1000 * (time.perf_counter() - start)

    def sound(self) -> None:
        """Give each ledger its channel state, from a sounding unless csi=none."""
        if self.link.csi == "none":
            (assumed,) = self._medium.read_reports([b""])
            for ledger in self.ledgers:
                ledger.state = assumed
            return
        step = min(max(FRAME_SAMPLES // self._medium.sounding()[0].size, 1), MAX_BURSTS)
        with self.timed("sounding"):
            for first in range(0, len(self.ledgers), step):
                self._sound(self.ledgers[first : first + step])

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

    def _sound(self, ledgers: list[Ledger]) -> None:
        setup, overhead = self.setup, self._medium.sounding()[1]

        def sounded() -> tuple[SoundingOutcome, list[ChannelState]]:
            keys = [BurstKey(ledger.item, setup.clock.message, setup.clock.start) for ledger in ledgers]
            outcome = self.route.sound(SoundingRequest(setup.channel, setup.seed, keys, self.link.radio))
            return outcome, self._medium.read_reports(outcome.feedback)

        is_live = setup.channel.channel == EXTERNAL  # which no seed repeats
        key = "sounding", *(ledger.item for ledger in ledgers)
        outcome, states = sounded() if is_live else self.shared.once(key, sounded)
        measurements = outcome.rx_state.measurements
        for row, (ledger, state) in enumerate(zip(ledgers, states, strict=True)):
            ledger.state, ledger.rounds = state, 1
            ledger.capacity = outcome.capacity[row] if outcome.capacity else None
            ledger.charge_overhead(overhead)
            ledger.charge_feedback(state.report_bits)
            if not state.assumed:
                ledger.rx_report = outcome.rx_state.reports[row]
                ledger.rx_measurement = None if measurements is None else measurements[row]

    def _launch(self, ledger: Ledger, sent: Outgoing) -> _Flight:
        """Give the burst its place in time, and charge it."""
        setup, link, before = self.setup, self.link, ledger.cost.samples
        start = setup.clock.now(ledger, setup.channel)
        key = BurstKey(ledger.item, setup.clock.message, start, sent.number, sent.attempt, sent.erasable)
        marking = None
        if setup.record:
            plan_id = RecordedPlan.of(sent.plan, ledger.rx_report).id(link)
            marker_start = start - min(marker_of(link).length, before)
            marking = Marking(marker_start, before // link.block_samples % ORDERS, plan_id)
        num_slots, overhead = self._medium.burst_size(len(sent.symbols), sent.plan.depth)
        ledger.charge_burst(sent, overhead)
        held = sum(soft.llr.size + soft.constellations.size for soft in sent.held) // SOFT_BITS_A_SAMPLE
        size = (overhead.samples * link.num_tx or num_slots) + held
        return _Flight(ledger, sent, key, num_slots, size, marking)

    def _propagate(self, flights: list[_Flight]) -> None:
        """Send one frame, in batches of like bursts."""
        setup, alone = self.setup, self.setup.channel.channel == EXTERNAL
        shapes = (
            flight
            if alone
            else (flight.num_slots, flight.sent.plan.depth, flight.ledger.rx_measurement is None)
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
        ledgers, plans = [flight.ledger for flight in batch], [flight.sent.plan for flight in batch]
        samples = self._medium.modulate(slots, [ledger.state for ledger in ledgers], plans[0].depth)
        rows = [ledger.rx_measurement for ledger in ledgers]
        state = RxState([ledger.rx_report for ledger in ledgers], None if rows[0] is None else np.array(rows))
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
                flight.recorded = Recorded(flight.sent.plan, sent, received)
        if reception.constellation is not None and outcome.spectrum_db is not None:
            truth = reception.estimate if outcome.response is None else outcome.response
            stages = samples, outcome.spectrum_db, truth, reception.estimate, reception.constellation
            for row, flight in enumerate(batch):
                if flight.sent is flight.ledger.first:
                    flight.ledger.trace = Trace(*(stage[row] for stage in stages))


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
