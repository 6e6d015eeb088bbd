"""How many coded bits a packet needs on the reported channel, for a given chance of losing it.

Two things can take a packet below its code's threshold: its own noise, and the error of the CSI report. They are
independent and nearly normal, so their margins add as the sides of a right triangle.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cache, cached_property
from statistics import NormalDist

import numpy as np

from semlink.core.arrays import Array
from semlink.link.adaptation.loading import MAX_RATE, Subcarriers
from semlink.link.csi.sounding import DB_PER_NEPER
from semlink.link.csi.state import ChannelState
from semlink.link.framing.burst_header import FIRST_BITS, HEADER_CHECK_BITS, NUM_STEPS, coded_bits
from semlink.phy.coded_modulation import CodedBlock, segmentation
from semlink.phy.codes import CODES
from semlink.phy.codes.nr_ldpc import GRAPHS
from semlink.phy.codes.thresholds import bpsk_snr_db, nr_required_information
from semlink.phy.constellations import AMPLITUDE_BITS, SHAPING, SHAPING_STEPS, WIDTH

FINAL_LOSS = 0.002
"""What tx plans to lose of whole transmissions when it cannot retry. The promise is 1%."""
MAX_RATES = {1: MAX_RATE, 2: 0.8}
"""For each base graph, the highest rate whose threshold was measured."""
MAX_SLOTS_A_BIT, SPARE_SLOTS = 16, 8192
"""No transmission of a packet is longer, however bad the channel: that bounds a burst, and tx's work."""
MODEL_MARGIN_DB = 0.08
"""What rx's channel estimate costs, and the error of judging every constellation by BPSK's thresholds."""
HEADER_MARGIN_DB = 1.2
"""Takes the header's polar code from an error rate of 1% to about 0.03%."""
HEADER_DEVIATIONS = 2.0
UNMEASURED_DB = 4.0
"""Without a report, the header must outlast the packets by far, or their soft bits would be lost with it."""
UNPUNCTURED_DB = 0.3
"""What the code loses if labels, which are always sent, fill the two columns that it would puncture."""
SHORTEST_TYPICAL = 4096
"""The rest of a transmission is taken to be in codewords like this packet's, but of at least so many bits."""
DISTORTION_DB, MAX_DOUBT_DB = -37.0, 1.3
"""At high SNR the noise may be distortion, which two sounding symbols misjudge. So a final try allows for an
unseen share of the signal: the report's error grows by 0.1 dB at 20 dB, 0.9 dB at 30, and at most by the second."""
MIN_SHAPED_BITS = 256
"""On a shorter packet, the matcher would stray from the law that rx assumes."""


@dataclass(frozen=True)
class Target:
    loss: float
    """The chance that any codeword at stake fails."""
    bits_at_stake: int = 0
    """Of the whole transmission, if the chance is for that and not for one packet."""
    margin_db: float = 0.0
    final: bool = True
    """No retry will mend a loss."""


