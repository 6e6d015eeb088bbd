"""The short format's header, and rx's weighing of the sizes that a burst may hold.

The header has no CRC and little margin. rx adds to its likelihood what the burst itself shows: the word ends in
the last block of symbols, and the slots after it are empty. The word's CRC-32 settles among the likeliest few.
"""

import math

import numpy as np
from numba import njit

from semlink.core.arrays import Array, Bits
from semlink.link.framing.short_format import NUM_SIZE_CODES
from semlink.phy.scrambling import scramble

POLYNOMIAL = 0x25F
"""Of the primitive ones of degree 9, it gives the best distances from 12 to 48 coded bits."""
MAX_CANDIDATES = 4
MAX_SHORTFALL = 7.0
"""A size whose log-likelihood is this many nats below the best is not tried."""
SLOT_EVIDENCE, MAX_EVIDENCE = 4.0, 10.0
"""The most nats that one slot's energy counts for, and all of them against a size: interference fills empty slots."""


def _columns() -> Array:
    """The generator matrix's columns: the powers of a primitive element of GF(512)."""
    powers = [1]
    while len(powers) < NUM_SIZE_CODES - 1:
        shifted = powers[-1] << 1
        powers.append(shifted ^ POLYNOMIAL if shifted & NUM_SIZE_CODES else shifted)
    return np.array(powers)


COLUMNS = _columns()
_PARITY = np.array([value.bit_count() & 1 for value in range(NUM_SIZE_CODES)], np.uint8)


def encode(size_code: int, count: int) -> Bits:
    return scramble(_PARITY[COLUMNS.take(np.arange(count), mode="wrap") & size_code])


@njit(cache=True)
def likelihoods(llr: Array, columns: Array) -> Array:
    """Each size code's log-likelihood from the descrambled LLRs, by the fast Hadamard transform."""
    sums = np.zeros(len(columns) + 1)
    for i in range(len(llr)):
        sums[columns[i % len(columns)]] += llr[i] / 2
    half = 1
    while half < len(sums):
        for first in range(0, len(sums), 2 * half):
            for i in range(first, first + half):
                sums[i], sums[i + half] = sums[i] + sums[i + half], sums[i] - sums[i + half]
        half *= 2
    return sums


@njit(cache=True)
def occupancy(symbols: Array, snr: Array) -> Array:
    """For each n, the log-likelihood that the first n slots hold Gaussian symbols, against all being empty."""
    evidence = np.zeros(len(symbols) + 1)
    for i in range(len(symbols)):
        energy, gain = symbols[i].real ** 2 + symbols[i].imag ** 2, snr[i]
        ratio = energy * gain * gain / (1 + gain) - math.log(np.float32(1) + gain)
        evidence[i + 1] = evidence[i] + (
            min(max(ratio, -SLOT_EVIDENCE), SLOT_EVIDENCE) if ratio == ratio else 0
        )
    return evidence


@njit(cache=True)
def candidates(header: Array, evidence: Array, ends: Array, block: int) -> Array:
    """The size codes worth decoding, likeliest first, among those whose `ends` lie in the burst's last block."""
    slots = len(evidence) - 1
    best = evidence[max(slots - block + 1, 0) :].max()
    scores = np.full(len(ends), -np.inf)
    for code, end in enumerate(ends):
        if slots - block < end <= slots:
            scores[code] = header[code] + max(evidence[end] - best, -MAX_EVIDENCE)
    chosen, least = np.empty(MAX_CANDIDATES, np.int64), scores.max() - MAX_SHORTFALL
    for rank in range(MAX_CANDIDATES):
        chosen[rank] = scores.argmax()
        if not scores[chosen[rank]] > least:
            return chosen[:rank]
        scores[chosen[rank]] = -np.inf
    return chosen
