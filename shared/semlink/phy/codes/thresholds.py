"""How good a channel each code needs, from error rates measured with BPSK over AWGN.

`python -m semlink_lab.training.code_thresholds` rebuilds the tables. Their SNR is 1/σ² of one real sample.
"""

import json
import math
from bisect import bisect
from functools import cache, lru_cache
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np

from semlink.core.arrays import Array

TABLE = Path(__file__).with_name("thresholds.json")
NR_TABLE = Path(__file__).with_name("nr_thresholds.json")
NR_ERROR_RATES = (0.2, 0.003)
_NORMAL = NormalDist()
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


@cache
def _bpsk_curve() -> tuple[list[float], list[float]]:
    snr_db = np.arange(-60, 14, 0.1).tolist()
    return snr_db, [math.log(bpsk_information(value)) for value in snr_db]


def bpsk_snr_db(information: float) -> float:
    """The inverse of `bpsk_information`."""
    snr_db, log_information = _bpsk_curve()
    return _blend(snr_db, *_between(log_information, math.log(information)))


def nr_required_information(
    graph: int, size: int, rate: float, error_rate: float, margin_db: float = 0
) -> float:
    """The mean mutual information of a coded bit at which a share `error_rate` of NR LDPC codewords fails.

    The table gives the distance from BPSK's capacity at two error rates. The SNR at which a codeword starts to
    decode is nearly normal, which gives the others. Below the table's rates bits repeat, at the same Eb/N0.
    """
    entry = _nr_table()[graph]
    row, down = _between(entry["log_sizes"], math.log(size))
    across = _between(entry["rates"], rate)
    often, rarely = (
        _blend([_blend(gaps[row], *across), _blend(gaps[row + 1], *across)], 0, down)
        for gaps in entry["gap_db"]
    )
    first, second, wanted = map(_NORMAL.inv_cdf, (*NR_ERROR_RATES, error_rate))
    gap_db = often + (rarely - often) * (wanted - first) / (second - first)
    snr_db, log_information = _bpsk_curve()
    measured_rate = max(rate, entry["rates"][0])
    limit_db = bpsk_snr_db(measured_rate) + 10 * math.log10(rate / measured_rate)
    return math.exp(_blend(log_information, *_between(snr_db, limit_db + gap_db + margin_db)))


@cache
def _nr_table() -> dict[int, dict[str, Any]]:
    entries = json.loads(NR_TABLE.read_text()).items()
    return {int(graph): entry | {"log_sizes": np.log(entry["sizes"]).tolist()} for graph, entry in entries}


def _between(knots: list[float], value: float) -> tuple[int, float]:
    """The knot below the value, and the share of the way to the next. Values outside are taken to the ends.

    A choice of rate looks up hundreds of single numbers, for which numpy would be several times slower.
    """
    index = bisect(knots, value, 1, len(knots) - 1) - 1
    return index, min(max((value - knots[index]) / (knots[index + 1] - knots[index]), 0), 1)


def _blend(values: list[float], index: int, share: float) -> float:
    return values[index] + share * (values[index + 1] - values[index])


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
