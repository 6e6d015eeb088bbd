"""Measure the SNR that each channel code needs, and write the tables behind the link's choice of rate."""

import argparse
import json
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path

import numpy as np

from semlink.core.arrays import Array, Bits
from semlink.phy.codes import CODES, Code
from semlink.phy.codes.crc import crc
from semlink.phy.codes.nr_ldpc import NrLdpcCode
from semlink.phy.codes.thresholds import NR_ERROR_RATES, NR_TABLE, POLAR_TABLE, TABLE, bpsk_snr_db
from semlink.phy.constellations import constellation
from semlink.phy.polar_block import CRC32_BITS, PolarBlock
from semlink.phy.qam import BPSK

BATCH = 500
ERRORS = 60
"""Failed codewords behind each figure."""
NR_GRID = {
    1: ([300, 600, 1500, 3900, 8000], [0.3, 0.35, 0.5, 0.65, 0.75, 0.83, 0.88, 0.92]),
    2: ([25, 50, 100, 200, 400, 1000, 2000, 3700], [0.1, 0.15, 0.2, 0.3, 0.45, 0.6, 0.68, 0.8]),
}
"""The sizes and rates of each base graph. Most sizes need filler bits, as most packets do."""
POLAR_GRID = ([40, 64, 96, 160, 224, 288, 416, 544], [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9])
"""The sizes, with the CRC-32, and the rates of the short format's polar code."""


class CheckedPolarCode(Code):
    """A short message's polar codeword of `length` bits, as a code of the bits before its CRC-32."""

    def __init__(self, size: int, length: int) -> None:
        self.name, self.rate, self.capacity = "polar-crc32", size / length, size
        self._block = PolarBlock(size, np.full(length, constellation(BPSK), np.uint8))

    def coded_length(self, num_bits: int) -> int:
        return self._block.first_length

    def _encode(self, bits: Bits, count: int) -> Bits:
        return self._block.encode(np.hstack([bits, crc(bits, "crc32")]))

    def _decode(self, llr: Array, num_bits: int, count: int) -> Bits:
        return self._block.decode(self._block.soft_bits(llr))[:, :num_bits]


