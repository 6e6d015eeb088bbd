"""CRC-aided polar codes with 5G rate matching, for the short blocks and low rates where LDPC is weak."""

from fractions import Fraction

import numpy as np

from semlink.core.arrays import Array, Bits
from semlink.phy.codes import polar_kernels
from semlink.phy.codes.base import Code, split
from semlink.phy.codes.crc import crc
from semlink.phy.codes.polar_layout import MAX_LENGTH, crc_name, crc_width, polar_layout


def encode_codewords(bits: Bits, length: int) -> Bits:
    """uint8[B, size] → uint8[B, length]: one codeword a row, with its CRC."""
    size = bits.shape[1]
    layout = polar_layout(size, length)
    checked = np.concatenate([bits, crc(bits, crc_name(size))], axis=1)
    return polar_kernels.encode(checked, layout.information, layout.sent, len(layout.known))


def decode_codewords(llr: Array, size: int) -> Bits:
    """float32[B, length] → uint8[B, size]: the best of 8 paths, preferring those that pass the CRC."""
    return polar_kernels.decode(llr, size, *polar_layout(size, llr.shape[1]), 0)


class PolarCode(Code):
    """A block's codewords are all alike, so fewer zeros than there are codewords may pad the last."""

    def __init__(self, rate: Fraction) -> None:
        self.name = f"polar-{rate}"
        self.rate = float(rate)
        self._ratio = rate.as_integer_ratio()
        # The lowest rates repeat the mother code in any case, and then larger codewords spend less on CRCs.
        checked = int(MAX_LENGTH * rate) if rate >= Fraction(1, 8) else MAX_LENGTH // 4
        self.capacity = checked - crc_width(checked)

    def coded_length(self, num_bits: int) -> int:
        count = self.num_codewords(num_bits)
        size = -(-int(num_bits) // count)
        numerator, denominator = self._ratio
        return count * -(-(size + crc_width(size)) * denominator // numerator)

    def _encode(self, bits: Bits, count: int) -> Bits:
        size = -(-bits.shape[1] // count)
        length = self.coded_length(size)
        return encode_codewords(split(bits, count, size), length).reshape(len(bits), count * length)

    def _decode(self, llr: Array, num_bits: int, count: int) -> Bits:
        size = -(-num_bits // count)
        bits = decode_codewords(llr.reshape(-1, llr.shape[1] // count), size)
        return np.ascontiguousarray(bits.reshape(len(llr), count * size)[:, :num_bits])
