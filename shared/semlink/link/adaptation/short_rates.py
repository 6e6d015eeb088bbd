"""Rate adaptation for the short format: the law from a packet's size to its code and coded bits, and retries.

numba's cache does not see edits to the functions imported here: after one, delete the `__pycache__` beside this file.
"""

import math
from bisect import bisect_left

import numpy as np
from numba import njit

from semlink.core.arrays import Array
from semlink.link.adaptation.rate_search import (
    MAX_RATES,
    MAX_SLOTS_A_BIT,
    SPARE_SLOTS,
    ldpc_threshold_db,
    normal_quantile,
)
from semlink.link.adaptation.rates import (
    LEAST_INFORMATION,
    MIN_SHAPED_BITS,
    BlerTarget,
    RateAdapter,
)
from semlink.link.framing.burst_header import coded_bits
from semlink.link.framing.short_format import MAX_BYTES, MAX_POLAR_BYTES, SHORT_CODES, Knot
from semlink.phy.coded_modulation import CodedBlock, segmentation
from semlink.phy.codes.thresholds import (
    NrTables,
    bpsk_capacity,
    bpsk_snr_db,
    nr_tables,
    nr_threshold_db,
    polar_tables,
)
from semlink.phy.polar_block import CRC32_BITS, PolarBlock

KNOTS = np.array([1, 4, 8, 16, 32, 48, MAX_POLAR_BYTES, 128, MAX_BYTES])
"""The sizes, in bytes, for which the coded bits are worked out."""
POLAR, PLAIN, SHAPED = range(len(SHORT_CODES))
MAX_POLAR_RATE = 0.9
"""The highest whose threshold was measured."""
MIN_LDPC_BITS = 256
"""Below this, the polar code is the better at every rate."""
HEADER_INFORMATION = {False: 14.0, True: 10.0}
"""The bits of mutual information that the header's 9 bits get, without and with retries to follow."""
MIN_HEADER_BITS, MAX_HEADER_BITS = 12, 4096
RETRY_SLOTS, MAX_FIRST_LOSS = 480, 0.25
"""A margin costs a longer word more slots, and a retry costs a header and pilots whatever the length. So for a word
of more than `RETRY_SLOTS`, the BLER target of a try that others may follow grows with it, up to `MAX_FIRST_LOSS`."""
TOLERANCE, MAX_ROUNDS = 0.002, 12
"""The search for a length ends at a step of less than this share, or after so many."""


def header_bits(rates: RateAdapter, retries: bool) -> int:
    if not rates.header_bits:
        return 0
    information = max(rates.header_information, LEAST_INFORMATION)
    return min(max(math.ceil(HEADER_INFORMATION[retries] / information), MIN_HEADER_BITS), MAX_HEADER_BITS)


def first_law(rates: RateAdapter, target: BlerTarget, polar: bool) -> list[Knot]:
    """For each size, the code that meets the target in the fewest slots. Without `polar`, it is NR LDPC."""
    channels = np.array(
        [(*rates.information_and_margin(s, target), *rates.mean_slot(s)) for s in (False, True)]
    )
    knots = _law(KNOTS, channels, target.loss, target.final, polar, nr_tables(), polar_tables())
    return [(size, coded, SHORT_CODES[code]) for size, coded, code in knots.tolist()]


def joined(small: list[Knot], large: list[Knot], last: int) -> list[Knot]:
    """The first law up to `last` bytes, and the second above."""

    def at(knots: list[Knot], size: int) -> Knot:
        sizes, lengths, codes = zip(*knots, strict=True)
        return size, math.ceil(np.interp(size, sizes, lengths)), codes[bisect_left(sizes, size)]

    if not 0 < last < MAX_BYTES:
        return small if last else large
    below, above = [knot for knot in small if knot[0] < last], [knot for knot in large if knot[0] > last + 1]
    return [*below, at(small, last), at(large, last + 1), *above]


def redundancy_bits(
    rates: RateAdapter, block: CodedBlock | PolarBlock, sent: int, held: float, target: BlerTarget
) -> int:
    """The coded bits of a retry, when rx has `held` information in each of `sent` bits.

    The polar code's bits repeat, so that SNRs add up and not information. Its `sent` is its first try's.
    """
    if isinstance(block, CodedBlock):
        return coded_bits(block.num_bits, rates.redundancy_step(block, sent, held, target))
    median_db, slope_db = nr_threshold_db(1, block.num_bits, block.num_bits / sent, polar_tables())
    needed_db = median_db + slope_db * normal_quantile(target.loss) + target.margin_db
    # It failed, so it holds less than the code's median threshold, whatever rx measured.
    have = min(_snr(held), 10 ** (median_db / 10))
    gain = _snr(rates.information(False))
    rounds = max(int((10 ** (needed_db / 10) - have) / gain), 0)
    before, after = (_information(have + gain * count) for count in (rounds, rounds + 1))
    share = (bpsk_capacity(needed_db, nr_tables()) - before) / max(after - before, LEAST_INFORMATION)
    most = (MAX_SLOTS_A_BIT * block.num_bits + SPARE_SLOTS) * rates.mean_slot(False)[0]
    return math.ceil(min(max((rounds + min(max(share, 0), 1)) * sent, 1), most))


