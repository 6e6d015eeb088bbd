"""Rate adaptation: how many coded bits a packet needs on the reported channel, for a given BLER."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cache, lru_cache
from statistics import NormalDist

import numpy as np

from semlink.core.arrays import Array
from semlink.link.adaptation import rate_search
from semlink.link.adaptation.loading import bit_information, choose_loading, loaded_snr_db
from semlink.link.csi.sounding import DB_PER_NEPER
from semlink.link.csi.state import ChannelState
from semlink.link.framing.burst_header import FIRST_BITS, HEADER_CHECK_BITS, coded_bits
from semlink.link.framing.readout import MAX_PACKET_BITS
from semlink.phy.coded_modulation import CodedBlock
from semlink.phy.codes import CODES
from semlink.phy.codes.thresholds import bpsk_snr_db, nr_tables
from semlink.phy.constellations import AMPLITUDE_BITS, SHAPING, SHAPING_STEPS, WIDTH, total
from semlink.phy.qam import BPSK

FINAL_LOSS = 0.002
"""The error rate that tx aims at for a whole transmission when it cannot retry. The promise is 1%."""
MAX_RATES = dict(enumerate(rate_search.MAX_RATES, 1))
"""By base graph."""
MODEL_MARGIN_DB = 0.08
"""What rx's channel estimate costs, and the error of judging every constellation by BPSK's thresholds."""
HEADER_MARGIN_DB = 1.2
"""Takes the header's polar code from an error rate of 1% to about 0.03%."""
HEADER_DEVIATIONS = 2.0
"""The header's margin for the report's error, in its standard deviations."""
UNMEASURED_DB = 4.0
"""Without a report, the header must outlast the packets by far, or their soft bits would be lost with it."""
DISTORTION_DB, MAX_DISTORTION_ERROR_DB = -37.0, 1.3
"""At high SNR the noise may be distortion, which two sounding symbols misjudge. So a final try allows for an
unseen share of the signal: the report's error grows by 0.1 dB at 20 dB, 0.9 dB at 30, and at most by the second."""
MIN_SHAPED_BITS = 256
"""On a shorter packet, the matcher would stray from the law that rx assumes."""
STEADY_BIASES_DB, SCATTERED_BIASES_DB = (0, 1, -1), (0, 1, -1, 2, -2, 3, -3)
SHORTFALL_STEP_DB, SHORTFALL_STEPS = 0.25, 160
LEAST_INFORMATION = 1e-6
"""Keeps the SNR of a dead channel finite."""


@dataclass(frozen=True)
class BlerTarget:
    loss: float
    """The chance that any codeword at stake fails."""
    bits_at_stake: int = 0
    """Of the whole transmission, if the chance is for that and not for one packet."""
    margin_db: float = 0.0
    final: bool = True
    """No HARQ retransmission will follow."""


