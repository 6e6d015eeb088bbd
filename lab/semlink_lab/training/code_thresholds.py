"""Measure the SNR that each channel code needs, and write the table behind `Code.required_information`."""

import json
from pathlib import Path

import numpy as np

from semlink.arrays import Array
from semlink.phy.codes import CODES, Code
from semlink.phy.codes.thresholds import TABLE

BATCH = 500
ERRORS = 60
"""Failed codewords behind each figure."""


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


if __name__ == "__main__":
    write_thresholds()
