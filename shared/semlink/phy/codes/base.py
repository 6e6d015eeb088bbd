"""What every channel code offers, and the code that adds nothing."""

from abc import ABC, abstractmethod

import numpy as np

from semlink.core.arrays import Array, Bits
from semlink.errors import InvalidInputError
from semlink.phy.codes.thresholds import required_information
from semlink.phy.kernel_inputs import kernel_input


class Code(ABC):
    """A binary code for blocks of any length, which it spreads evenly over as many codewords as they need.

    The kernels check no bounds, so the public methods validate and subclasses fill in the private ones.
    """

    name: str
    rate: float
    """Nominal: shortening and CRCs lower the true rate, `num_bits / coded_length(num_bits)`."""
    capacity: int
    """The most information bits that one codeword holds."""

    def __repr__(self) -> str:
        return f"<Code {self.name}>"

    def num_codewords(self, num_bits: int) -> int:
        if num_bits < 1:
            raise InvalidInputError(f"num_bits must be at least 1, not {num_bits}")
        return -(-int(num_bits) // self.capacity)

    @abstractmethod
    def coded_length(self, num_bits: int) -> int:
        """How many bits a block of `num_bits` becomes."""

    def encode(self, bits: Bits) -> Bits:
        """uint8[B, num_bits] → uint8[B, coded_length]."""
        bits = kernel_input(bits, np.uint8)
        if bits.ndim != 2:
            raise InvalidInputError(f"bits must have the shape [blocks, num_bits], not {bits.shape}")
        if bits.max(initial=0) > 1:
            raise InvalidInputError(f"bits must be 0 or 1, not {bits.max()}")
        return self._encode(bits, self.num_codewords(bits.shape[1]))

    def decode(self, llr: Array, num_bits: int) -> Bits:
        """float32[B, coded_length] of log(P0/P1) → uint8[B, num_bits]: the best guess, right or not.

        Any values will do, and NaN counts as no information. A row's result depends on that row alone.
        """
        llr = kernel_input(llr, np.float32)
        length = self.coded_length(num_bits)
        if llr.ndim != 2 or llr.shape[1] != length:
            raise InvalidInputError(
                f"llr must be [blocks, {length}] for {num_bits} bits of {self.name}, not {llr.shape}"
            )
        return self._decode(llr, int(num_bits), self.num_codewords(num_bits))

    def required_information(self, num_bits: int) -> float:
        """The mean mutual information per coded bit (0 to 1) at which at most about 1% of blocks fail."""
        count = self.num_codewords(num_bits)
        return required_information(self.name, -(-int(num_bits) // count), count)

    @abstractmethod
    def _encode(self, bits: Bits, count: int) -> Bits:
        """Encode each row as `count` codewords."""

    @abstractmethod
    def _decode(self, llr: Array, num_bits: int, count: int) -> Bits:
        """Decode the `count` codewords of each row."""


class Uncoded(Code):
    name = "none"
    rate = 1.0
    capacity = 1

    def coded_length(self, num_bits: int) -> int:
        return self.num_codewords(num_bits)

    def required_information(self, num_bits: int) -> float:
        return 1.0

    def _encode(self, bits: Bits, count: int) -> Bits:
        return bits.copy()

    def _decode(self, llr: Array, num_bits: int, count: int) -> Bits:
        return (llr < 0).view(np.uint8)


def split(bits: Bits, count: int, size: int) -> Bits:
    """uint8[B, num_bits] → uint8[B·count, size], with zeros after each block's last bit."""
    padded = np.zeros((len(bits), count * size), np.uint8)
    padded[:, : bits.shape[1]] = bits
    return padded.reshape(-1, size)
