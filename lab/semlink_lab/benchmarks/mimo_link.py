"""The coded link of `coded_link` on 4 × 4 antennas, with four open-loop streams and LMMSE detection, against Sionna.

Both sides spend the same slots and energy on pilots, and estimate the whole matrix from each block of four symbols.
"""

import sys
from collections.abc import Sequence

from semlink.core.arrays import Array
from semlink.link.csi.state import read_reports
from semlink.link.framing.plan import Plan
from semlink.link.ofdm import streams
from semlink.link.ofdm.modem import Equalised
from semlink.phy.antennas import at_block_middles
from semlink.phy.estimation import Estimate
from semlink.phy.paths import Statistics
from semlink_lab.benchmarks.coded_link import Chain, compare
from semlink_lab.benchmarks.peer import parse_arguments, report_ratio, run_here

ANTENNAS = 4


class StreamChain(Chain):
    bursts, batch = 256, 8
    codewords = 25  # nearly fill two blocks of 4 OFDM symbols
    snr_db = 20.0
    peer_batches = (1, 2, 4)

    def __init__(self, equaliser: str | None) -> None:
        antennas = dict.fromkeys(("num_tx", "num_rx", "num_streams"), ANTENNAS)
        super().__init__(csi="none", equaliser=equaliser, **antennas)
        (self.state,) = read_reports([b""], self.link)
        self.plan = Plan(self.modulation.name, depth=self.link.block_symbols, num_streams=ANTENNAS)

    def modulate(self, slots: Array) -> Array:
        return streams.modulate(slots, [self.state] * len(slots), self.plan, self.link)

    def estimate(self, pilots: Array, statistics: Statistics) -> Estimate:
        known = self.link.ofdm.pilot_symbol[self.link.ofdm.pilots]
        return super().estimate(at_block_middles(pilots, known, ANTENNAS), statistics)

    def equalise(self, grid: Array, estimate: Estimate) -> Equalised:
        return streams.equalise(grid, estimate, [self.state] * len(grid), [self.plan] * len(grid), self.link)


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 1 if a target is missed."""
    arguments = parse_arguments(__doc__, argv)
    met, peer = compare(StreamChain("mmse"), arguments, target=60)
    chain = StreamChain(None)
    cancelling = run_here(chain.send, chain.bursts, chain.batch, arguments.threads)
    report_ratio(cancelling, peer, "with no equaliser named, so with cancellation")
    print(f"    codeword error rate {chain.error_rate(cancelling.bits)}")
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
