"""How good a channel each code needs, from error rates measured with BPSK over AWGN.

`python -m semlink_lab.training.code_thresholds` rebuilds the table. Its SNR is 1/σ² of one real sample.
"""

import json
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from semlink.arrays import Array

TABLE = Path(__file__).with_name("thresholds.json")
MARGIN_DB = 0.2
"""Covers the table's sampling error, and the steps that rate matching makes between its sizes."""


@cache
def _table() -> dict[str, Any]:
    return json.loads(TABLE.read_text())


@cache
def _normal_quadrature() -> tuple[Array, Array]:
    points, weights = np.polynomial.hermite_e.hermegauss(96)
    return points, weights / weights.sum()


def bpsk_information(snr_db: float) -> float:
    """The capacity of BPSK over AWGN in bits: 1 − E[log2(1 + exp(−LLR))], with LLR ~ N(2·SNR, 4·SNR)."""
    snr = 10 ** (snr_db / 10)
    points, weights = _normal_quadrature()
    return float(1 - weights @ np.logaddexp(0, -2 * snr - 2 * snr**0.5 * points) / np.log(2))


def required_snr_db(name: str, size: int, count: int) -> float:
    """The SNR at which at most 1% of blocks fail, each being `count` codewords of `size` information bits.

    The table gives the SNR for one codeword by size, and what a tenth of the error rate costs. Error curves
    steepen, so going on at that slope errs on the safe side.
    """
    entry = _table()[name]
    single = np.interp(np.log(size), np.log(entry["sizes"]), entry["snr_db"])
    return float(single + entry["db_per_decade"] * np.log10(count) + MARGIN_DB)


@lru_cache(maxsize=1 << 14)
def required_information(name: str, size: int, count: int) -> float:
    return bpsk_information(required_snr_db(name, size, count))
