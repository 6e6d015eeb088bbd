"""A short block on given slots: one polar codeword, whose list decoder is aided by the block's own CRC-32.

It has the methods of `CodedBlock`. A later transmission repeats the first one's bits, beginning with those that
their QAM symbols protected least. Recordings depend on every rule here.
"""

from functools import cached_property, lru_cache

import numpy as np

from semlink.core.arrays import Array, Bits, pack
from semlink.phy.codes import polar_kernels
from semlink.phy.codes.crc import crc
from semlink.phy.codes.polar_layout import polar_layout
from semlink.phy.constellations import WIDTH, as_bytes, total
from semlink.phy.kernel_inputs import kernel_input
from semlink.phy.scrambling import pseudo_random_bits

CRC32_BITS = 32


class PolarBlock:
    """The code of `num_bits` that end in their CRC-32 or, if `inverted`, in its complement."""

    def __init__(self, num_bits: int, constellations: Array, inverted: bool = False) -> None:
        self.num_bits, self.constellations = num_bits, constellations
        self.first_length = self.length_on(constellations)
        self._layout = polar_layout(num_bits - CRC32_BITS, self.first_length, "crc32")
        self._valid_syndrome = _syndrome(num_bits - CRC32_BITS) ^ -inverted  # −1 complements all 32 bits

    def length_on(self, constellations: Array) -> int:
        return total(WIDTH, as_bytes(constellations))

    def encode(self, bits: Bits) -> Bits:
        """uint8[B, num_bits] → uint8[B, total width]: the coded bits of the first transmission's slots."""
        information, _, sent, known = self._layout
        coded = polar_kernels.encode(kernel_input(bits, np.uint8), information, sent, len(known))
        return coded ^ self._scrambler(0, self.first_length)

    def encode_more(self, bits: Bits, start: int, constellations: Array) -> Bits:
        """The coded bits of a later transmission, when `start` bits went before it."""
        count = self.length_on(constellations)
        coded = self.encode(bits) ^ self._scrambler(0, self.first_length)
        return coded[:, self._repeated(start, count)] ^ self._scrambler(start, count)

    def soft_bits(self, llr: Array) -> Array:
        """The LLRs of the first transmission's slots → float32[B, total width], as `decode` takes them."""
        return np.where(self._scrambler(0, self.first_length), -llr, llr)

    def combine(self, soft: Array, llr: Array, start: int) -> Array:
        """Add the LLRs of a later transmission to the soft bits so far."""
        count, combined = llr.shape[1], soft.copy()
        places = self._repeated(start, count)
        for row, more in zip(combined, np.where(self._scrambler(start, count), -llr, llr), strict=True):
            row += np.bincount(places, more, self.first_length)
        return combined

    def decode(self, soft: Array) -> Bits:
        """Soft bits → uint8[B, num_bits]: the best of 8 paths, preferring those that pass the CRC."""
        if soft.shape[1] != self.first_length:
            raise ValueError(f"these slots have {self.first_length} LLRs, not {soft.shape[1]}")
        return polar_kernels.decode(
            kernel_input(soft, np.float32), self.num_bits, *self._layout, self._valid_syndrome
        )

    def _scrambler(self, start: int, count: int) -> Bits:
        """It depends on the size, so that a word read at another size is noise."""
        return pseudo_random_bits(self.num_bits + start + count)[self.num_bits + start :]

    def _repeated(self, start: int, count: int) -> Array:
        return self._weakest_first[np.arange(start, start + count) % self.first_length]

    @cached_property
    def _weakest_first(self) -> Array:
        """The first transmission's bits, by falling depth in their axis's Gray label."""
        widths = WIDTH[self.constellations]
        in_slot = np.arange(self.first_length) - np.repeat(widths.cumsum() - widths, widths)
        return np.argsort(-(in_slot % np.repeat((widths + 1) // 2, widths)), kind="stable")


@lru_cache(maxsize=256)
def _syndrome(size: int) -> int:
    """That of `size` bits and their CRC-32, which does not start from zero."""
    return int.from_bytes(pack(crc(np.zeros(size, np.uint8), "crc32")), signed=True)
