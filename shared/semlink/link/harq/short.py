"""The adaptive link's delivery of a lone short packet, in the short format."""

from dataclasses import dataclass, replace
from functools import cached_property

from semlink.core.arrays import to_bits
from semlink.link.adaptation import short_rates
from semlink.link.adaptation.loading import main_modulation
from semlink.link.adaptation.rates import FINAL_LOSS, BlerTarget, RateAdapter
from semlink.link.csi.timetable import RETRY_ROOM
from semlink.link.framing.packets import Packet
from semlink.link.framing.readout import INFORMATION_STEPS, Readout, SoftBits
from semlink.link.framing.short_burst import Block, ShortLayout, encode_short
from semlink.link.framing.short_format import (
    SIZE_BITS,
    Redundancy,
    ShortFormat,
    body_bytes,
    size_code,
    to_word,
    word_bits,
)
from semlink.link.harq.adaptive import FIRST_LOSS, AdaptiveDelivery
from semlink.link.harq.delivery import Delivery
from semlink.link.ledger import Ledger, Outgoing
from semlink.phy.polar_block import PolarBlock
from semlink.radio.config import NR_LDPC, RadioConfig

POLAR = "polar"
"""What a reply calls the short format's polar code."""
FIRST_RETRY_LOSS = 0.05
"""The BLER target of a first retry that others may follow."""


class AutoDelivery(AdaptiveDelivery):
    """The adaptive link. Whatever the packets, its plans offer the short format, so that they do not tell which."""

    def __init__(
        self, ledger: Ledger, packets: list[Packet], link: RadioConfig, like: "AutoDelivery | None" = None
    ) -> None:
        super().__init__(ledger, packets, link, like)
        self._origin: AutoDelivery | None = like and (like._origin or like)
        """The delivery from which this was refitted, which works out the short format once."""
        self.own_crc = bool(like and like.own_crc)

    @cached_property
    def _first_layout(self) -> ShortLayout:
        return self._origin._first_layout if self._origin else self._lay_out_first()

    def refitted(self, packets: list[Packet]) -> Delivery:
        """A short packet that overruns the cap may still fit it with no header at all."""
        lone = len(packets) == 1 and not packets[0].robust
        code = size_code(packets[0].bits, self._first_layout.short.own_crc) if lone else None
        if code is None:
            return AutoDelivery(self.ledger, packets, self.link, self)
        short = ShortDelivery(self, packets, code)
        if self.link.max_channel_uses is None or short.num_slots() <= self.link.max_channel_uses:
            return short
        return min(short, AutoDelivery(self.ledger, packets, self.link, self), key=Delivery.num_slots)

    def short_format(self, rates: RateAdapter) -> ShortFormat:
        first = rates is self._rates
        return (self._first_layout if first else self._short_layout(rates, BlerTarget(FINAL_LOSS))).short

    def note(self, sent: Outgoing, readout: Readout) -> None:
        """If rx lost the header and took the burst for a short one, its NACK is paid for, but is of no use."""
        if any(soft.short for soft in readout.soft):
            self._charge_nack()
            readout = replace(readout, packets=[], soft=[])
        super().note(sent, readout)

    def _charge_nack(self) -> None:
        self.ledger.charge_feedback((INFORMATION_STEPS - 1).bit_length() + SIZE_BITS)

    def _short_layout(self, rates: RateAdapter, target: BlerTarget) -> ShortLayout:
        law = short_rates.first_law(rates, target, self.link.code != NR_LDPC)
        short = ShortFormat(short_rates.header_bits(rates, not target.final), law, self.own_crc)
        return ShortLayout(self._slot_order(rates), short)

    def _lay_out_first(self) -> ShortLayout:
        """Under a cap, only the sizes that leave HARQ free count on it: a short retry is over half a first try."""
        if not self.link.max_retransmissions:
            return self._short_layout(self._rates, BlerTarget(FINAL_LOSS))
        eager = self._short_layout(self._rates, BlerTarget(FIRST_LOSS, final=False))
        cap = self.link.max_channel_uses
        if cap is None or RETRY_ROOM * eager.ends[-1] <= cap:
            return eager
        final = self._short_layout(self._rates, BlerTarget(FINAL_LOSS))
        last = int((RETRY_ROOM * eager.ends <= cap).sum()) // 2
        law = short_rates.joined(eager.short.law, final.short.law, last)
        return ShortLayout(final.order, replace(final.short, law=law))


