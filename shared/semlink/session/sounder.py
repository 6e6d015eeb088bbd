"""tx's side of sounding a batch: the first soundings, those that follow, and what they leave for the data."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from semlink.channel.keys import BurstKey
from semlink.channel.spec import EXTERNAL
from semlink.core.arrays import groups
from semlink.link.csi.follow_up import MAX_SOUNDINGS, FollowUp
from semlink.link.csi.measurements import stacked
from semlink.link.csi.memory import KeptCsi
from semlink.link.csi.state import STILL_AND_CLEAN, ChannelState
from semlink.link.csi.timetable import Demand, SoundingSchedule
from semlink.link.harq.delivery import most_burst_slots
from semlink.link.ledger import Ledger, Sounded
from semlink.link.medium import medium_for
from semlink.radio.config import CAPACITY
from semlink.session.air import SOUNDING_TURNS
from semlink.session.messages import FRAME_SAMPLES, MAX_BURSTS, SoundingOutcome, SoundingRequest
from semlink.session.route import Route
from semlink.session.setup import Setup
from semlink.session.shared_work import SharedWork


class _Timing(NamedTuple):
    """The fields of a `FollowUp` that follow from the message and the clock."""

    ages: tuple[int, ...]
    pause: int
    duration: int
    burst: int
    may_retry: bool


@dataclass(frozen=True)
class Sounder:
    setup: Setup
    route: Route
    shared: SharedWork

    def first(self, ledgers: list[Ledger], num_sounded: int | None = None) -> None:
        """Give each ledger its channel state, from a sounding unless csi=none.

        code=capacity needs the true fade even then, to tell an outage.
        """
        if self.setup.link.csi == "none" and self.setup.link.code != CAPACITY:
            self.assume(ledgers)
            return
        for part in self._parts(ledgers, 1, 0):
            self._sound(part, num_sounded)

    def assume(self, ledgers: list[Ledger]) -> None:
        (assumed,) = medium_for(self.setup.link).read_reports([b""])
        for ledger in ledgers:
            ledger.state = assumed

    def first_for(self, ledgers: list[Ledger], demands: list[Demand]) -> None:
        """Under count_pilots: as much as each message is worth, or none while a session's CSI holds."""
        if (kept := self.setup.kept_csi) and self._has_clock and [each.is_lean for each in demands] == [True]:
            self._resume(ledgers[0], demands[0], kept)
            return
        for num_sounded, positions in groups(demand.first_sounding() for demand in demands).items():
            self.first([ledgers[position] for position in positions], num_sounded)

    def follow(self, ledgers: list[Ledger], demands: list[Demand]) -> None:
        """Check the first sounding where the message is worth it, and survey a channel that moves or is jammed."""
        link, rate = self.setup.link, self.setup.channel.sample_rate_hz
        if not self._has_clock or link.csi == "none" or link.code == CAPACITY:
            return
        pairs = [pair for pair in zip(ledgers, demands, strict=True) if pair[0].soundings]
        self._follow([(ledger, demand, demand.check(ledger.state)) for ledger, demand in pairs])
        pause = self.setup.clock.pause(self.setup.channel)
        checked = [pair for pair in pairs if len(pair[0].soundings) > 1]
        self._follow(
            [(ledger, demand, demand.second_check(ledger.state, pause)) for ledger, demand in checked]
        )
        unsettled = [pair for pair in pairs if pair[0].state.needs_survey]
        self._follow(
            [(ledger, each, each.survey(ledger.state, ledger.waited, rate)) for ledger, each in unsettled]
        )

    @property
    def _has_clock(self) -> bool:
        """A flowgraph's bursts come back on their own timing, and those of the bsc and the plain channel have none."""
        return self.setup.channel.has_waveform and self.setup.channel.channel != EXTERNAL

    def _resume(self, ledger: Ledger, demand: Demand, kept: KeptCsi) -> None:
        """Go on from a session's CSI. Only HARQ would mend the use of a stale one, so all else checks it first."""
        (ledger.state,) = medium_for(self.setup.link).read_reports([kept.report])
        ledger.rx_report, ledger.rx_measurement = kept.report, kept.measurement
        ledger.soundings, ledger.steady_since = [Sounded(kept.sounded, kept.measurement)], kept.steady_since
        if demand.may_retry(ledger.state) and kept.holds_at(self.setup.clock.start, self.setup.clock.message):
            return
        self._follow([(ledger, demand, demand.refresh())])
        if ledger.state.needs_survey:
            ledger.soundings, ledger.steady_since = ledger.soundings[-1:], None
        # That the channel has changed since the last message says little of how it will during this one.
        if not ledger.state.interfered:
            ledger.state = replace(ledger.state, outlook=STILL_AND_CLEAN)

    def _follow(self, wishes: list[tuple[Ledger, Demand, SoundingSchedule | None]]) -> None:
        """Messages with the same timetable share a request."""
        ledgers = [ledger for ledger, _, schedule in wishes if schedule]
        keys = ((schedule, self._timing(ledger, demand)) for ledger, demand, schedule in wishes if schedule)
        for (schedule, timing), positions in groups(keys).items():
            silent = sum(schedule.gaps) * self.setup.link.ofdm.symbol_samples
            for part in self._parts(
                [ledgers[position] for position in positions], len(schedule.gaps), silent
            ):
                self._sound(part, schedule.num_sounded, _follow_up(part, schedule, timing))

    def _timing(self, ledger: Ledger, demand: Demand) -> _Timing:
        clock, channel, ofdm = self.setup.clock, self.setup.channel, self.setup.link.ofdm
        ages = tuple(
            max(clock.now(ledger, channel) - each.time, 0) for each in ledger.soundings[-MAX_SOUNDINGS:]
        )
        duration = demand.longest_symbols(ledger.state) * ofdm.symbol_samples
        burst = (
            ledger.state.uses_of(most_burst_slots(ledger.state)) // len(ofdm.data) * ofdm.symbol_samples
            if demand.is_adaptive
            else duration
        )
        return _Timing(
            ages, clock.pause(channel), duration, min(burst, duration), demand.may_retry(ledger.state)
        )

    def _parts(
        self, ledgers: list[Ledger], num_soundings: int, silent_samples: int
    ) -> Iterator[list[Ledger]]:
        """As many at a time as fill a frame."""
        link = self.setup.link
        size = num_soundings * medium_for(link).sounding()[0].shape[1] + silent_samples
        size *= max(link.num_tx, link.num_rx)
        step = min(max(FRAME_SAMPLES // max(size, 1), 1), MAX_BURSTS // num_soundings)
        return (ledgers[first : first + step] for first in range(0, len(ledgers), step))

    def _sound(
        self, ledgers: list[Ledger], num_sounded: int | None, follow_up: FollowUp | None = None
    ) -> None:
        setup, medium = self.setup, medium_for(self.setup.link)
        times = [setup.clock.now(ledger, setup.channel) for ledger in ledgers]

        def sounded() -> tuple[SoundingOutcome, list[ChannelState]]:
            keys = [
                BurstKey(
                    ledger.item, setup.clock.message, time, attempt=ledger.num_soundings % SOUNDING_TURNS
                )
                for ledger, time in zip(ledgers, times, strict=True)
            ]
            request = SoundingRequest(
                setup.channel, setup.seed, keys, setup.link.radio, num_sounded, follow_up
            )
            outcome = self.route.sound(request)
            return outcome, medium.read_reports(outcome.feedback)

        # No seed repeats a flowgraph, and without CSI the points that share work differ in their channels.
        is_shared = follow_up is None and setup.channel.channel != EXTERNAL and setup.link.csi != "none"
        key = "sounding", num_sounded, *(ledger.item for ledger in ledgers)
        outcome, states = self.shared.once(key, sounded) if is_shared else sounded()
        if setup.link.multiplexes:  # links that share a sounding may differ in their best number of streams
            states = medium.read_reports(outcome.feedback)
        starts = follow_up.starts(setup.link) if follow_up else [0]
        silent = follow_up.silent_samples(setup.link) if follow_up else 0
        overhead, table = medium.sounding(num_sounded)[1], outcome.rx_state.measurements
        for row, (ledger, state, time) in enumerate(zip(ledgers, states, times, strict=True)):
            ledger.charge_soundings(len(starts), overhead, silent, state.report_bits)
            ledger.capacity = outcome.capacity[row] if outcome.capacity else None
            if not state.assumed:
                ledger.state, ledger.rx_report = state, outcome.rx_state.reports[row]
            elif not ledger.rx_report:  # after a damaged report, an earlier one serves better than none
                ledger.state = state
            if table is not None:
                ledger.soundings.append(Sounded(time + starts[-1], table[row]))
                ledger.rx_measurement = table[row] if ledger.rx_report or setup.link.count_pilots else None


def _follow_up(ledgers: list[Ledger], schedule: SoundingSchedule, timing: _Timing) -> FollowUp:
    count = len(timing.ages)
    earlier = stacked([each.measurement for ledger in ledgers for each in ledger.soundings[-count:]])
    return FollowUp(
        gaps=list(schedule.gaps),
        earlier=earlier.reshape(len(ledgers), count, -1),
        ages=list(timing.ages),
        is_survey=schedule.is_survey,
        pause=timing.pause,
        duration=timing.duration,
        burst=timing.burst,
        may_retry=timing.may_retry,
        is_last=schedule.is_last,
    )
