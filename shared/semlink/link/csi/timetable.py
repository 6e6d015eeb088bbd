"""How much tx sounds, and when. It goes by the message's size and by rx's reports, never by the channel's settings.

A message that HARQ can mend needs little. One that has a single chance, or a budget, must know how the channel
will be while it passes, so a second sounding checks the first. Any sign of motion or interference brings a survey.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from semlink.link.csi.follow_up import MAX_SILENT_SAMPLES, MAX_SOUNDINGS
from semlink.link.csi.sounding import SOUNDING_BLOCKS
from semlink.link.csi.state import ChannelState
from semlink.radio.config import RadioConfig
from semlink.radio.numerology import MAX_PILOTS, MIN_USED

EFFICIENCY = 0.95
"""Packets seldom reach this share of the capacity, so the waits are seldom longer than the data."""
LENGTH_STEPS_PER_OCTAVE = 4
"""A message's length is rounded to these. Like ones then share a timetable, which tells rx little."""
UNKNOWN_USES = 8192
"""Assumed of a message that has no budget, and whose length only its scheme knows."""
LONG_SYMBOLS = 32
"""From this length on, a check pays even with HARQ."""
LAYER_BITS = 1 << 15
"""The least that a layer holds: one whole packet."""
AGED_SLOWDOWN = 1.4
"""Streams take about so many times the uses on a moving channel that they would on a still one."""
RETRY_ROOM = 2.0
"""A cap leaves HARQ free if it is this many times the message."""

CHECK_WAIT, SECOND_CHECK_WAIT = 0.6, 0.27
"""The silence before each check, as a share of the data's air time."""
TOTAL_WAIT, SPARE_WAIT_S = 0.95, 0.012
"""A survey brings all the silences to this share, plus this time: a message stays within twice its air time + 20 ms."""
HARQ_WAIT = 0.25
"""Where HARQ is free, tx waits only this share as long."""
LEAST_GAP_SYMBOLS = 4
FLAT_DB = 1.0
"""A channel is flat if its subcarriers' SNRs have a smaller standard deviation."""
SURVEY_GAPS = np.array([0.2, 0.2, 0.02, 0.18, 0.06, 0.16, 0.1, 0.08])
"""Unequal, so that some lag suits any Doppler."""
LEAST_SURVEY_SOUNDINGS = 3

# The rest apply under count_pilots. Shares are of the message's channel uses.
LEAST_SOUNDING_USES = 128
"""Enough to find the CFO and the main paths, and all that a message with HARQ gets at first."""
SOUNDING_SCALE = 9
"""Without HARQ, a message of n uses spends this many times √n on sounding."""
MAX_SOUNDING_SHARE = 0.5
MAX_FOLLOW_UP_SHARE = 0.2
"""No further sounding is sent if it would take more."""
HARQ_CHECK_SHARE, SURVEY_SHARE = 1 / 250, 0.04
"""What a check takes where HARQ is free, and what a survey takes."""
MAX_PREAMBLE_SHARE = 0.2
FEW_PILOTS, HARQ_FEW_PILOTS = 8, 3
"""In each symbol of a long burst on a still channel, without HARQ and with it. Three still show a clock offset."""
PHASE_SNR = 24.0
"""Without a preamble, the pilots alone give rx the common phase, so their SNRs should add up to this. It and
`SOUNDING_SCALE` were set on STL-10's training images at −4 dB."""
MAX_PHASE_SHARE = 0.5


class SoundingSchedule(NamedTuple):
    """tx's wish for a `FollowUp`, and on how many subcarriers it sounds if not on all."""

    gaps: tuple[int, ...]
    is_survey: bool
    num_sounded: int | None
    is_last: bool = False


def affords_preamble(link: RadioConfig, room: float) -> bool:
    """Whether one would take at most `MAX_PREAMBLE_SHARE` of so many uses."""
    return MAX_PREAMBLE_SHARE * room >= link.block_symbols * len(link.ofdm.used)


