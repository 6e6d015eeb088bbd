"""HARQ with incremental redundancy: NR LDPC packets, at whatever rate the CSI allows, in bursts that they share."""

import math
from bisect import bisect_right
from dataclasses import dataclass, replace
from functools import cached_property

from semlink.core.arrays import Bits
from semlink.link.adaptation.fixed_rate import fixed_rates
from semlink.link.adaptation.loading import main_modulation
from semlink.link.adaptation.rates import FINAL_LOSS, BlerTarget, RateAdapter, best_rates
from semlink.link.csi.sounding import AGEING_SYMBOLS
from semlink.link.framing.burst_header import MAX_GRANTS, STEPS_PER_OCTAVE, Grant, coded_bits
from semlink.link.framing.packets import CHECK_BITS, Packet
from semlink.link.framing.plan import HeaderlessFormat, Plan, SharedFormat
from semlink.link.framing.readout import INFORMATION_STEPS, MAX_PACKET_BITS, Readout, SoftBits
from semlink.link.framing.shared_burst import BurstLayout, encode_burst
from semlink.link.framing.short_format import ShortFormat
from semlink.link.framing.slot_order import SlotOrder
from semlink.link.harq.delivery import WINDOW_SLOTS, Delivery, most_burst_slots
from semlink.link.ledger import Ledger, Outgoing
from semlink.phy.coded_modulation import CodedBlock
from semlink.radio.config import NR_LDPC, RadioConfig

FIRST_LOSS = 0.1
"""The BLER target of a first try that HARQ may follow: further parity costs less than a margin would."""
ROBUST = BlerTarget(FINAL_LOSS, margin_db=2.0)
RETRY_MARGINS_DB = (0.15, 0.5, 1.5, 3.0)
"""On the code's threshold, by attempt. The last try takes at least the second."""
SILENCE_DB = 3.0
"""A burst of which rx heard nothing shows the channel to be worse than planned, by an unknown amount."""
STALE_DB = 3.0
"""A channel this much worse than its report may have changed its shape too, so the power is spread evenly."""
PARITY_ROOM = 1.25
"""Under a cap on channel uses, tx counts on retries only if the cap is this many times the first try."""
LEAST_RETRY = 0.25
"""Further parity is cut to what a cap leaves, if that is at least this share of what tx would like to send."""


@dataclass
class _HarqProcess:
    """What rx has of a packet that failed."""

    soft: SoftBits
    sent: int
    """Bits of each codeword's circular buffer."""
    information: float
    """The mean over those bits, as rx measured it."""


