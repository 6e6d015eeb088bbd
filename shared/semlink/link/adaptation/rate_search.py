"""The search for a packet's rate step, compiled: it weighs a dozen code rates against NR LDPC's thresholds.

Two things can take a packet below its code's threshold: its own noise, and the error of the CSI report. They are
independent and nearly normal, so their margins add in quadrature.

numba's cache does not see edits to the functions imported here: after one, delete the `__pycache__` beside this file.
"""

import math

from numba import njit

from semlink.link.framing.burst_header import NUM_STEPS, coded_bits
from semlink.phy.coded_modulation import segmentation
from semlink.phy.codes.nr_ldpc import INFORMATION_COLUMNS
from semlink.phy.codes.thresholds import NrTables, bpsk_capacity, nr_threshold_db

MAX_RATES = (0.92, 0.8)
"""For base graphs 1 and 2, the highest rate whose threshold was measured."""
MAX_SLOTS_A_BIT, SPARE_SLOTS = 16, 8192
"""No transmission of a packet is longer, however bad the channel: that bounds a burst, and tx's work."""
UNPUNCTURED_DB = 0.3
"""What the code loses if amplitude labels, which are always sent, fill the two columns that it would puncture."""
SHORTEST_TYPICAL = 4096
"""The rest of a transmission is taken to be in codewords like this packet's, but of at least so many bits."""


@njit(cache=True)
def first_step(
    num_bits: int,
    information: float,
    report_margin: float,
    loss: float,
    other_bits: int,
    slot: tuple[float, float, float],
    tables: NrTables,
) -> int:
    """The least step at which this packet and `other_bits` more are lost with a chance of `loss` at most.

    `information` is a coded bit's, and the report's error may take `report_margin` off it. `slot` is the coded bits
    of a mean slot, and the shares of them that are shaping's redundancy and amplitude labels.
    """
    width, redundancy, labels = slot
    low, high, known_count, median_z, tail_z = 0, _last_step(num_bits, width), 0, 0.0, 0.0
    while low < high:
        step = (low + high) // 2
        length = coded_bits(num_bits, step)
        bits = num_bits + math.ceil(redundancy * length)
        graph, count = segmentation(bits, length)
        enough = bits <= MAX_RATES[graph - 1] * length
        if enough:
            if count != known_count:
                codewords = count + other_bits / max(num_bits / count, SHORTEST_TYPICAL)
                median_z = normal_quantile(1 - 0.5 ** (1 / codewords))
                known_count, tail_z = count, normal_quantile(loss / codewords)
            snr_db, slope_db = ldpc_threshold_db(graph, bits, count, float(length), labels, tables)
            median = bpsk_capacity(snr_db + slope_db * median_z, tables)
            tail = bpsk_capacity(snr_db + slope_db * tail_z, tables)
            enough = information >= median + math.hypot(tail - median, report_margin)
        low, high = (low, step) if enough else (step + 1, high)
    return low


@njit(cache=True)
def ldpc_threshold_db(
    graph: int, bits: int, count: int, length: float, labels: float, tables: NrTables
) -> tuple[float, float]:
    """`nr_threshold_db` for `bits` in `count` codewords and `length` coded bits, a share of which are `labels`."""
    unpunctured = 1 - (1 - labels * length / bits) * INFORMATION_COLUMNS[graph - 1] / 2
    snr_db, slope_db = nr_threshold_db(graph, -(-bits // count), bits / length, tables)
    return snr_db + UNPUNCTURED_DB * min(max(unpunctured, 0.0), 1.0), slope_db


@njit(cache=True)
def retry_step(
    num_bits: int,
    codewords: tuple[int, int, int],
    sent: int,
    held: float,
    information: float,
    loss: float,
    margin_db: float,
    width: float,
    tables: NrTables,
) -> int:
    """The least step of incremental redundancy, for `codewords` of this base graph, size and count.

    rx has `held` information in each of `sent` bits of each codeword, and a new bit brings `information`.
    """
    graph, size, count = codewords
    # It failed, so it holds less than the code's median threshold, whatever rx measured.
    held = min(held, bpsk_capacity(nr_threshold_db(graph, size, size / sent, tables)[0], tables))
    low, high, z = 0, _last_step(num_bits, width), normal_quantile(loss / count)
    while low < high:
        step = (low + high) // 2
        more = coded_bits(num_bits, step) // count
        snr_db, slope_db = nr_threshold_db(graph, size, size / (sent + more), tables)
        needed = bpsk_capacity(snr_db + slope_db * z + margin_db, tables)
        enough = held * sent + information * more >= needed * (sent + more)
        low, high = (low, step) if enough else (step + 1, high)
    return low


@njit(cache=True)
def _last_step(num_bits: int, width: float) -> int:
    low, high = 0, NUM_STEPS
    while low < high:
        step = (low + high) // 2
        too_long = coded_bits(num_bits, step) >= (MAX_SLOTS_A_BIT * num_bits + SPARE_SLOTS) * width
        low, high = (low, step) if too_long else (step + 1, high)
    return low - 1


@njit(cache=True)
def normal_quantile(chance: float) -> float:
    """For a chance of up to 1/2, by Newton's method on log Φ."""
    z = -math.sqrt(-2 * math.log(2 * chance))
    for _ in range(5):
        below = math.erfc(-z / math.sqrt(2)) / 2
        z -= math.log(below / chance) * below * math.sqrt(2 * math.pi) * math.exp(z * z / 2)
    return z