@dataclass(frozen=True)
class Demand:
    """What the link knows of a message before it is encoded."""

    link: RadioConfig
    is_adaptive: bool
    """It goes as packets, at a rate that follows the report."""
    is_tuned: bool
    """Its frames are the link's to choose."""
    bits: int | None = None
    """The most that it has, if that is known."""

    @property
    def is_lean(self) -> bool:
        link = self.link
        follows_pilots = link.csi == "estimated" and not link.single_carrier
        return link.count_pilots and self.is_tuned and follows_pilots

    def uses(self, state: ChannelState | None) -> int:
        """About how many it will take: before the sounding, at one bit each."""
        cap = self.link.max_channel_uses
        if not (self.is_adaptive and self.bits):
            return cap or (UNKNOWN_USES if self.is_adaptive else len(self.link.ofdm.data))
        rate = EFFICIENCY * state.capacity * state.num_streams if state else 1
        steps = round(LENGTH_STEPS_PER_OCTAVE * math.log2(self.bits / max(rate, 1 / 16)))
        return min(math.ceil(2 ** (steps / LENGTH_STEPS_PER_OCTAVE)), cap or 1 << 62)

    def may_retry(self, state: ChannelState | None) -> bool:
        """Whether HARQ is free. Unless pilots count, short messages are alike in this, so no plan tells a length."""
        if not (self.is_adaptive and self.link.max_retransmissions):
            return False
        if (cap := self.link.max_channel_uses) is None:
            return True
        least = 0 if self.link.count_pilots else LONG_SYMBOLS * len(self.link.ofdm.data)
        return RETRY_ROOM * max(self.uses(state), least) <= cap

    def layer_counts(self, state: ChannelState) -> range:
        """The numbers of streams that successive cancellation may be tried with. Each needs a packet of its own."""
        link = self.link
        if state.typical_matrices is None or link.equaliser or not (self.is_adaptive and link.loads_power):
            return range(0)
        room = int(self.uses(state) * state.capacity * state.num_streams)
        packets = min(room, self.bits or room) // LAYER_BITS
        return range(max(state.num_streams, 2), min(link.fixed_streams or link.max_streams, packets) + 1)

    def longest_symbols(self, state: ChannelState) -> int:
        """What a forecast must span. Streams slow down once their precoder is seen to age."""
        uses = self.uses(state)
        if self.link.multiplexes and self.is_adaptive:
            uses = min(math.ceil(AGED_SLOWDOWN * uses), self.link.max_channel_uses or 1 << 62)
        return -(-uses // len(self.link.ofdm.data))

    def symbols(self, state: ChannelState) -> int:
        return -(-self.uses(state) // len(self.link.ofdm.data))

    def first_sounding(self) -> int | None:
        """On how many subcarriers, if not on all."""
        if not self.is_lean:
            return None
        return self._sounded(
            self._least_sounding if self.may_retry(None) else self._thin_uses(self.uses(None))
        )

    def refresh(self) -> SoundingSchedule:
        """A check of a session's CSI, in place of a first sounding."""
        return SoundingSchedule((LEAST_GAP_SYMBOLS,), False, self.first_sounding())

    def check(self, state: ChannelState) -> SoundingSchedule | None:
        """A second sounding, if the message is worth one, and is not going to get a survey instead."""
        is_surveyed = state.needs_survey and (state.interfered or self._survey_count(state))
        if is_surveyed or not self._minds_motion(state):
            return None
        uses, may_retry, num_sounded = self.uses(state), self.may_retry(state), None
        if self.is_lean:
            wanted = (
                max(HARQ_CHECK_SHARE * uses, self._least_sounding) if may_retry else self._thin_uses(uses)
            )
            num_sounded = self._sounded(wanted)
        if self.link.count_pilots and self._cost(num_sounded) > MAX_FOLLOW_UP_SHARE * uses:
            return None
        gap = CHECK_WAIT * self.symbols(state) * (HARQ_WAIT if may_retry else 1)
        return SoundingSchedule(
            self._bounded([gap]), False, num_sounded, is_last=not self._survey_count(state)
        )

    def second_check(self, state: ChannelState, pause: int) -> SoundingSchedule | None:
        """A flat fade shows only its level, and two soundings may lie on either side of a peak or a dip.

        That matters if the `pause` for feedback, in samples, and the data together are long.
        """
        is_flat, symbols = state.snr_db.std() < FLAT_DB, self.symbols(state)
        is_long = symbols + pause / self.link.ofdm.symbol_samples >= LONG_SYMBOLS
        if not (is_flat and is_long and self.is_adaptive) or self.may_retry(state):
            return None
        first = self.check(state)
        return first and first._replace(gaps=self._bounded([SECOND_CHECK_WAIT * symbols]))

    def survey(self, state: ChannelState, waited: int, sample_rate_hz: float) -> SoundingSchedule | None:
        """The survey that an unsettled channel gets, if any, once tx has `waited` so many samples in silence."""
        if not (self._minds_motion(state) or (state.interfered and self.is_tuned)):
            return None
        if not (count := self._survey_count(state)):
            return None
        length = self.link.ofdm.symbol_samples
        total = TOTAL_WAIT * self.symbols(state) + SPARE_WAIT_S * sample_rate_hz / length
        total *= HARQ_WAIT if self.may_retry(state) else 1
        shares = SURVEY_GAPS[-count:] / SURVEY_GAPS[-count:].sum()
        return SoundingSchedule(self._bounded((total - waited / length) * shares, 1), True, None)

    def lean_pilots(self, state: ChannelState, room: float, checked: bool) -> int | None:
        """`Plan.lean_pilots`, when so many uses are left for the bursts. `checked` says that the CSI has held."""
        ofdm = self.link.ofdm
        is_steady = not (state.moving or state.needs_survey or state.interfered or state.assumed)
        if not self.is_lean or (not is_steady and affords_preamble(self.link, room)):
            return None
        if self.link.num_pilots or self.link.estimator != "preamble" or state.assumed:
            return ofdm.num_pilots
        symbols, least = self.symbols(state), ofdm.num_pilots
        if is_steady and checked and symbols >= LONG_SYMBOLS:
            least = min(HARQ_FEW_PILOTS if self.may_retry(state) else FEW_PILOTS, least)
        uses = min(self.uses(state), room)
        needed = min(PHASE_SNR * 10 ** (-(state.mean_snr_db or 0) / 10), MAX_PHASE_SHARE * uses)
        each = needed / math.ceil(max(uses, 1) / len(ofdm.used))
        return max(min(int(each), len(ofdm.used) // 2, MAX_PILOTS), least)

    @property
    def _sounded_antennas(self) -> int:
        """A precoder needs each antenna's response as well as one antenna does."""
        return self.link.num_tx if self.link.multiplexes else 1

    @property
    def _least_sounding(self) -> int:
        return LEAST_SOUNDING_USES * self._sounded_antennas

    def _minds_motion(self, state: ChannelState) -> bool:
        """Packets with one chance do. So does a long message, unless it degrades smoothly on all its pilots."""
        is_long = self.symbols(state) >= LONG_SYMBOLS
        if self.is_adaptive:
            return self.is_tuned and (is_long or not self.may_retry(state))
        return is_long and self.is_lean

    def _thin_uses(self, uses: int) -> float:
        """Of one sounding without HARQ. Packets share it between two, if each half is enough, so as to see motion."""
        cap = self.link.max_channel_uses or math.inf
        whole = min(
            max(SOUNDING_SCALE * math.sqrt(uses * self._sounded_antennas), self._least_sounding),
            MAX_SOUNDING_SHARE * cap,
        )
        return whole / 2 if self.is_adaptive and whole / 2 <= MAX_FOLLOW_UP_SHARE * uses else whole

    def _survey_count(self, state: ChannelState) -> int:
        """Its soundings, which are never thin. 0 if the message is not worth one."""
        count = min(max(self.symbols(state) // 2, LEAST_SURVEY_SOUNDINGS), MAX_SOUNDINGS)
        if not self.link.count_pilots:
            return count
        worth = self.uses(state) / self._cost(None)
        return min(count, max(int(SURVEY_SHARE * worth), int(MAX_FOLLOW_UP_SHARE * worth >= 1)))

    def _sounded(self, uses: float) -> int | None:
        count = max(int(uses) // (SOUNDING_BLOCKS * self.link.block_symbols), MIN_USED)
        return count if count < len(self.link.ofdm.used) else None

    def _cost(self, num_sounded: int | None) -> int:
        return SOUNDING_BLOCKS * self.link.block_symbols * (num_sounded or len(self.link.ofdm.used))

    def _bounded(self, gaps: list[float] | np.ndarray, least: int = LEAST_GAP_SYMBOLS) -> tuple[int, ...]:
        """In whole symbols, and no longer together than rx may listen."""
        most = MAX_SILENT_SAMPLES // self.link.ofdm.symbol_samples - least * len(gaps)
        return tuple(max(int(gap), least) for gap in np.multiply(gaps, min(most / max(sum(gaps), 1), 1)))