def after_repeats(held: float, information: float, times: float) -> float:
    """The mean information of bits that had `held`, once they have gone so many `times` more at `information`."""
    rounds, share = divmod(times, 1)
    before, after = (_information(_snr(held) + _snr(information) * count) for count in (rounds, rounds + 1))
    return before + share * (after - before)


def _snr(information: float) -> float:
    return 10 ** (bpsk_snr_db(max(information, LEAST_INFORMATION)) / 10)


def _information(snr: float) -> float:
    return bpsk_capacity(10 * math.log10(snr), nr_tables())


@njit(cache=True)
def _law(
    sizes: Array, channels: Array, loss: float, final: bool, polar: bool, ldpc: NrTables, polars: NrTables
) -> Array:
    """int64[knots, 3], as `law_table` gives. `channels` has a row of `_length`'s for plain and for shaped slots."""
    z, lengths = normal_quantile(loss), np.full((len(sizes), 3), np.inf)
    for i, size in enumerate(sizes):
        num_bits, own_z = 8 * size + CRC32_BITS, z
        slots = num_bits / max(channels[0, 0] * channels[0, 2], LEAST_INFORMATION)
        if not final and slots > RETRY_SLOTS:
            own_z = normal_quantile(min(loss * slots / RETRY_SLOTS, MAX_FIRST_LOSS))
        if polar and size <= MAX_POLAR_BYTES:
            lengths[i, POLAR] = _length(num_bits, True, channels[0], own_z, own_z / z, polars)
        if not polar or num_bits >= MIN_LDPC_BITS:
            lengths[i, PLAIN] = _length(num_bits, False, channels[0], own_z, own_z / z, ldpc)
        if num_bits >= MIN_SHAPED_BITS and channels[1, 4]:
            length = _length(num_bits, False, channels[1], own_z, own_z / z, ldpc)
            # Labels are information bits, so their share of the coded bits is the lowest rate that shaping allows.
            if num_bits >= (channels[1, 4] - channels[1, 3]) * length:
                lengths[i, SHAPED] = length
    knots, count = np.empty((2 * len(sizes), 3), np.int64), 0
    for i in range(1, len(sizes)):
        code, fewest = PLAIN, np.inf
        for other in range(3):
            slots = (lengths[i - 1, other] + lengths[i, other]) / channels[int(other == SHAPED), 2]
            if slots < fewest:
                code, fewest = other, slots
        low, high = lengths[i - 1, code], lengths[i, code]
        if i == 1 or code != knots[count - 1, 2]:
            step = int(i > 1)
            length = low + step * (high - low) / (sizes[i] - sizes[i - 1])
            knots[count, 0], knots[count, 1], knots[count, 2] = sizes[i - 1] + step, math.ceil(length), code
            count += 1
        knots[count, 0], knots[count, 1], knots[count, 2] = sizes[i], math.ceil(high), code
        count += 1
    return knots[:count]


@njit(cache=True)
def _length(num_bits: int, polar: bool, channel: Array, z: float, share: float, tables: NrTables) -> float:
    """The coded bits at which the margin is `z` deviations, by the rule of `rate_search.first_step`.

    `channel` is a coded bit's information, the report's margin on it, of which `share` counts, and then
    `RateAdapter.mean_slot`. The information that a code needs is nearly inverse to its length, so each round solves
    for the length as if it were.
    """
    information, margin, width, redundancy, labels = channel
    margin *= share
    longest = (MAX_SLOTS_A_BIT * num_bits + SPARE_SLOTS) * width
    if information <= abs(margin):
        return longest
    length = min(num_bits / max(0.8 * (information - margin) - redundancy, 0.1 * information), longest)
    for _ in range(MAX_ROUNDS):
        if polar:
            shortest = num_bits / MAX_POLAR_RATE
            snr_db, slope_db = nr_threshold_db(1, num_bits, num_bits / length, tables)
        else:
            bits = num_bits + math.ceil(redundancy * length)
            graph = segmentation(bits, int(length))[0]
            shortest = num_bits / (MAX_RATES[graph - 1] - redundancy)
            snr_db, slope_db = ldpc_threshold_db(graph, bits, 1, length, labels, tables)
        median = bpsk_capacity(snr_db, tables)
        spread = bpsk_capacity(snr_db + slope_db * z, tables) - median
        room = information**2 - margin**2
        scale = (information * median + math.sqrt(spread**2 * room + (margin * median) ** 2)) / room
        length, before = min(max(length * scale, shortest), longest), length
        if abs(length - before) < TOLERANCE * length:
            return length
    return max(length, before)