class Rates:
    """The rates that one loading supports, on a channel `margin_db` worse than the report."""

    def __init__(
        self, state: ChannelState, modulation: str | None, margin_db: float = 0, flat: bool = False
    ) -> None:
        self.state, self.margin_db = state, margin_db
        self.subcarriers = Subcarriers.choose(state, modulation, margin_db, flat)
        self._information: dict[tuple[bool, float], float] = {}

    def information(self, shaped: bool, margin_db: float = 0) -> float:
        if (shaped, margin_db) not in self._information:
            total_db = self.margin_db + MODEL_MARGIN_DB + margin_db
            self._information[shaped, margin_db] = self.subcarriers.information(self.state, shaped, total_db)
        return self._information[shaped, margin_db]

    @cached_property
    def header_bits(self) -> int:
        """The coded bits of the header's first codeword."""
        doubt_db = UNMEASURED_DB if self.state.assumed else HEADER_DEVIATIONS * self._error_db
        information = self.information(False, doubt_db)
        needed_db, lengths = _header_curve()
        spare_db = bpsk_snr_db(max(information, 1e-6)) - HEADER_MARGIN_DB
        return math.ceil(math.exp(np.interp(spare_db, needed_db, np.log(lengths))))

    @property
    def hopeless(self) -> bool:
        """Even the longest header is too short for this channel."""
        return self.header_bits >= _header_curve()[1][0]

    def first(self, num_bits: int, target: Target) -> tuple[int, bool]:
        """The step of a block's first transmission, and whether shaping makes it shorter."""
        plain = self._least_step(num_bits, False, target)
        if num_bits < MIN_SHAPED_BITS:
            return plain, False
        step = self._least_step(num_bits, True, target)
        _, redundancy, labels = self._sizes[True]
        # Labels are information bits, so their share of the coded bits is the lowest rate that shaping allows.
        possible = num_bits >= (labels - redundancy) * coded_bits(num_bits, step)
        slots = [
            coded_bits(num_bits, s) / sizes[0] for s, sizes in zip((plain, step), self._sizes, strict=True)
        ]
        return (step, True) if possible and slots[1] < slots[0] else (plain, False)

    def further(self, block: CodedBlock, sent: int, held: float, target: Target) -> int:
        """The step of further parity, when rx has `held` information in each of `sent` bits of each codeword."""
        graph, size, count = block.codeword.graph, block.codeword.size, block.num_codewords
        # It failed, so it holds less than the code usually needs, whatever rx measured.
        held = min(held, nr_required_information(graph, size, size / sent, 0.5))

        def enough(step: int) -> bool:
            more = coded_bits(block.num_bits, step) // count
            needed = nr_required_information(
                graph, size, size / (sent + more), target.loss / count, target.margin_db
            )
            return held * sent + self.information(False) * more >= needed * (sent + more)

        return bisect_left(range(NUM_STEPS), True, 0, self._last_step(block.num_bits, False), key=enough)

    def shortfall_db(self, shaped: bool, measured: float) -> float:
        """How much worse than the report the channel is, if a coded bit brought rx this much information."""
        steps = bisect_left(range(160), True, key=lambda step: self.information(shaped, step / 4) <= measured)
        return self.margin_db + steps / 4

    def _least_step(self, num_bits: int, shaped: bool, target: Target) -> int:
        information = self.information(shaped, target.margin_db)
        distortion_db = min(
            DB_PER_NEPER * 10 ** (((self.state.mean_snr_db or 0) + DISTORTION_DB) / 10), MAX_DOUBT_DB
        )
        error_db = math.hypot(self._error_db, distortion_db * target.final)
        report_db = NormalDist().inv_cdf(1 - target.loss) * error_db
        report_margin = information - self.information(shaped, target.margin_db + report_db)
        _, redundancy, labels = self._sizes[shaped]

        def enough(step: int) -> bool:
            length = coded_bits(num_bits, step)
            bits = num_bits + math.ceil(redundancy * length)
            graph, count = segmentation(bits, length)
            if bits > MAX_RATES[graph] * length:
                return False
            at_stake = count + max(target.bits_at_stake - num_bits, 0) / max(
                num_bits / count, SHORTEST_TYPICAL
            )
            unpunctured = 1 - (1 - labels * length / bits) * GRAPHS[graph].information_columns / 2
            margin_db = UNPUNCTURED_DB * min(max(unpunctured, 0), 1)
            median, tail = (
                nr_required_information(graph, -(-bits // count), bits / length, error_rate, margin_db)
                for error_rate in (1 - 0.5 ** (1 / at_stake), target.loss / at_stake)
            )
            return information >= median + math.hypot(tail - median, report_margin)

        return bisect_left(range(NUM_STEPS), True, 0, self._last_step(num_bits, shaped), key=enough)

    def _last_step(self, num_bits: int, shaped: bool) -> int:
        most = (MAX_SLOTS_A_BIT * num_bits + SPARE_SLOTS) * self._sizes[shaped][0]
        return bisect_left(range(NUM_STEPS), most, key=lambda step: coded_bits(num_bits, step)) - 1

    @property
    def _error_db(self) -> float:
        """The report's error, and at low SNR a little more: its errors of shape, on which the loading bets."""
        return self.state.error_db * (1 + min(self.state.error_db, 1) ** 2 / 2)

    @cached_property
    def _sizes(self) -> list[tuple[float, float, float]]:
        """Plain, then shaped: the coded bits a slot, and the shares of them that are redundancy and labels."""

        def sizes(numbers: Array) -> tuple[float, float, float]:
            total = int(WIDTH[numbers].sum())
            redundancy, labels = (
                int(SHAPING[numbers].sum()) / SHAPING_STEPS,
                int(AMPLITUDE_BITS[numbers].sum()),
            )
            return total / len(numbers), 2 * redundancy / total, 2 * labels / total

        return [sizes(self.subcarriers.plain), sizes(self.subcarriers.shaped)]


@cache
def _header_curve() -> tuple[list[float], list[int]]:
    """The SNR of BPSK that the header's first codeword needs at each of the polar rates, and its length."""
    size = FIRST_BITS + HEADER_CHECK_BITS
    codes = [code for name, code in CODES.items() if name.startswith("polar")]
    needed_db = [bpsk_snr_db(code.required_information(size)) for code in codes]
    lengths = [code.coded_length(size) for code in codes]
    # Past the lowest rate the codeword repeats, and four times the length is worth 6 dB.
    return [needed_db[0] - 6, *needed_db], [4 * lengths[0], *lengths]
