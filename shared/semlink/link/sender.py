"""tx's end of the link: sounds the channel, sends bursts, and counts everything that goes on the air."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np

from semlink.arrays import Array, Bits, groups
from semlink.link import modem
from semlink.link.bursts import burst_bytes
from semlink.link.csi import BSC_REPORT_BITS, BSC_SOUNDING_BITS, REPORT_BITS, ChannelState
from semlink.link.slots import decide
from semlink.options import ChannelSpec, LinkConfig
from semlink.phy.ofdm import NUM_SUBCARRIERS, SYMBOL_SAMPLES
from semlink.phy.qam import MODULATIONS
from semlink.phy.scrambling import pseudo_random_bits
from semlink.wire.frames import (
    Arrival,
    Assembled,
    Assembly,
    BitString,
    Burst,
    BurstKey,
    Frame,
    Plan,
    Propagation,
    Reception,
)
from semlink.wire.reply import Cost

FRAME_BYTES = 4 << 20
FRAME_BURSTS = 1024


class Route(Protocol):
    """The way to the channel and rx: in this process, or over HTTP."""

    def propagate(self, request: Propagation) -> Reception: ...

    def assemble(self, assembly: Assembly) -> Assembled: ...


@dataclass(frozen=True)
class Setup:
    """Checked options, with every default filled in."""

    link: LinkConfig
    channel: ChannelSpec
    seed: int
    probe: bool = False
    show_mask: bool = False
    record: bool = False


@dataclass(frozen=True)
class Outgoing:
    """One burst that a scheme wants sent."""

    symbols: Array
    plan: Plan
    raw_bits: Bits | None = None
    """The bits that rx's hard decisions are compared with."""
    header_slots: int = 0
    """How many of the symbols use the plan's header modulation."""
    frame: int = 1
    attempt: int = 0
    erasable: bool = False


@dataclass
class Ledger:
    """The account of one transmission."""

    item: int
    state: ChannelState = field(init=False)
    context: bytes | None = None
    cost: Cost = field(default_factory=Cost)
    rounds: int = 0
    retransmissions: int = 0
    raw_bits: int = 0
    raw_errors: int = 0
    estimation_errors: list[float] = field(default_factory=list)
    first: tuple[Outgoing, Arrival] | None = None
    recording: list[tuple[Burst, Arrival]] = field(default_factory=list)


