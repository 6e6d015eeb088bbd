"""Cyclic redundancy checks over bit strings of any length, most significant bit first."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numba import njit

from semlink.core.arrays import Array, Bits
from semlink.errors import InvalidInputError
from semlink.phy.kernel_inputs import kernel_input


class Crc(NamedTuple):
    width: int
    polynomial: int
    initial: int = 0
    final_xor: int = 0


CRCS = {
    # 5G's, for polar codewords. They start from zero, so an all-zero block passes them.
    "crc6": Crc(6, 0x21),
    "crc11": Crc(11, 0x621),
    # 5G's, for transport blocks and their codewords. They start from zero too.
    "nr-crc16": Crc(16, 0x1021),
    "nr-crc24a": Crc(24, 0x864CFB),
    "nr-crc24b": Crc(24, 0x800063),
    # CRC-16/IBM-3740, CRC-24/OPENPGP and CRC-32/BZIP2. Their start catches all-zero blocks and added zeros.
    "crc16": Crc(16, 0x1021, 0xFFFF),
    "crc24": Crc(24, 0x864CFB, 0xB704CE),
    "crc32": Crc(32, 0x04C11DB7, 0xFFFFFFFF, 0xFFFFFFFF),
}


def crc(bits: Bits, name: str) -> Bits:
    """uint8[..., n] → uint8[..., width]: the check bits of each string."""
    if name not in CRCS:
        raise InvalidInputError(f"name must be one of {', '.join(CRCS)}, not {name!r}")
    width, polynomial, initial, final_xor = CRCS[name]
    checks, spare = np.empty((*bits.shape[:-1], width), np.uint8), 32 - width
    table = _byte_table(polynomial << spare)
    _divide(
        kernel_input(bits, np.uint8).ravel(),
        table,
        initial << spare,
        final_xor << spare,
        width,
        checks.ravel(),
    )
    return checks


@cache
def _byte_table(polynomial: int) -> Array:
    """int64[256]: what a 32-bit register becomes when each top byte is shifted out of it."""
    table = np.arange(256, dtype=np.int64) << 24
    for _ in range(8):
        table = ((table << 1) & 0xFFFFFFFF) ^ ((table >> 31) * polynomial)
    return table


@njit(cache=True)
def _divide(bits: Bits, table: Array, initial: int, final_xor: int, width: int, checks: Bits) -> None:
    """Fill each `width` of the flat `checks` from the register after its share of the flat `bits`."""
    rows = len(checks) // width
    for row in range(rows):
        string, state = bits[row * len(bits) // rows : (row + 1) * len(bits) // rows], initial
        for index in range(len(string) // 8):
            byte = 0
            for bit in range(8):
                byte |= (string[np.uint64(8 * index + bit)] != 0) << 7 - bit
            state = (state << 8 & 0xFFFFFFFF) ^ table[np.uint64(state >> 24 ^ byte)]
        for value in string[len(string) // 8 * 8 :]:
            state = (state << 1 & 0xFFFFFFFF) ^ table[state >> 31 ^ (value != 0)]
        for bit in range(width):
            checks[row * width + bit] = (state ^ final_xor) >> (31 - bit) & 1