def find_threshold(
    code: Code, size: int, fer: float, start_db: float, step_db: float, frames: int, rng: np.random.Generator
) -> float:
    """The SNR at which a share `fer` of the frames fails; `start_db` must lie below it.

    Each frame keeps its noise while the SNR rises, and drops out once it decodes, so few are decoded twice.
    """
    bits = rng.integers(0, 2, (BATCH, size), np.uint8)
    symbols = 1 - 2 * code.encode(bits).astype(np.float32)
    failures: list[int] = []
    for _ in range(-(-frames // BATCH)):
        noise = rng.standard_normal(symbols.shape, np.float32)
        failing: Array = np.arange(BATCH)
        step = 0
        while len(failing):
            snr = 10 ** ((start_db + step * step_db) / 10)
            llr = 2 * snr * symbols[failing] + 2 * snr**0.5 * noise[failing]
            failing = failing[(code.decode(llr, size) != bits[failing]).any(axis=1)]
            failures += [step] * len(failing)
            step += 1
    rates = (np.append(np.bincount(failures, minlength=1), 0) + 0.1) / frames
    return start_db + step_db * float(np.interp(-np.log(fer), -np.log(rates), np.arange(len(rates))))


def measure(code: Code, rng: np.random.Generator) -> dict[str, object]:
    # Three sizes an octave, and both sides of the point where a polar codeword's CRC grows.
    grid = np.geomspace(1, code.capacity, round(3 * np.log2(code.capacity)) + 1).round().astype(int)
    sizes = sorted({*grid.tolist(), *(size for size in (19, 20) if size < code.capacity)})
    thresholds = []
    for size in sizes:
        hopeless_db = 10 * np.log10(size / code.coded_length(size)) - 1
        snr_db = find_threshold(code, size, 0.08, float(hopeless_db), 0.75, BATCH, rng)
        # Belief propagation on a tiny block can fail where it had succeeded at a lower SNR, which dropping
        # frames hides. So go again from the answer until it moves little.
        start_db, tolerance_db = -np.inf, 0.15 if size <= 64 else 1.0
        while snr_db - start_db > tolerance_db:
            start_db = snr_db
            snr_db = find_threshold(code, size, 1e-2, start_db, 0.2, 100 * ERRORS, rng)
        thresholds.append(snr_db)
    deeper = find_threshold(code, sizes[-1], 1e-3, thresholds[-1] - 0.2, 0.1, 1000 * ERRORS, rng)
    return {
        "sizes": sizes,
        "snr_db": [round(snr_db, 2) for snr_db in thresholds],
        "db_per_decade": round(deeper - thresholds[-1], 2),
    }


def write_thresholds(path: Path = TABLE, seed: int = 0) -> None:
    lines = [
        f"  {json.dumps(name)}: {json.dumps(measure(code, np.random.default_rng([seed, index])))}"
        for index, (name, code) in enumerate(CODES.items())
        if name != "none"
    ]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def measure_nr(graph: int, size: int, rate: float, rng: np.random.Generator) -> list[float]:
    """How far above BPSK's capacity a codeword meets each of `NR_ERROR_RATES`, in dB."""
    code = NrLdpcCode(Fraction(str(rate)), graph=graph)
    limit_db, step_db = bpsk_snr_db(size / code.coded_length(size)), 6 / size**0.5
    often = find_threshold(code, size, NR_ERROR_RATES[0], limit_db + 0.45, step_db, BATCH, rng)
    frames = 6000 if size > 1000 else 15_000
    rarely = find_threshold(code, size, NR_ERROR_RATES[1], often + step_db, step_db, frames, rng)
    return [round(often - limit_db, 2), round(rarely - limit_db, 2)]


def write_nr_thresholds(path: Path = NR_TABLE, seed: int = 0) -> None:
    rng, lines = np.random.default_rng(seed), []
    for graph, (sizes, rates) in NR_GRID.items():
        gaps = np.array([[measure_nr(graph, size, rate, rng) for rate in rates] for size in sizes])
        entry = {"sizes": sizes, "rates": rates, "gap_db": gaps.transpose(2, 0, 1).tolist()}
        lines.append(f'  "{graph}": {json.dumps(entry)}')
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def measure_polar(size: int, rate: float, rng: np.random.Generator) -> list[float]:
    """As `measure_nr`. With its CRC as information, a list decoder can work below capacity."""
    code = CheckedPolarCode(size, round(size / rate))
    limit_db, step_db, bits = bpsk_snr_db(code.rate), 5 / size**0.5, size - CRC32_BITS
    often = find_threshold(code, bits, NR_ERROR_RATES[0], limit_db - 1.5, step_db, 2 * BATCH, rng)
    rarely = find_threshold(code, bits, NR_ERROR_RATES[1], often + step_db, step_db, 12_000, rng)
    return [round(often - limit_db, 2), round(rarely - limit_db, 2)]


def write_polar_thresholds(path: Path = POLAR_TABLE, seed: int = 0) -> None:
    rng, (sizes, rates) = np.random.default_rng(seed), POLAR_GRID
    gaps = np.array([[measure_polar(size, rate, rng) for rate in rates] for size in sizes])
    entry = {"sizes": sizes, "rates": rates, "gap_db": gaps.transpose(2, 0, 1).tolist()}
    path.write_text(json.dumps(entry) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    writers: dict[str, Callable[[], None]] = {
        "fixed": write_thresholds,
        "nr": write_nr_thresholds,
        "polar": write_polar_thresholds,
    }
    parser.add_argument(
        "--only", choices=writers, help="the named codes, NR LDPC, or short messages' polar code"
    )
    only = parser.parse_args().only
    for name in [only] if only else writers:
        writers[name]()
