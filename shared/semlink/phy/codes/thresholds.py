"""How good a channel each code needs, from error rates measured with BPSK over AWGN.

`python -m semlink_lab.training.code_thresholds` rebuilds the tables. Their SNR is 1/σ² of one real sample.
"""

import json
import math
from functools import cache, lru_cache
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np
from numba import njit

from semlink.core.arrays import Array

TABLE = Path(__file__).with_name("thresholds.json")
NR_TABLE = Path(__file__).with_name("nr_thresholds.json")
POLAR_TABLE = Path(__file__).with_name("polar_thresholds.json")
NR_ERROR_RATES = (0.2, 0.003)
_NORMAL = NormalDist()
MARGIN_DB = 0.2
"""Covers the table's sampling error, and the steps that rate matching makes between its sizes."""

NrTables = tuple[Array, Array, Array, Array]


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
def _bpsk_curve() -> Array:
    """[2, points]: the SNR in dB, and the logarithm of the information."""
    snr_db = np.arange(-60, 14, 0.1).tolist()
    return np.array([snr_db, [math.log(bpsk_information(value)) for value in snr_db]])


def bpsk_snr_db(information: float) -> float:
    """The inverse of `bpsk_information`."""
    return _bpsk_snr_db(_bpsk_curve(), math.log(information))


def nr_required_information(
    graph: int, size: int, rate: float, error_rate: float, margin_db: float = 0
) -> float:
    """The mean mutual information of a coded bit at which a share `error_rate` of NR LDPC codewords fails.

    The table gives the distance from BPSK's capacity at two error rates. The SNR at which a codeword starts to
    decode is nearly normal, which gives the others. Below the table's rates bits repeat, at the same Eb/N0.
    """
    tables = nr_tables()
    median_db, slope_db = nr_threshold_db(graph, size, float(rate), tables)
    return bpsk_capacity(median_db + slope_db * _NORMAL.inv_cdf(error_rate) + margin_db, tables)


@cache
def nr_tables() -> NrTables:
    """NR LDPC's table, with both graphs padded to one shape, and BPSK's capacity.

    They are log sizes [graph, sizes], rates [graph, rates], the gap to capacity in dB as a line in the normal
    quantile of the BLER [graph, intercept/slope, sizes, rates], and [SNR in dB/log capacity, points].
    """
    return _gap_tables([entry for _, entry in sorted(json.loads(NR_TABLE.read_text()).items())])


@cache
def polar_tables() -> NrTables:
    """The table of the polar code with a CRC-32, in the form of `nr_tables`, as its graph 1."""
    return _gap_tables([json.loads(POLAR_TABLE.read_text())])


def _gap_tables(entries: list[dict[str, Any]]) -> NrTables:
    rows, columns = (max(len(entry[key]) for entry in entries) for key in ("sizes", "rates"))
    log_sizes, rates = np.full((len(entries), rows), np.inf), np.full((len(entries), columns), np.inf)
    gaps_db = np.zeros((len(entries), 2, rows, columns))
    first, second = map(_NORMAL.inv_cdf, NR_ERROR_RATES)
    for graph, entry in enumerate(entries):
        often, rarely = np.array(entry["gap_db"])
        (height, width), slope = often.shape, (rarely - often) / (second - first)
        log_sizes[graph, :height], rates[graph, :width] = np.log(entry["sizes"]), entry["rates"]
        gaps_db[graph, :, :height, :width] = often - slope * first, slope
    return log_sizes, rates, gaps_db, _bpsk_curve()


@njit(cache=True)
def nr_threshold_db(graph: int, size: int, rate: float, tables: NrTables) -> tuple[float, float]:
    """The BPSK SNR at which half of such codewords fail, and its slope in the normal quantile of the BLER."""
    log_sizes, rates, gaps_db, bpsk = (
        tables[0][graph - 1],
        tables[1][graph - 1],
        tables[2][graph - 1],
        tables[3],
    )
    row, down = _between(log_sizes, math.log(size))
    column, across = _between(rates, rate)
    gap_db = slope_db = 0.0
    for at, weight in ((row, 1 - down), (row + 1, down)):
        gap_db += weight * _blend(gaps_db[0, at], column, across)
        slope_db += weight * _blend(gaps_db[1, at], column, across)
    measured_rate = max(rate, rates[0])  # below it bits repeat, at the same Eb/N0
    limit_db = _bpsk_snr_db(bpsk, math.log(measured_rate))
    return limit_db + 10 * math.log10(rate / measured_rate) + gap_db, slope_db


@njit(cache=True)
def bpsk_capacity(snr_db: float, tables: NrTables) -> float:
    """`bpsk_information`, from its table."""
    return math.exp(_blend(tables[3][1], *_between(tables[3][0], snr_db)))


@njit(cache=True)
def _between(knots: Array, value: float) -> tuple[int, float]:
    """The knot below the value, and the share of the way to the next. Values outside are taken to the ends."""
    low, high = 0, len(knots) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if value < knots[middle] else (middle, high)
    return low, min(max((value - knots[low]) / (knots[high] - knots[low]), 0.0), 1.0)


@njit(cache=True)
def _blend(values: Array, index: int, share: float) -> float:
    return values[index] + share * (values[index + 1] - values[index])


@njit(cache=True)
def _bpsk_snr_db(bpsk_curve: Array, log_information: float) -> float:
    return _blend(bpsk_curve[0], *_between(bpsk_curve[1], log_information))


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
