"""The search for a packet's rate step, compiled: it weighs a dozen code rates against NR LDPC's thresholds.

Two things can take a packet below its code's threshold: its own noise, and the error of the CSI report. They are
independent and nearly normal, so their margins add in quadrature.

The kernels repeat `coded_bits`, `segmentation` and `nr_required_information`, and are tested against them.
"""

import json
import math
from functools import cache

import numpy as np
from numba import njit

from semlink.core.arrays import Array
from semlink.link.framing.burst_header import NUM_STEPS
from semlink.phy.codes.thresholds import NR_ERROR_RATES, NR_TABLE, bpsk_information

MAX_RATES = (0.92, 0.8)
"""For base graphs 1 and 2, the highest rate whose threshold was measured."""
INFORMATION_COLUMNS, MAX_LIFTING = (22, 10), 384
"""Of base graphs 1 and 2, in TS 38.212."""
MAX_SLOTS_A_BIT, SPARE_SLOTS = 16, 8192
"""No transmission of a packet is longer, however bad the channel: that bounds a burst, and tx's work."""
UNPUNCTURED_DB = 0.3
"""What the code loses if amplitude labels, which are always sent, fill the two columns that it would puncture."""
SHORTEST_TYPICAL = 4096
"""The rest of a transmission is taken to be in codewords like this packet's, but of at least so many bits."""

Thresholds = tuple[Array, Array, Array, Array]


@cache
def thresholds() -> Thresholds:
    """NR LDPC's table, with both graphs padded to one shape, and BPSK's capacity.

    They are log sizes [graph, sizes], rates [graph, rates], the gap to capacity in dB as a line in the normal
    quantile of the BLER [graph, intercept/slope, sizes, rates], and [SNR in dB/log capacity, points].
    """
    entries = [entry for _, entry in sorted(json.loads(NR_TABLE.read_text()).items())]
    rows, columns = (max(len(entry[key]) for entry in entries) for key in ("sizes", "rates"))
    log_sizes, rates = np.full((2, rows), np.inf), np.full((2, columns), np.inf)
    gaps_db = np.zeros((2, 2, rows, columns))
    first, second = map(_normal_quantile, NR_ERROR_RATES)
    for graph, entry in enumerate(entries):
        often, rarely = np.array(entry["gap_db"])
        (height, width), slope = often.shape, (rarely - often) / (second - first)
        log_sizes[graph, :height], rates[graph, :width] = np.log(entry["sizes"]), entry["rates"]
        gaps_db[graph, :, :height, :width] = often - slope * first, slope
    snr_db = np.arange(-60, 14, 0.1)
    return log_sizes, rates, gaps_db, np.array([snr_db, np.log([bpsk_information(x) for x in snr_db])])


