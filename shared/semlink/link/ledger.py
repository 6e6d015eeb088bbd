"""The account of one transmission. Every figure of the reply's cost is counted here, and nowhere else."""

from dataclasses import dataclass, field, replace

import numpy as np

from semlink.core.arrays import Array, Bits
from semlink.core.reply import Cost
from semlink.link.csi.state import ChannelState
from semlink.link.frames import Arrival, Burst, BurstKey, Plan, SoftBits
from semlink.link.meter import SignalMeter
from semlink.phy.ofdm import at_depth


@dataclass(frozen=True)
class Outgoing:
    """One burst, ready to be modulated."""

    symbols: Array
    plan: Plan
    coded_bits: int = 0
    """Every bit that the symbols carry, with headers and padding."""
    raw_bits: Bits | None = None
    """The bits that rx's hard decisions are compared with."""
    number: int = 1
    """Keys the burst's noise. The sounding is 0."""
    attempt: int = 0
    erasable: bool = False
    unused_slots: int = 0
    """How many of the symbols only fill the last OFDM symbol. They are zero, and no channel uses."""
    num_packets: int = 1
    erasable_packets: list[int] = field(default_factory=list)
    held: list[SoftBits] = field(default_factory=list)

    def under(self, plan: Plan, width: int) -> "Outgoing":
        """The same waveform on `width` data subcarriers, under a plan that may have another depth."""
        symbols = at_depth(self.symbols, width, self.plan.depth, plan.depth)
        unused_slots = self.unused_slots + len(symbols) - len(self.symbols)
        return replace(self, symbols=symbols, plan=plan, unused_slots=unused_slots)


@dataclass(frozen=True)
class Overhead:
    """What a burst takes besides its slots of data."""

    pilot_uses: int = 0
    samples: int = 0
    feedback_bits: int = 0


@dataclass
class Ledger:
    item: int
    """Keys the transmission's fading and noise."""
    state: ChannelState = field(init=False)
    context: bytes | None = None
    capacity: float | None = None
    """Under code=capacity, the true fade's bits a channel use."""
    shared_plan: Plan | None = None
    """Where the source chooses between kinds of burst: the one plan for all, so that rx must tell by the waveform."""
    cost: Cost = field(default_factory=Cost)
    rounds: int = 0
    retransmissions: int = 0
    raw_bits: int = 0
    raw_errors: int = 0
    estimation_errors: list[float] = field(default_factory=list)
    meter: SignalMeter = field(default_factory=SignalMeter)
    first: tuple[Outgoing, Burst, Arrival] | None = None
    recording: list[tuple[Burst, Arrival]] = field(default_factory=list)

    def charge_source(self, source_bits: int, side_bits: int) -> None:
        self.cost.source_bits += source_bits
        self.cost.side_bits += side_bits

    def charge_overhead(self, overhead: Overhead) -> None:
        self.cost.pilot_uses += overhead.pilot_uses
        self.cost.samples += overhead.samples
        self.cost.feedback_bits += overhead.feedback_bits

    def charge_ideal(self, channel_uses: int) -> None:
        """Count what code=capacity takes, though nothing goes on the air."""
        self.cost.channel_uses += channel_uses

    def charge_burst(self, sent: Outgoing, overhead: Overhead) -> BurstKey:
        """Count a data burst, and return the key that places it in the transmission."""
        key = BurstKey(
            item=self.item,
            number=sent.number,
            attempt=sent.attempt,
            samples_before=self.cost.samples,
            rounds_before=self.rounds,
            erasable=sent.erasable,
            erasable_packets=sent.erasable_packets,
        )
        self.cost.channel_uses += len(sent.symbols) - sent.unused_slots
        self.cost.coded_bits += sent.coded_bits
        self.retransmissions += sent.num_packets if sent.attempt else 0
        self.charge_overhead(overhead)
        return key

    def note_arrival(self, sent: Outgoing, burst: Burst, key: BurstKey, arrival: Arrival) -> None:
        self.rounds = key.rounds_before + 1
        self.first = self.first or (sent, burst, arrival)
        self.meter.note(sent.symbols, burst, arrival)
        if sent.raw_bits is not None and arrival.hard_bits is not None:
            decisions = arrival.hard_bits.unpack()[: len(sent.raw_bits)]
            self.raw_bits += len(decisions)
            self.raw_errors += int(np.count_nonzero(decisions != sent.raw_bits))
        if arrival.estimation_mse is not None:
            self.estimation_errors.append(arrival.estimation_mse)

    def cost_for(self, picture_values: int | None) -> Cost:
        """The cost, with the bandwidth ratios of a picture of 3·height·width values, if one was sent."""
        if picture_values:
            cost = self.cost
            cost.bandwidth_ratio = cost.channel_uses / picture_values
            cost.bandwidth_ratio_with_pilots = (cost.channel_uses + cost.pilot_uses) / picture_values
        return self.cost
