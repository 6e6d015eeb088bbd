"""Which bits a polar code freezes and which it sends: 3GPP TS 38.212's uplink, less its parity-check bits."""

from functools import cache, lru_cache
from math import isqrt
from pathlib import Path
from typing import NamedTuple

import numpy as np

from semlink.core.arrays import Array
from semlink.phy.codes.crc import CRCS

MAX_LENGTH = 1024
_SUB_BLOCKS = np.array([0, 1, 2, 4, 3, 5, 6, 7, 8, 16, 9, 17, 10, 18, 11, 19])
_SUB_BLOCKS = np.concatenate([_SUB_BLOCKS, 31 - _SUB_BLOCKS[::-1]])  # the second half mirrors the first


class PolarLayout(NamedTuple):
    """One codeword of mother length N that carries K bits, its CRC included, in E sent bits."""

    information: Array
    """uint16[K], rising: the bit channels that are not frozen."""
    syndromes: Array
    """int32[K]: each of those bits' share of the CRC's syndrome, which is zero for a sound word."""
    sent: Array
    """uint16[E]: the mother code's position behind each sent bit."""
    known: Array
    """bool[N]: the positions that shortening fixes at zero."""


def crc_name(size: int) -> str:
    return "crc11" if size >= 20 else "crc6"


def crc_width(size: int) -> int:
    return CRCS[crc_name(size)].width


@cache
def _reliability_order() -> Array:
    return np.loadtxt(Path(__file__).with_name("polar_reliability.txt"), np.int64).ravel()


@cache
def _syndromes(name: str) -> Array:
    """int32[1024]: x^i modulo the CRC's polynomial, for falling i."""
    width, polynomial, *_ = CRCS[name]
    powers = [1]
    while len(powers) < MAX_LENGTH:
        shifted = powers[-1] << 1
        powers.append(shifted ^ (polynomial | 1 << width) if shifted >> width else shifted)
    return np.array(powers[::-1], np.uint32).view(np.int32)


def _mother_length(k: int, e: int) -> int:
    """The power of two above E, or the one just below if repeating costs little; rate 1/8 at the lowest."""
    length = 1 << (e - 1).bit_length()
    if 16 * e <= 9 * length and 16 * k < 9 * e:
        length //= 2
    return max(32, min(length, 1 << (8 * k - 1).bit_length(), MAX_LENGTH))


def _triangular_interleaver(e: int) -> Array:
    """Write a triangle by rows and read it by columns, which spreads a QAM symbol's bits over the word."""
    side = (isqrt(8 * e - 7) + 1) // 2
    column, row = np.nonzero(np.add.outer(np.arange(side), np.arange(side)) < side)
    order = row * side - row * (row - 1) // 2 + column
    return order[order < e]


@lru_cache(maxsize=1024)
def polar_layout(size: int, e: int, check: str | None = None) -> PolarLayout:
    """The layout that sends `size` information bits and their CRC, by default 5G's, as `e` bits."""
    check = check or crc_name(size)
    k = size + CRCS[check].width
    n = _mother_length(k, e)
    buffer = np.arange(n).reshape(32, -1)[_SUB_BLOCKS].ravel()
    barred, known = np.zeros(n, bool), np.zeros(n, bool)
    if e >= n:  # repetition
        sent = np.resize(buffer, e)
    elif 16 * k <= 7 * e:  # puncturing
        sent = buffer[n - e :]
        barred[buffer[: n - e]] = True
        barred[: -((2 * e - 3 * n) // 4) if 4 * e >= 3 * n else -((4 * e - 9 * n) // 16)] = True
    else:  # shortening
        sent = buffer[:e]
        barred[buffer[e:]] = known[buffer[e:]] = True
    order = _reliability_order()
    order = order[order < n]
    information = np.sort(order[~barred[order]][-k:]).astype(np.uint16)
    sent = sent[_triangular_interleaver(e)].astype(np.uint16)
    return PolarLayout(information, _syndromes(check)[-k:], sent, known)
