"""The account of one transmission. Every figure of the reply's cost is counted here, and nowhere else."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from semlink.core.arrays import Array, Bits
from semlink.core.reply import Cost
from semlink.link.csi.state import ChannelState
from semlink.link.framing.plan import Plan
from semlink.link.framing.readout import SoftBits
from semlink.link.meter import SignalMeter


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


class Overhead(NamedTuple):
    """What a burst takes besides its slots of data."""

    pilot_uses: int = 0
    samples: int = 0


class Trace(NamedTuple):
    """A burst at each stage, for the reply's `probe`."""

    samples: Array
    """As tx sent them: [antenna, sample]."""
    received_spectrum_db: Array
    response: Array
    """The channel's, or rx's estimate where the channel is external: [rx, tx, 1, subcarrier]."""
    estimate: Array
    constellation: Array


class Sounded(NamedTuple):
    """What rx made of a sounding, or of the last of a survey."""

    time: int
    measurement: Array


class Recorded(NamedTuple):
    """A burst for the reply's `recordings`."""

    plan: Plan
    sent: Array
    received: Array
    """With its marker before it."""


@dataclass
class Ledger:
    item: int
    """Keys the transmission's fading and noise."""
    state: ChannelState = field(init=False)
    rx_report: bytes = b""
    rx_measurement: Array | None = None
    """With `rx_report`, this transmission's row of rx's state."""
    soundings: list[Sounded] = field(default_factory=list)
    num_soundings: int = 0
    """Those that this message has sent. `soundings` may begin with an earlier message's."""
    steady_since: int | None = None
    """In a session: from when on the soundings of earlier messages showed no change."""
    waited: int = 0
    """The samples of silence to which rx has listened."""
    lean_pilots: int | None = None
    """Under lean frames, the pilots in each symbol of its bursts, which have no preamble."""
    retry_state: ChannelState | None = None
    """Given once lean bursts have failed: retries then go in full frames, on these subcarriers."""
    layered: ChannelState | None = None
    """`state` under successive cancellation, for a message that is long enough to gain by it."""
    max_total_uses: int | None = None
    """Under count_pilots, the cap on data and pilots together."""
    capacity: float | None = None
    """Under code=capacity, the true fade's bits a channel use."""
    cost: Cost = field(default_factory=Cost)
    rounds: int = 0
    """How often tx has waited for rx's feedback."""
    first_bursts: int = 0
    """How many it has sent that were no retries."""
    retransmissions: int = 0
    raw_bits: int = 0
    raw_errors: int = 0
    estimation_errors: list[float] = field(default_factory=list)
    meter: SignalMeter = field(default_factory=SignalMeter)
    first: Outgoing | None = None
    trace: Trace | None = None
    """Of the first burst."""
    recording: list[Recorded] = field(default_factory=list)

    @property
    def room(self) -> float:
        """The uses that `max_total_uses` leaves."""
        return (self.max_total_uses or math.inf) - self.cost.channel_uses - self.cost.pilot_uses

    def charge_source(self, source_bits: int, side_bits: int) -> None:
        self.cost.source_bits += source_bits
        self.cost.side_bits += side_bits

    def charge_overhead(self, overhead: Overhead) -> None:
        self.cost.pilot_uses += overhead.pilot_uses
        self.cost.samples += overhead.samples

    def charge_soundings(self, count: int, each: Overhead, silent_samples: int, report_bits: int) -> None:
        self.charge_overhead(Overhead(count * each.pilot_uses, count * each.samples))
        self.charge_feedback(report_bits)
        self.num_soundings += count
        self.waited += silent_samples
        self.rounds += 1

    def charge_feedback(self, num_bits: int) -> None:
        self.cost.feedback_bits += num_bits

    def charge_ideal(self, num_slots: int) -> None:
        """Count what code=capacity takes, though nothing goes on the air."""
        self.cost.channel_uses += self.state.uses_of(num_slots)

    def charge_burst(self, sent: Outgoing, overhead: Overhead) -> None:
        self.first = self.first or sent
        self.cost.channel_uses += self.state.uses_of(len(sent.symbols) - sent.unused_slots)
        self.cost.coded_bits += sent.coded_bits
        self.first_bursts += not sent.attempt
        self.retransmissions += sent.num_packets if sent.attempt else 0
        self.charge_overhead(overhead)

    def count_raw_errors(self, sent: Bits, decisions: Bits) -> None:
        count = min(len(sent), len(decisions))  # rx may have read the burst under another format
        self.raw_bits += count
        self.raw_errors += int(np.count_nonzero(decisions[:count] != sent[:count]))

    def cost_for(self, source_values: int | None, duration_ms: float | None, count_pilots: bool) -> Cost:
        """The cost, with the bandwidth ratios of a source of so many real values, if rx rebuilds one."""
        cost = self.cost
        cost.total_uses, cost.duration_ms = cost.channel_uses + cost.pilot_uses, duration_ms
        if source_values:
            cost.bandwidth_ratio = (cost.total_uses if count_pilots else cost.channel_uses) / source_values
            cost.bandwidth_ratio_with_pilots = cost.total_uses / source_values
        return cost