class RateAdapter:
    """The rates that one loading supports, on a channel `margin_db` worse than the report."""

    def __init__(
        self,
        state: ChannelState,
        modulation: str | None,
        margin_db: float = 0,
        flat: bool = False,
        bias_db: float = 0,
    ) -> None:
        self.state, self.margin_db = state, margin_db
        self.loading = choose_loading(state, modulation, margin_db, flat, bias_db)
        self._snr_db = loaded_snr_db(state.likely_snr_db, self.loading.gains)
        self._binary = state.modulations == [BPSK]
        self._slots = [_mean_slot(self.loading.plain), _mean_slot(self.loading.shaped)]
        # At low SNR the report's errors of shape, on which the loading bets, add to those of its level.
        self._error_db = state.error_db * (1 + min(state.error_db, 1) ** 2 / 2)
        header_db = UNMEASURED_DB if state.assumed else HEADER_DEVIATIONS * self._error_db
        self.header_information = self.information(False, header_db)
        self.header_bits = 0 if state.on_plain_channel else _header_bits(self.header_information)
        """The coded bits of the header's first codeword; 0 where headers are free."""

    def information(self, shaped: bool, margin_db: float = 0) -> float:
        """The mean mutual information of a coded bit, with a further margin."""
        total_db = self.margin_db + MODEL_MARGIN_DB + margin_db
        if self._binary:
            return self.state.information(BPSK, total_db)
        numbers, count = self.loading.constellations(shaped), self.state.num_streams
        if self.state.layer_powers is None:
            return bit_information(numbers, self._snr_db, total_db)
        # A packet may lie on the weakest layer alone.
        layers = (slice(layer, None, count) for layer in range(count))
        return min(bit_information(numbers[own].copy(), self._snr_db[own].copy(), total_db) for own in layers)

    @property
    def hopeless(self) -> bool:
        """Even the longest header is too short for this channel."""
        return _header_bits(self.header_information) >= _header_curve()[2]

    def first_format(self, num_bits: int, target: BlerTarget) -> tuple[int, bool]:
        """The step of a block's first transmission, and whether shaping makes it shorter."""
        plain = self._least_step(num_bits, False, target)
        if num_bits < MIN_SHAPED_BITS:
            return plain, False
        step = self._least_step(num_bits, True, target)
        width, redundancy, labels = self._slots[True]
        # Labels are information bits, so their share of the coded bits is the lowest rate that shaping allows.
        possible = num_bits >= (labels - redundancy) * coded_bits(num_bits, step)
        shorter = coded_bits(num_bits, step) / width < coded_bits(num_bits, plain) / self._slots[False][0]
        return (step, True) if possible and shorter else (plain, False)

    def redundancy_step(self, block: CodedBlock, sent: int, held: float, target: BlerTarget) -> int:
        """The step of incremental redundancy, when rx has `held` information in each of `sent` bits a codeword."""
        return rate_search.retry_step(
            block.num_bits,
            (block.codeword.graph, block.codeword.size, block.num_codewords),
            sent,
            held,
            self.information(False),
            target.loss,
            target.margin_db,
            self._slots[False][0],
            nr_tables(),
        )

    def shortfall_db(self, shaped: bool, measured: float) -> float:
        """How much worse than the report the channel is, if a coded bit brought rx this much information."""

        def explains(step: int) -> bool:
            return self.information(shaped, step * SHORTFALL_STEP_DB) <= measured

        return self.margin_db + SHORTFALL_STEP_DB * bisect_left(range(SHORTFALL_STEPS), True, key=explains)

    def mean_slot(self, shaped: bool) -> tuple[float, float, float]:
        """The coded bits a slot, and the shares of them that are shaping's redundancy and amplitude labels."""
        return self._slots[shaped]

    def information_and_margin(self, shaped: bool, target: BlerTarget) -> tuple[float, float]:
        """A coded bit's information, and how much of it the report's error may take, as often as the target allows."""
        information = self.information(shaped, target.margin_db)
        distortion_db = min(
            DB_PER_NEPER * 10 ** (((self.state.mean_snr_db or 0) + DISTORTION_DB) / 10),
            MAX_DISTORTION_ERROR_DB,
        )
        error_db = math.hypot(
            self._error_db, distortion_db * (target.final and not self.state.on_plain_channel)
        )
        report_db = _deviations(target.loss) * error_db
        return information, information - self.information(shaped, target.margin_db + report_db)

    def _least_step(self, num_bits: int, shaped: bool, target: BlerTarget) -> int:
        information, report_margin = self.information_and_margin(shaped, target)
        other_bits, tables = max(target.bits_at_stake - num_bits, 0), nr_tables()
        return rate_search.first_step(
            num_bits, information, report_margin, target.loss, other_bits, self._slots[shaped], tables
        )


def best_rates(state: ChannelState, modulation: str | None, margin_db: float = 0) -> RateAdapter:
    """Of a few loadings, the one on which a long packet takes the fewest slots.

    The usual one is chosen by a model of the code on steady slots, which is roughest where two constellations tie.
    """

    def slots(rates: RateAdapter) -> float:
        step, shaped = rates.first_format(MAX_PACKET_BITS, BlerTarget(FINAL_LOSS))
        return coded_bits(MAX_PACKET_BITS, step) / rates.mean_slot(shaped)[0]

    biases_db = STEADY_BIASES_DB if state.scatter_db is None else SCATTERED_BIASES_DB
    return min(
        (RateAdapter(state, modulation, margin_db, bias_db=bias_db) for bias_db in biases_db), key=slots
    )


def _mean_slot(numbers: Array) -> tuple[float, float, float]:
    width, redundancy = total(WIDTH, numbers), total(SHAPING, numbers) / SHAPING_STEPS
    return width / len(numbers), 2 * redundancy / width, 2 * total(AMPLITUDE_BITS, numbers) / width


@lru_cache(maxsize=16)
def _deviations(loss: float) -> float:
    return NormalDist().inv_cdf(1 - loss)


def _header_bits(information: float) -> int:
    snr_db = bpsk_snr_db(max(information, LEAST_INFORMATION)) - HEADER_MARGIN_DB
    needed_db, log_lengths, _ = _header_curve()
    return math.ceil(math.exp(np.interp(snr_db, needed_db, log_lengths)))


@cache
def _header_curve() -> tuple[Array, Array, int]:
    """At each polar rate, the BPSK SNR that the header's first codeword needs and its log length; and the longest."""
    size = FIRST_BITS + HEADER_CHECK_BITS
    codes = [code for name, code in CODES.items() if name.startswith("polar")]
    needed_db = [bpsk_snr_db(code.required_information(size)) for code in codes]
    lengths = [code.coded_length(size) for code in codes]
    # Past the lowest rate the codeword repeats, and four times the length is worth 6 dB.
    return np.array([needed_db[0] - 6, *needed_db]), np.log([4 * lengths[0], *lengths]), 4 * lengths[0]
