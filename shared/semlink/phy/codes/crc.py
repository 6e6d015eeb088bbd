"""Cyclic redundancy checks over bit strings of any length, most significant bit first."""

import math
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
    batch, spare = bits.shape[:-1], 32 - width
    packed = kernel_input(np.packbits(bits, axis=-1))
    checks = np.empty((math.prod(batch), width), np.uint8)
    rows = packed.reshape(len(checks), packed.shape[-1])
    _divide(
        rows, bits.shape[-1], _byte_table(polynomial << spare), initial << spare, final_xor << spare, checks
    )
    return checks.reshape(*batch, width)


@cache
def _byte_table(polynomial: int) -> Array:
    """int64[256]: what a 32-bit register becomes when each top byte is shifted out of it."""
    table = np.arange(256, dtype=np.int64) << 24
    for _ in range(8):
        table = ((table << 1) & 0xFFFFFFFF) ^ ((table >> 31) * polynomial)
    return table


@njit(cache=True, nogil=True)
def _divide(packed: Array, length: int, table: Array, initial: int, final_xor: int, checks: Bits) -> None:
    """Fill `checks` uint8[B, width] from the register after the first `length` bits of each row of uint8[B, bytes]."""
    whole, rest = divmod(length, 8)
    for row in range(len(packed)):
        state = initial
        for i in range(whole):
            state = ((state << 8) & 0xFFFFFFFF) ^ table[(state >> 24) ^ packed[row, i]]
        if rest:
            state = ((state << rest) & 0xFFFFFFFF) ^ table[((state >> 24) ^ packed[row, whole]) >> (8 - rest)]
        for bit in range(checks.shape[1]):
            checks[row, bit] = (state ^ final_xor) >> (31 - bit) & 1
