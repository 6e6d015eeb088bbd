"""The whole coded link in process against the same chain in Sionna: LDPC, 64-QAM, OFDM, multipath, LMMSE.

Both sides send the same bits over the same taps and know the channel's statistics and frequency.
Each draws its own noise.
"""

import argparse
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np

from semlink.channel.fading import Fade, noise_variance
from semlink.channel.profiles import Profile
from semlink.core.arrays import Array, Bits
from semlink.core.randomness import complex_normal
from semlink.link.framing.slots import to_symbols
from semlink.link.ofdm import acquisition, modem
from semlink.phy.codes.ldpc import LdpcCode
from semlink.phy.estimation import Estimate, pilot_lmmse
from semlink.phy.paths import Statistics
from semlink.phy.qam import MODULATIONS
from semlink.phy.scrambling import deinterleave, descramble, interleave, interleaver
from semlink.schemes.base.link_config import LinkConfig
from semlink_lab.benchmarks.peer import (
    Rate,
    Run,
    parse_arguments,
    report_errors,
    report_speed,
    run_here,
    run_peer,
)

PATHS = 8


class Chain:
    """The stages that a packet's content passes through in the services, on bursts that each have one fade."""

    bursts, batch = 384, 16
    codewords = 7  # nearly fill a burst of 9 OFDM symbols
    snr_db = 16.0
    peer_batches: tuple[int, ...] = (2, 4, 8, 16)

    def __init__(self, **radio: Any) -> None:
        rng = np.random.default_rng(0)
        self.code = LdpcCode(1944, Fraction(1, 2))
        self.modulation = MODULATIONS["64qam"]
        self.link = LinkConfig(scheme="bits", profile="paper", estimator="lmmse", **radio)
        self.bits = rng.integers(0, 2, (self.bursts, self.codewords * self.code.capacity), np.uint8)
        profile = Profile.build(np.arange(PATHS), np.zeros(PATHS), np.zeros(PATHS))
        antennas = self.link.num_rx, self.link.num_tx
        self.fades = [Fade.draw(profile, antennas, 0.0, rng) for _ in range(self.bursts)]
        self.noise = noise_variance(self.snr_db)

    def modulate(self, slots: Array) -> Array:
        return modem.modulate(slots, np.tile(self.link.ofdm.data, (len(slots), 1)), 1, self.link)

    def estimate(self, pilots: Array, statistics: Statistics) -> Estimate:
        return pilot_lmmse(pilots, statistics, self.link.ofdm)

    def equalise(self, grid: Array, estimate: Estimate) -> modem.Equalised:
        return modem.equalise(grid, estimate, np.tile(self.link.ofdm.data, (len(grid), 1)), 1, self.link)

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
        sent = self.modulate(slots)
        done("OFDM modulation")
        samples = np.stack([fade.apply(burst, 0) for fade, burst in zip(self.fades[rows], sent, strict=True)])
        done("multipath")
        samples += complex_normal(np.random.Generator(np.random.SFC64(rows.start)), samples.shape, self.noise)
        done("noise")
        powers = np.zeros((count, self.link.ofdm.size), np.float32)
        powers[:, :PATHS] = 1 / PATHS / self.link.num_tx
        statistics = Statistics(np.full(count, self.noise / self.link.num_tx, np.float32), powers)
        grid = self.link.ofdm.to_grid(samples)
        pilots = acquisition.pilot_measurements(grid, self.link)[:, :, :, 1:]
        estimate = self.estimate(pilots, statistics)
        done("FFT, estimation")
        heard = self.equalise(grid, estimate)
        done("equalising")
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
        wrong = (decoded != self.bits).reshape(self.bursts, self.codewords, -1).any(axis=2)
        return Rate.of_shares(wrong.mean(axis=1))


def compare(chain: Chain, arguments: argparse.Namespace, target: float) -> tuple[bool, Run]:
    """Whether the chain has `target` times Sionna's speed at no worse an error rate; and Sionna's fastest run."""
    link = chain.link
    print(f"Threads for each side: {arguments.threads}. Rates count information bits; intervals are 95%.")
    print(
        f"LDPC (1944, 972), 64-QAM, {link.num_tx} × {link.num_rx} antennas, {PATHS} Rayleigh paths, "
        f"{chain.snr_db:g} dB, {chain.bursts} bursts",
        flush=True,
    )
    ours = run_here(chain.send, chain.bursts, chain.batch, arguments.threads)
    peer = run_peer(
        arguments,
        "link",
        bits=chain.bits,
        checks=chain.code.parity_check_matrix(),
        generator=chain.code.encode(np.eye(chain.code.capacity, dtype=np.uint8)),
        order=np.argsort(interleaver(chain.codewords * chain.code.length)),
        points=chain.modulation.points,
        pilots=link.ofdm.pilots,
        taps=np.stack([fade.taps(np.zeros(1))[:, :, 0] for fade in chain.fades]),
        noise=chain.noise,
        num_subcarriers=link.ofdm.size,
        cyclic_prefix=link.ofdm.prefix,
        batches=chain.peer_batches,
    )
    fast = report_speed(ours, peer["fastest"], target)
    here, there = chain.error_rate(ours.bits), chain.error_rate(peer["sum_product"].bits)
    label = "codeword error rate, against 20 iterations of sum-product"
    no_worse = report_errors(label, here, there, "no worse", here.value <= there.high)
    report_stages(chain)
    chain.code.max_iterations = 10
    here = chain.error_rate(chain.send(slice(0, chain.bursts)))
    label = "codeword error rate with semlink held to 10 layered iterations, the like of 20 flooding ones"
    agree = report_errors(label, here, there, "intervals overlap", here.agrees(there))
    return fast and no_worse and agree, peer["fastest"]


def report_stages(chain: Chain) -> None:
    spent: dict[str, float] = defaultdict(float)
    for start in range(0, chain.bursts, chain.batch):
        chain.send(slice(start, start + chain.batch), spent)
    print("  semlink's time on one thread")
    for stage, seconds in spent.items():
        print(
            f"    {seconds / sum(spent.values()):4.0%} {1e6 * seconds / chain.bursts:6.0f} µs a burst  {stage}"
        )


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 1 if a target is missed."""
    met, _ = compare(Chain(), parse_arguments(__doc__, argv), target=150)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