@njit(cache=True, nogil=True)
def first_step(
    num_bits: int,
    information: float,
    report_margin: float,
    loss: float,
    other_bits: int,
    slot: tuple[float, float, float],
    tables: Thresholds,
) -> int:
    """The least step at which this packet and `other_bits` more are lost with a chance of `loss` at most.

    `information` is a coded bit's, and the report's error may take `report_margin` off it. `slot` is the coded bits
    of a mean slot, and the shares of them that are shaping's redundancy and amplitude labels.
    """
    width, redundancy, labels = slot
    low, high, known_count, median_z, tail_z = 0, _last_step(num_bits, width), 0, 0.0, 0.0
    while low < high:
        step = (low + high) // 2
        length = _coded_bits(num_bits, step)
        bits = num_bits + math.ceil(redundancy * length)
        graph, count = _segmentation(bits, length)
        enough = bits <= MAX_RATES[graph - 1] * length
        if enough:
            if count != known_count:
                codewords = count + other_bits / max(num_bits / count, SHORTEST_TYPICAL)
                median_z = _normal_quantile(1 - 0.5 ** (1 / codewords))
                known_count, tail_z = count, _normal_quantile(loss / codewords)
            unpunctured = 1 - (1 - labels * length / bits) * INFORMATION_COLUMNS[graph - 1] / 2
            snr_db, slope_db = _threshold_db(graph, -(-bits // count), bits / length, tables)
            snr_db += UNPUNCTURED_DB * min(max(unpunctured, 0.0), 1.0)
            median = _capacity(snr_db + slope_db * median_z, tables)
            tail = _capacity(snr_db + slope_db * tail_z, tables)
            enough = information >= median + math.hypot(tail - median, report_margin)
        low, high = (low, step) if enough else (step + 1, high)
    return low


@njit(cache=True, nogil=True)
def retry_step(
    num_bits: int,
    codewords: tuple[int, int, int],
    sent: int,
    held: float,
    information: float,
    loss: float,
    margin_db: float,
    width: float,
    tables: Thresholds,
) -> int:
    """The least step of incremental redundancy, for `codewords` of this base graph, size and count.

    rx has `held` information in each of `sent` bits of each codeword, and a new bit brings `information`.
    """
    graph, size, count = codewords
    # It failed, so it holds less than the code's median threshold, whatever rx measured.
    held = min(held, _capacity(_threshold_db(graph, size, size / sent, tables)[0], tables))
    low, high, z = 0, _last_step(num_bits, width), _normal_quantile(loss / count)
    while low < high:
        step = (low + high) // 2
        more = _coded_bits(num_bits, step) // count
        snr_db, slope_db = _threshold_db(graph, size, size / (sent + more), tables)
        needed = _capacity(snr_db + slope_db * z + margin_db, tables)
        enough = held * sent + information * more >= needed * (sent + more)
        low, high = (low, step) if enough else (step + 1, high)
    return low


@njit(cache=True, nogil=True)
def _last_step(num_bits: int, width: float) -> int:
    low, high = 0, NUM_STEPS
    while low < high:
        step = (low + high) // 2
        too_long = _coded_bits(num_bits, step) >= (MAX_SLOTS_A_BIT * num_bits + SPARE_SLOTS) * width
        low, high = (low, step) if too_long else (step + 1, high)
    return low - 1


@njit(cache=True, nogil=True)
def _coded_bits(num_bits: int, step: int) -> int:
    return -(-(num_bits * (256 + step % 256) << step // 256) >> 14)


@njit(cache=True, nogil=True)
def _segmentation(bits: int, length: int) -> tuple[int, int]:
    graph = 2 if bits <= 0.3 * length or bits <= 292 or (bits <= 3824 and bits / length <= 0.67) else 1
    return graph, -(-bits // (INFORMATION_COLUMNS[graph - 1] * MAX_LIFTING - 1))


@njit(cache=True, nogil=True)
def _threshold_db(graph: int, size: int, rate: float, tables: Thresholds) -> tuple[float, float]:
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
    limit_db = _blend(bpsk[0], *_between(bpsk[1], math.log(measured_rate)))
    return limit_db + 10 * math.log10(rate / measured_rate) + gap_db, slope_db


@njit(cache=True, nogil=True)
def _capacity(snr_db: float, tables: Thresholds) -> float:
    return math.exp(_blend(tables[3][1], *_between(tables[3][0], snr_db)))


@njit(cache=True, nogil=True)
def _between(knots: Array, value: float) -> tuple[int, float]:
    """The knot below the value, and the share of the way to the next. Values outside are taken to the ends."""
    low, high = 0, len(knots) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if value < knots[middle] else (middle, high)
    return low, min(max((value - knots[low]) / (knots[high] - knots[low]), 0.0), 1.0)


@njit(cache=True, nogil=True)
def _blend(values: Array, index: int, share: float) -> float:
    return values[index] + share * (values[index + 1] - values[index])


@njit(cache=True, nogil=True)
def _normal_quantile(chance: float) -> float:
    """For a chance of up to 1/2, by Newton's method on log Φ."""
    z = -math.sqrt(-2 * math.log(2 * chance))
    for _ in range(5):
        below = math.erfc(-z / math.sqrt(2)) / 2
        z -= math.log(below / chance) * below * math.sqrt(2 * math.pi) * math.exp(z * z / 2)
    return z