@dataclass
class _HarqProcess:
    """What rx holds, by its own NACKs. The size is the one that it took the packet for, rightly or not."""

    soft: SoftBits
    size_code: int
    block: Block
    sent: int
    """Coded bits."""
    information: float
    """The mean over those bits or, of a polar codeword, over its own."""


class ShortDelivery(AutoDelivery):
    def __init__(self, like: AutoDelivery, packets: list[Packet], code: int) -> None:
        super().__init__(like.ledger, packets, like.link, like)
        self._size_code = code
        self._process: _HarqProcess | None = None
        self._first_layout = like._first_layout
        self.own_crc = self._first_layout.short.own_crc
        self._last_try = self._first_layout, self._rates

    @cached_property
    def windows(self) -> list[tuple[range, int]]:
        return [(range(1), int(self._first_layout.ends[self._size_code]))]

    def burst_slots(self) -> list[int]:
        return [self.num_slots()]

    def overhead_bits(self) -> int:
        return SIZE_BITS + word_bits(body_bytes(self._size_code)) - len(self.packets[0].bits)

    def main_format(self) -> tuple[str | None, str | None]:
        code = self._first_layout.short.code(body_bytes(self._size_code))
        modulation = main_modulation(self._rates.loading.constellations(code == "shaped"))
        return modulation, POLAR if code == "polar" else NR_LDPC

    def short_format(self, rates: RateAdapter) -> ShortFormat:
        return self._last_try[0].short

    def first_bursts(self, window: int) -> list[Outgoing]:
        return [self._short_burst(self._first_layout, self._rates, 0)]

    def retry_bursts(self, failed: list[int], attempt: int, max_slots: float) -> list[Outgoing]:
        rates, target = self._retry_rates(attempt)
        if attempt > 1 and not self.heard and rates.hopeless:
            return []
        layout = self._short_layout(rates, target)
        if process := self._process:
            if attempt == 1 and attempt != self.link.max_retransmissions:
                target = BlerTarget(FIRST_RETRY_LOSS)
            sent = process.block.first_length if isinstance(process.block, PolarBlock) else process.sent
            bits = short_rates.redundancy_bits(rates, process.block, sent, process.information, target)
            more = Redundancy(process.size_code, process.sent, bits)
            layout = ShortLayout(layout.order, replace(layout.short, redundancy=more))
        return (
            [self._short_burst(layout, rates, attempt)] if layout.ends[self._size_code] <= max_slots else []
        )

    def note(self, sent: Outgoing, readout: Readout) -> None:
        Delivery.note(self, sent, readout)
        layout, rates = self._last_try
        self.heard |= {p.index: p for p in readout.packets if self._process}  # a better guess
        if any(packet.intact for packet in readout.packets):
            return
        soft = next((each for each in readout.soft if each.short and each.length <= len(layout.ends)), None)
        if soft is None:
            self._note_silence(rates, sent.attempt)
            return
        self._charge_nack()
        code, measured = soft.length - 1, (soft.information + 0.5) / INFORMATION_STEPS
        if (earlier := self._process) and layout.sent_before(code):
            block, more = earlier.block, earlier.block.length_on(layout.word_slots(code))
            total, shaped = earlier.sent + more, False
            information = (
                short_rates.after_repeats(earlier.information, measured, more / block.first_length)
                if isinstance(block, PolarBlock)
                else (earlier.information * earlier.sent + measured * more) / total
            )
        else:
            block, shaped = layout.first_block(code), layout.short.code(body_bytes(code)) == "shaped"
            total, information = block.first_length, measured
        self._process = _HarqProcess(soft, code, block, total, information)
        self._shortfall_db = max(self._shortfall_db, rates.shortfall_db(shaped, measured))

    def _short_burst(self, layout: ShortLayout, rates: RateAdapter, attempt: int) -> Outgoing:
        code, process = self._size_code, self._process
        block = process.block if process and layout.sent_before(code) else layout.first_block(code)
        symbols, coded = encode_short(layout, code, to_word(self.packets[0].bits, self.own_crc), block)
        self._last_try = layout, rates
        return Outgoing(
            symbols,
            self.plan(rates, None if rates.header_bits else to_bits(code, SIZE_BITS)),
            len(coded),
            coded,
            attempt=attempt,
            unused_slots=len(symbols) - int(layout.ends[code]),
            erasable_packets=[0],
            held=[process.soft] if process else [],
        )
