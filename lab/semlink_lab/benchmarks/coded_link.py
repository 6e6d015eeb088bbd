"""The whole coded link in process against the same chain in Sionna: LDPC, 64-QAM, OFDM, multipath, LMMSE.

Both sides send the same bits over the same taps and know the channel's statistics and frequency.
Each draws its own noise.
"""

import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise

import numpy as np

from semlink.channel.fading import Fade, noise_variance
from semlink.channel.profiles import Profile
from semlink.core.arrays import Bits
from semlink.core.randomness import complex_normal
from semlink.link.framing.slots import to_symbols
from semlink.link.ofdm import acquisition, modem
from semlink.phy.codes.ldpc import LdpcCode
from semlink.phy.estimation import pilot_lmmse
from semlink.phy.paths import Statistics
from semlink.phy.qam import MODULATIONS
from semlink.phy.scrambling import deinterleave, descramble, interleave, interleaver
from semlink.schemes.base.link_config import LinkConfig
from semlink_lab.benchmarks.peer import Rate, parse_arguments, report_errors, report_speed, run_here, run_peer

BURSTS = 384
BATCH = 16
CODEWORDS = 7  # nearly fill a burst of 9 OFDM symbols
PATHS = 8
SNR_DB = 16.0


class Chain:
    """The stages that a packet's content passes through in the services, on bursts that each have one fade."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.code = LdpcCode(1944, Fraction(1, 2))
        self.modulation = MODULATIONS["64qam"]
        self.link = LinkConfig(scheme="bits", profile="paper", estimator="lmmse")
        self.bits = rng.integers(0, 2, (BURSTS, CODEWORDS * self.code.capacity), np.uint8)
        profile = Profile.build(np.arange(PATHS), np.zeros(PATHS), np.zeros(PATHS))
        self.fades = [Fade.draw(profile, (1, 1), 0.0, rng) for _ in range(BURSTS)]
        self.noise = noise_variance(SNR_DB)

    def send(self, rows: slice, spent: dict[str, float] | None = None) -> Bits:
        """Send these bursts and return the decoded bits. Adds each stage's seconds to `spent`."""
        marks = [("", time.perf_counter())]

        def done(stage: str) -> None:
            marks.append((stage, time.perf_counter()))

        coded = self.code.encode(self.bits[rows])
        count, length = coded.shape
        done("LDPC encoding")
        slots = np.stack([to_symbols(interleave(word), self.modulation) for word in coded])
        done("interleaving, scrambling, mapping")
        subcarriers = np.tile(self.link.ofdm.data, (count, 1))
        sent = modem.modulate(slots, subcarriers, 1, self.link)
        done("OFDM modulation")
        samples = np.stack([fade.apply(burst, 0) for fade, burst in zip(self.fades[rows], sent, strict=True)])
        done("multipath")
        samples += complex_normal(np.random.Generator(np.random.SFC64(rows.start)), samples.shape, self.noise)
        done("noise")
        powers = np.zeros((count, self.link.ofdm.size), np.float32)
        powers[:, :PATHS] = 1 / PATHS
        statistics = Statistics(np.full(count, self.noise, np.float32), powers)
        grid = self.link.ofdm.to_grid(samples)
        pilots = acquisition.pilot_measurements(grid, self.link)[:, :, :, 1:]
        heard = modem.equalise(
            grid, pilot_lmmse(pilots, statistics, self.link.ofdm), subcarriers, 1, self.link
        )
        done("FFT, estimation, equalising")
        soft = map(self.modulation.demap, heard.symbols, heard.snr)
        llr = np.stack([deinterleave(descramble(values), length) for values in soft])
        done("demapping, descrambling, deinterleaving")
        bits = self.code.decode(llr, self.bits.shape[1])
        done("LDPC decoding")
        if spent is not None:
            for (_, start), (stage, stop) in pairwise(marks):
                spent[stage] += stop - start
        return bits

    def error_rate(self, decoded: Bits) -> Rate:
        """Of codewords. Those of one burst share a fade, so the interval comes from the spread over bursts."""
        shares = (decoded != self.bits).reshape(BURSTS, CODEWORDS, -1).any(axis=2).mean(axis=1)
        margin = 1.96 * shares.std(ddof=1) / BURSTS**0.5
        return Rate(shares.mean(), shares.mean() - margin, shares.mean() + margin)


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 1 if a target is missed."""
    arguments = parse_arguments(__doc__, argv)
    print(f"Threads for each side: {arguments.threads}. Rates count information bits; intervals are 95%.")
    print(f"LDPC (1944, 972), 64-QAM, {PATHS} Rayleigh paths, {SNR_DB:g} dB, {BURSTS} bursts", flush=True)
    chain = Chain(np.random.default_rng(0))
    ours = run_here(chain.send, BURSTS, BATCH, arguments.threads)
    spent: dict[str, float] = defaultdict(float)
    for start in range(0, BURSTS, BATCH):
        chain.send(slice(start, start + BATCH), spent)

    peer = run_peer(
        arguments,
        "link",
        bits=chain.bits,
        checks=chain.code.parity_check_matrix(),
        generator=chain.code.encode(np.eye(chain.code.capacity, dtype=np.uint8)),
        order=np.argsort(interleaver(CODEWORDS * chain.code.length)),
        points=chain.modulation.points,
        pilots=chain.link.ofdm.pilots,
        taps=np.stack([fade.taps(np.zeros(1)).ravel() for fade in chain.fades]),
        noise=chain.noise,
        num_subcarriers=chain.link.ofdm.size,
        cyclic_prefix=chain.link.ofdm.prefix,
    )
    fast = report_speed(ours, peer["fastest"], 150)
    here, there = chain.error_rate(ours.bits), chain.error_rate(peer["sum_product"].bits)
    label = "codeword error rate, against 20 iterations of sum-product"
    no_worse = report_errors(label, here, there, "no worse", here.value <= there.high)
    chain.code.max_iterations = 10
    here = chain.error_rate(chain.send(slice(0, BURSTS)))
    label = "the same with semlink held to 10 layered iterations, the like of 20 flooding ones"
    agree = report_errors(label, here, there, "intervals overlap", here.agrees(there))
    print("  semlink's time on one thread")
    for stage, seconds in spent.items():
        print(f"    {seconds / sum(spent.values()):4.0%} {1e6 * seconds / BURSTS:6.0f} µs a burst  {stage}")
    return int(not (fast and no_worse and agree))


if __name__ == "__main__":
    sys.exit(main())
