"""The medium of the binary symmetric channel. A slot is one bit, and schemes see it as a BPSK symbol."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import entr, ndtri

from semlink.core.blobs import BitString, read_array
from semlink.errors import InvalidInputError
from semlink.link.bursts import read_bits
from semlink.link.csi.sounding import DB_PER_NEPER
from semlink.link.csi.state import ChannelState
from semlink.link.frames import Arrival, Burst
from semlink.link.framing.slots import Observation, decide
from semlink.link.ledger import Ledger, Outgoing, Overhead
from semlink.phy.qam import BPSK, Modulation
from semlink.phy.scrambling import pseudo_random_bits
from semlink.radio.config import RadioConfig

SOUNDING_BITS = 2048
REPORT_BITS = 12
"""The number of sounding bits that flipped."""
MAX_ERROR_DB = 3.0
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
    def __init__(self, link: RadioConfig) -> None:
        self.link = link

    def sounding(self) -> tuple[Burst, Overhead]:
        burst = Burst(bits=BitString.of(pseudo_random_bits(SOUNDING_BITS)))
        return burst, Overhead(pilot_uses=SOUNDING_BITS)

    def measure(self, soundings: list[Burst]) -> list[Arrival]:
        arrivals = []
        for bits in map(read_bits, soundings):
            if len(bits) != SOUNDING_BITS:
                raise InvalidInputError(f"a sounding of the bsc has {SOUNDING_BITS} bits")
            report = int(np.count_nonzero(bits != pseudo_random_bits(len(bits)))).to_bytes(2, "little")
            arrivals.append(Arrival(report=report, context=report))
        return arrivals

    def read_report(self, report: bytes | None) -> BinaryState:
        flips = int(read_array(report, "<u2", "the CSI report", 1)[0])
        crossover = min((flips + 0.5) / (SOUNDING_BITS + 1), 0.499)
        snr_db = 10 * np.log10(ndtri(crossover) ** 2 / 2)
        error_db = min(
            2 * DB_PER_NEPER / np.sqrt(flips + 1), MAX_ERROR_DB
        )  # `information` scales it by amplitude
        return BinaryState(
            np.zeros(1, int),
            np.full(1, snr_db),
            error_db=error_db,
            report_bits=REPORT_BITS,
            crossover=crossover,
        )

    def modulate(self, outgoing: list[tuple[Ledger, Outgoing]]) -> list[Burst]:
        return [
            Burst(bits=BitString.of(decide(-sent.symbols.real)), plan=sent.plan, context=ledger.context)
            for ledger, sent in outgoing
        ]

    def overhead(self, burst: Burst) -> Overhead:
        return Overhead()

    def observe(self, bursts: list[Burst]) -> Iterator[tuple[int, Observation, None]]:
        """Bits as BPSK symbols, at the SNR that makes their LLRs ±log((1 − p) / p)."""
        for position, burst in enumerate(bursts):
            state = self.read_report(burst.context)
            symbols = 2 * read_bits(burst).astype(np.complex64) - 1
            snr = np.full(len(symbols), np.log(1 / state.crossover - 1) / 4, np.float32)
            yield position, Observation(symbols, snr, state), None
