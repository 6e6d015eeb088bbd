"""The medium of the binary symmetric channel. A slot is one bit, and schemes see it as a BPSK symbol."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import entr, ndtri

from semlink.core.arrays import Array
from semlink.core.blobs import read_array
from semlink.errors import InvalidInputError
from semlink.link.bursts import Bursts, RxState, Soundings
from semlink.link.csi.sounding import DB_PER_NEPER
from semlink.link.csi.state import ChannelState
from semlink.link.framing.plan import Plan
from semlink.link.framing.slots import Observation, decide
from semlink.link.ledger import Overhead
from semlink.phy.qam import BPSK, Modulation
from semlink.phy.scrambling import pseudo_random_bits

SOUNDING_BITS = 2048
REPORT_BITS = 12
"""The number of sounding bits that flipped."""
MAX_ERROR_DB = 3.0
MAX_CROSSOVER = 0.499
"""Short of 0.5, at which the SNR would be minus infinity."""
CROSSOVER_FLOOR = 0.002
"""Added to the crossover when a code is chosen: a sounding this short cannot tell less from none."""


@dataclass(frozen=True, kw_only=True)
class BinaryState(ChannelState):
    """One flat subcarrier, whose `snr_db` gives BPSK the reported error rate."""

    crossover: float

    @property
    def modulations(self) -> list[Modulation]:
        return [BPSK]

    def information(self, modulation: Modulation, margin_db: float) -> float:
        crossover = min(self.crossover * 10 ** (margin_db / 20) + CROSSOVER_FLOOR, 0.5)
        return 1 - float(entr(crossover) + entr(1 - crossover)) / np.log(2)


class BinaryMedium:
    def sounding(self, num_sounded: int | None = None) -> tuple[Array, Overhead]:
        return pseudo_random_bits(SOUNDING_BITS)[None], Overhead(pilot_uses=SOUNDING_BITS)

    def measure(self, soundings: Soundings) -> RxState:
        if soundings.samples.shape[2] != SOUNDING_BITS:
            raise InvalidInputError(f"a sounding of the bsc has {SOUNDING_BITS} bits")
        flips = np.count_nonzero(soundings.samples[:, 0] != pseudo_random_bits(SOUNDING_BITS), axis=1)
        return RxState([count.to_bytes(2, "little") for count in flips.tolist()])

    def read_reports(self, reports: Sequence[bytes], num_streams: int | None = None) -> list[ChannelState]:
        return list(map(_reported, reports))

    def burst_size(self, num_slots: int, plan: Plan) -> tuple[int, Overhead]:
        return num_slots, Overhead()

    def modulate(self, slots: Array, states: list[ChannelState], plan: Plan) -> Array:
        return decide(-slots.real)[:, None]

    def observe(self, bursts: Bursts) -> tuple[list[Observation], None]:
        """Bits as BPSK symbols, at the SNR that makes their LLRs ±log((1 − p) / p)."""
        symbols = 2 * bursts.samples[:, 0].astype(np.complex64) - 1
        return [
            Observation(row, np.full(len(row), np.log(1 / state.crossover - 1) / 4, np.float32), state)
            for row, state in zip(symbols, map(_reported, bursts.rx_state.reports), strict=True)
        ], None


def _reported(report: bytes) -> BinaryState:
    flips = int(read_array(report, "<u2", "the CSI report", 1)[0])
    crossover = min((flips + 0.5) / (SOUNDING_BITS + 1), MAX_CROSSOVER)
    snr_db = 10 * np.log10(ndtri(crossover) ** 2 / 2)
    # The count's relative error is 1/√flips. It is doubled, since `information` takes a margin as an amplitude's.
    error_db = min(2 * DB_PER_NEPER / np.sqrt(flips + 1), MAX_ERROR_DB)
    return BinaryState(
        np.zeros(1, int), np.full(1, snr_db), error_db=error_db, report_bits=REPORT_BITS, crossover=crossover
    )