class AdaptiveDelivery(Delivery):
    def __init__(
        self, ledger: Ledger, packets: list[Packet], link: RadioConfig, like: "AdaptiveDelivery | None" = None
    ) -> None:
        super().__init__(ledger, packets, link)
        self._rates: RateAdapter = like._rates if like else self._first_rates()
        self._headerless: HeaderlessFormat | None = like._headerless if like else self._longest_headerless()
        self._blocks: dict[int, CodedBlock] = {}
        self._processes: dict[int, _HarqProcess] = {}
        self._in_flight: dict[int, tuple[BurstLayout, RateAdapter]] = {}
        self._shortfall_db = 0.0

    def _first_rates(self) -> RateAdapter:
        """Where HARQ is free, they are for a moving channel's likely future, not for nearly its worst."""
        state, link = self.ledger.state, self.link
        if link.code_rate:
            return fixed_rates(state, link.modulation, link.code_rate)
        if len(self.ledger.soundings) < 2 and not link.is_plain:  # not worth a second sounding, or a search
            return RateAdapter(state, link.modulation)
        is_free = link.max_retransmissions and not link.max_channel_uses
        return best_rates(state, link.modulation, -state.fade_margin_db if is_free else 0)

    @cached_property
    def _layouts(self) -> list[BurstLayout]:
        """The bursts of the first try."""
        cap = self.link.max_channel_uses or float("inf")
        if self.link.max_retransmissions:
            eager = self._lay_out(self._first_grants(BlerTarget(FIRST_LOSS, final=False)), self._rates)
            if PARITY_ROOM * _slots(eager) <= cap and not self._reserve_db:
                return eager
        grants = self._first_grants(BlerTarget(FINAL_LOSS, sum(len(packet.bits) for packet in self.packets)))
        if _slots(layouts := self._lay_out(grants, self._rates)) <= cap:
            return self._with_reserve(layouts)
        # Steps round up, so a file a few bytes shorter than `bits_within` allows can take a few slots more.
        squeezed = self._lay_out([replace(grant, step=grant.step - 1) for grant in grants], self._rates)
        if _slots(squeezed) <= cap and not self.link.code_rate:
            return self._with_reserve(squeezed)
        lone = len(self.packets) == 1 and not self.packets[0].robust
        if lone and self._headerless and len(self.packets[0].bits) < self._headerless.length:
            return [BurstLayout.without_header(layouts[0].order, self._headerless)]
        return layouts

    @property
    def _reserve_db(self) -> float:
        """Under a cap, the part of a moving channel's fade margin that is kept back for retries."""
        return (
            self.ledger.state.fade_margin_db + self._rates.margin_db if self.link.max_retransmissions else 0
        )

    def _with_reserve(self, sure: list[BurstLayout]) -> list[BurstLayout]:
        """Packets that fit the cap on nearly the worst fade go first at the rate of a likely one."""
        if not self._reserve_db:
            return sure
        target = BlerTarget(FIRST_LOSS, margin_db=-self._reserve_db, final=False)
        return self._lay_out(self._first_grants(target), self._rates)

    def _longest_headerless(self) -> HeaderlessFormat | None:
        """The longest packet that `max_channel_uses` holds without a header. It depends on the CSI alone."""
        if (cap := self.link.max_channel_uses) is None or self.link.max_retransmissions or self.link.is_plain:
            return None
        order, target = self._slot_order(self._rates), BlerTarget(FINAL_LOSS)

        def slots(length: int) -> int:
            step, shaped = self._rates.first_format(length + CHECK_BITS, target)
            return order.end(0, coded_bits(length + CHECK_BITS, step), shaped)

        if slots(MAX_PACKET_BITS) <= cap:
            return None
        length = bisect_right(range(MAX_PACKET_BITS), cap, 2, key=slots) - 1
        if length < 2:  # one bit, and the 1 that ends it
            return None
        return HeaderlessFormat(length, *self._rates.first_format(length + CHECK_BITS, target))

    @cached_property
    def _window_layouts(self) -> list[list[BurstLayout]]:
        windows: list[list[BurstLayout]] = []
        for layout in self._layouts:
            if not windows or _slots([*windows[-1], layout]) > WINDOW_SLOTS:
                windows.append([])
            windows[-1].append(layout)
        return windows

    @cached_property
    def windows(self) -> list[tuple[range, int]]:
        return [
            (range(w[0].grants[0].index, w[-1].grants[-1].index + 1), _slots(w)) for w in self._window_layouts
        ]

    def burst_slots(self) -> list[int]:
        return [layout.num_slots for layout in self._layouts]

    def refitted(self, packets: list[Packet]) -> Delivery:
        return AdaptiveDelivery(self.ledger, packets, self.link, self)

    def plan(self, rates: RateAdapter | None = None, free_header: Bits | None = None) -> Plan:
        """That of a burst at these rates, by default of the first try. Only a free header depends on the packets."""
        rates = rates or self._rates
        chosen, short = rates.loading, self.short_format(rates)
        loading = SharedFormat(
            chosen.gains, chosen.shaped, chosen.plain, rates.header_bits, self._headerless, short
        )
        return Plan(
            depth=self.link.block_symbols, loading=loading, scheme=self.scheme_plan, free_header=free_header
        )

    def short_format(self, rates: RateAdapter) -> ShortFormat | None:
        """What a plan at these rates offers a lone short packet."""
        return None

    def overhead_bits(self) -> int:
        headers = sum(len(word) for layout in self._layouts for word, _ in layout.header)
        return headers + len(self.packets) * CHECK_BITS

    def main_format(self) -> tuple[str | None, str | None]:
        shaped = [grant.shaped for layout in self._layouts for grant in layout.grants][self.longest()]
        return main_modulation(self._rates.loading.constellations(shaped)), NR_LDPC

    def first_bursts(self, window: int) -> list[Outgoing]:
        self._blocks, self._processes, self._shortfall_db = {}, {}, 0.0
        return [self._burst(layout, self._rates, 0) for layout in self._window_layouts[window]]

    def retry_bursts(self, failed: list[int], attempt: int, max_slots: float) -> list[Outgoing]:
        rates, target = self._retry_rates(attempt)
        if attempt > 1 and not self.heard and rates.hopeless:
            return []
        grants = [self._retry_grant(index, rates, target) for index in failed]
        layouts = self._lay_out(grants, rates)
        if all(grant.start for grant in grants) and LEAST_RETRY * _slots(layouts) <= max_slots:
            while (slots := _slots(layouts)) > max_slots and all(grant.step for grant in grants):
                cut = math.ceil(STEPS_PER_OCTAVE * math.log2(slots / max_slots))
                grants = [replace(grant, step=max(grant.step - cut, 0)) for grant in grants]
                layouts = self._lay_out(grants, rates)
        return (
            [self._burst(layout, rates, attempt) for layout in layouts]
            if _slots(layouts) <= max_slots
            else []
        )

    def note(self, sent: Outgoing, readout: Readout) -> None:
        super().note(sent, readout)
        self.heard |= {p.index: p for p in readout.packets if p.index in self._processes}  # a better guess
        layout, rates = self._in_flight.pop(sent.number)
        if not readout.packets:
            self._note_silence(rates, sent.attempt)
        self.ledger.charge_feedback((INFORMATION_STEPS - 1).bit_length() * len(readout.soft))
        answers = {soft.index: soft for soft in readout.soft}
        spans = (
            zip(layout.grants, layout.constellations()[len(layout.header) :], strict=True) if answers else ()
        )
        for grant, numbers in spans:
            if (soft := answers.get(grant.index)) is None:
                continue
            block, measured = self._blocks[grant.index], (soft.information + 0.5) / INFORMATION_STEPS
            more = block.length_on(numbers) if grant.start else block.first_length
            earlier = self._processes[grant.index].information * grant.start if grant.start else 0
            total = grant.start + more
            self._processes[grant.index] = _HarqProcess(soft, total, (earlier + measured * more) / total)
            self._shortfall_db = max(self._shortfall_db, rates.shortfall_db(grant.shaped, measured))

    def _note_silence(self, rates: RateAdapter, attempt: int) -> None:
        self._shortfall_db = max(self._shortfall_db, rates.margin_db + SILENCE_DB * (1 + attempt))

    def _retry_rates(self, attempt: int) -> tuple[RateAdapter, BlerTarget]:
        state, link = self.ledger.retry_state or self.ledger.state, self.link
        if link.code_rate:
            rates = fixed_rates(state, link.modulation, link.code_rate, self._shortfall_db)
        else:
            rates = RateAdapter(state, link.modulation, self._shortfall_db, self._shortfall_db >= STALE_DB)
        stage = max(attempt - 1, attempt == self.link.max_retransmissions)
        return rates, BlerTarget(
            FINAL_LOSS, margin_db=RETRY_MARGINS_DB[min(stage, len(RETRY_MARGINS_DB) - 1)]
        )

    def _slot_order(self, rates: RateAdapter) -> SlotOrder:
        return SlotOrder(rates.loading, self.link.block_symbols, rates.state)

    def _first_grants(self, target: BlerTarget) -> list[Grant]:
        kinds = [(len(packet.bits), packet.robust) for packet in self.packets]
        formats = {
            (length, robust): self._rates.first_format(length + CHECK_BITS, ROBUST if robust else target)
            for length, robust in set(kinds)
        }
        return [Grant(index, kind[0], *formats[kind]) for index, kind in enumerate(kinds)]

    def _retry_grant(self, index: int, rates: RateAdapter, target: BlerTarget) -> Grant:
        length = len(self.packets[index].bits)
        if (process := self._processes.get(index)) is None:
            return Grant(index, length, *rates.first_format(length + CHECK_BITS, target))
        step = rates.redundancy_step(self._blocks[index], process.sent, process.information, target)
        return Grant(index, length, step, start=process.sent)

    def _lay_out(self, grants: list[Grant], rates: RateAdapter) -> list[BurstLayout]:
        """The grants in bursts of bounded length, or of one packet if it alone is longer."""
        state = self.ledger.state
        most, order = most_burst_slots(state), self._slot_order(rates)
        if state.moving and not state.motion:
            most = AGEING_SYMBOLS * len(state.snr_db)
        elif state.motion and state.multiplexes and grants:
            # Even bursts, since a short last one would meet only the oldest precoder.
            lengths = [order.end(0, grant.coded_bits, grant.shaped) for grant in grants]
            total = sum(lengths)
            num_bursts = -(-total // most)
            most = min(most, total // num_bursts + max(lengths))
        bursts: list[list[Grant]] = []
        end = 0
        for grant in grants:
            end = order.end(end, grant.coded_bits, grant.shaped)
            if not bursts or end > most or len(bursts[-1]) == MAX_GRANTS:
                bursts.append([])
                end = order.end(0, grant.coded_bits, grant.shaped)
            bursts[-1].append(grant)
        return [BurstLayout.of(order, rates.header_bits, burst) for burst in bursts]

    def _burst(self, layout: BurstLayout, rates: RateAdapter, attempt: int) -> Outgoing:
        grants, number = layout.grants, 1 + layout.grants[0].index
        plan = self.plan(rates, layout.free_header)
        contents = [self.packets[grant.index].bits for grant in grants]
        symbols, coded = encode_burst(layout, contents, self._blocks, plan.layered)
        self._in_flight[number] = layout, rates
        return Outgoing(
            symbols,
            plan,
            len(coded),
            coded,
            number,
            attempt,
            unused_slots=len(symbols) - layout.edges[-1],
            num_packets=len(grants),
            erasable_packets=[grant.index for grant in grants if not self.packets[grant.index].robust],
            held=[self._processes[grant.index].soft for grant in grants if grant.start],
        )


def _slots(layouts: list[BurstLayout]) -> int:
    return sum(layout.num_slots for layout in layouts)
