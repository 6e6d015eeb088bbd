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
NR_ERROR_RATES = (0.2, 0.003)
_NORMAL = NormalDist()
_NR_DEVIATIONS = tuple(map(_NORMAL.inv_cdf, NR_ERROR_RATES))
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
    log_size, deviations = math.log(size), _NORMAL.inv_cdf(error_rate)
    return _nr_information(*_nr_table(graph), log_size, float(rate), deviations, float(margin_db))


@cache
def _nr_table(graph: int) -> tuple[Array, Array, Array, Array]:
    """The logarithms of the sizes, the rates, the gaps in dB [error rates, sizes, rates], and BPSK's curve."""
    entry = json.loads(NR_TABLE.read_text())[str(graph)]
    return np.log(entry["sizes"]), np.array(entry["rates"]), np.array(entry["gap_db"]), _bpsk_curve()


@njit(cache=True)
def _nr_information(
    log_sizes: Array,
    rates: Array,
    gaps_db: Array,
    bpsk_curve: Array,
    log_size: float,
    rate: float,
    deviations: float,
    margin_db: float,
) -> float:
    """Compiled, since one choice of rate looks up dozens of single numbers."""
    often = _bilinear(gaps_db[0], _between(log_sizes, log_size), _between(rates, rate))
    rarely = _bilinear(gaps_db[1], _between(log_sizes, log_size), _between(rates, rate))
    first, second = _NR_DEVIATIONS
    gap_db = often + (rarely - often) * (deviations - first) / (second - first)
    measured_rate = max(rate, rates[0])
    limit_db = _bpsk_snr_db(bpsk_curve, math.log(measured_rate)) + 10 * math.log10(rate / measured_rate)
    return math.exp(_linear(bpsk_curve[1], _between(bpsk_curve[0], limit_db + gap_db + margin_db)))


@njit(cache=True)
def _bpsk_snr_db(bpsk_curve: Array, log_information: float) -> float:
    return _linear(bpsk_curve[0], _between(bpsk_curve[1], log_information))


@njit
def _between(knots: Array, value: float) -> tuple[int, float]:
    """The knot below the value, and the share of the way to the next. Values outside are taken to the ends."""
    below, above = 0, len(knots) - 1
    while above - below > 1:
        middle = (below + above) // 2
        below, above = (below, middle) if value < knots[middle] else (middle, above)
    return below, min(max((value - knots[below]) / (knots[above] - knots[below]), 0.0), 1.0)


@njit
def _linear(values: Array, place: tuple[int, float]) -> float:
    index, share = place
    return values[index] + share * (values[index + 1] - values[index])


@njit
def _bilinear(values: Array, down: tuple[int, float], across: tuple[int, float]) -> float:
    row, share = down
    upper, lower = _linear(values[row], across), _linear(values[row + 1], across)
    return upper + share * (lower - upper)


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