class Sender:
    """Carries one batch of transmissions. `items` key their fading and noise."""

    def __init__(self, setup: Setup, route: Route, items: Sequence[int], frame_id: str) -> None:
        self.setup = setup
        self.link = setup.link
        self.route = route
        self.frame_id = frame_id
        self.ledgers = [Ledger(item) for item in items]
        self.timing_ms: dict[str, float] = defaultdict(float)

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.timing_ms[stage] += 1000 * (time.perf_counter() - start)

    def sound(self) -> None:
        """Give each ledger its channel state, from a sounding unless csi=none."""
        if self.link.csi == "none":
            for ledger in self.ledgers:
                ledger.state = ChannelState.from_report(None, self.link)
            return
        if self.link.medium == "bits":
            burst = Burst(bits=BitString.of(pseudo_random_bits(BSC_SOUNDING_BITS)))
            uses, samples, feedback = BSC_SOUNDING_BITS, 0, BSC_REPORT_BITS
        else:
            burst = Burst(samples=modem.sounding_samples(self.link.num_tx).tobytes())
            symbols = 2 * self.link.num_tx
            uses, samples, feedback = symbols * NUM_SUBCARRIERS, symbols * SYMBOL_SAMPLES, REPORT_BITS
        keys = [BurstKey(item=ledger.item) for ledger in self.ledgers]
        with self.timed("sounding"):
            arrivals = self._propagate("sounding", [burst] * len(keys), keys)
        for ledger, arrival in zip(self.ledgers, arrivals, strict=True):
            ledger.state = ChannelState.from_report(arrival.report, self.link)
            ledger.context = arrival.context
            ledger.cost = Cost(pilot_uses=uses, samples=samples, feedback_bits=feedback)
            ledger.rounds = 1

    def send(self, outgoing: list[tuple[Ledger, Outgoing]], single_carrier: bool = False) -> list[Arrival]:
        """One round: send the bursts, and return rx's answer to each."""
        with self.timed("modulation"):
            bursts = self._modulate(outgoing, single_carrier)
            keys = [self._charge(*pair, burst) for pair, burst in zip(outgoing, bursts, strict=True)]
        with self.timed("channel_and_rx"):
            arrivals = self._propagate("data", bursts, keys)
        for (ledger, sent), burst, key, arrival in zip(outgoing, bursts, keys, arrivals, strict=True):
            ledger.rounds = key.rounds_before + 1
            ledger.first = ledger.first or (sent, arrival)
            if sent.raw_bits is not None and arrival.hard_bits is not None:
                decisions = arrival.hard_bits.unpack()[: len(sent.raw_bits)]
                ledger.raw_bits += len(decisions)
                ledger.raw_errors += int(np.count_nonzero(decisions != sent.raw_bits))
            if arrival.estimation_mse is not None:
                ledger.estimation_errors.append(arrival.estimation_mse)
            if self.setup.record:
                ledger.recording.append((burst, arrival))
        return arrivals

    def _modulate(self, outgoing: list[tuple[Ledger, Outgoing]], single_carrier: bool) -> list[Burst]:
        if self.link.medium == "bits":
            return [
                Burst(bits=BitString.of(decide(-sent.symbols.real)), plan=sent.plan, context=ledger.context)
                for ledger, sent in outgoing
            ]
        bursts = {}
        for (_, depth), positions in groups((len(s.symbols), s.plan.depth) for _, s in outgoing).items():
            batch = [outgoing[position] for position in positions]
            slots = np.stack([sent.symbols for _, sent in batch])
            subcarriers = np.stack([ledger.state.subcarriers for ledger, _ in batch])
            waveforms = modem.modulate(slots, subcarriers, depth, self.link, single_carrier)
            for position, (ledger, sent), samples in zip(positions, batch, waveforms, strict=True):
                bursts[position] = Burst(samples=samples.tobytes(), plan=sent.plan, context=ledger.context)
        return [bursts[position] for position in range(len(outgoing))]

    def _charge(self, ledger: Ledger, sent: Outgoing, burst: Burst) -> BurstKey:
        cost, link = ledger.cost, self.link
        key = BurstKey(
            item=ledger.item,
            frame=sent.frame,
            attempt=sent.attempt,
            samples_before=cost.samples,
            rounds_before=ledger.rounds,
            erasable=sent.erasable,
        )
        cost.channel_uses += len(sent.symbols)
        if sent.plan.modulation is not None:
            cost.coded_bits += sent.header_slots * MODULATIONS[sent.plan.header_modulation].bits
            cost.coded_bits += (len(sent.symbols) - sent.header_slots) * MODULATIONS[
                sent.plan.modulation
            ].bits
        if burst.samples is not None:
            symbols = len(burst.samples) // (8 * link.num_tx * SYMBOL_SAMPLES)
            cost.samples += symbols * SYMBOL_SAMPLES
            cost.pilot_uses += link.num_tx * NUM_SUBCARRIERS + (symbols - link.num_tx) * link.num_pilots
        ledger.retransmissions += sent.attempt > 0
        return key

    def _propagate(
        self, kind: Literal["sounding", "data"], bursts: list[Burst], keys: list[BurstKey]
    ) -> list[Arrival]:
        """Send the bursts in frames of bounded size."""
        setup = self.setup
        arrivals: list[Arrival] = []
        while (start := len(arrivals)) < len(bursts):
            sizes = np.cumsum([burst_bytes(burst) for burst in bursts[start : start + FRAME_BURSTS]])
            part = slice(start, start + max(1, int(np.searchsorted(sizes, FRAME_BYTES))))
            frame = Frame(id=self.frame_id, kind=kind, link=self.link, bursts=bursts[part], probe=setup.probe)
            request = Propagation(
                channel=setup.channel, seed=setup.seed, keys=keys[part], frame=frame, record=setup.record
            )
            arrivals += self.route.propagate(request).arrivals
        return arrivals
