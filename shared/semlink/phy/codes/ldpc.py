"""The twelve LDPC codes of IEEE 802.11n, shortened to fit any block."""

from fractions import Fraction
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from semlink.core.arrays import Array, Bits
from semlink.phy.codes import ldpc_kernels
from semlink.phy.codes.base import Code
from semlink.phy.codes.ldpc_kernels import COLUMNS


@cache
def _base_matrices() -> dict[str, Array]:
    _, *sections = Path(__file__).with_name("ldpc_matrices.txt").read_text().split("\n\n")
    tables = (section.replace(".", "-1").split() for section in sections)
    return {name: np.array(shifts, np.int64).reshape(-1, COLUMNS) for name, *shifts in tables}


class LdpcCode(Code):
    """A codeword is its share of the block, then all its parity bits. The zeros that fill it are not sent."""

    def __init__(self, length: int, rate: Fraction, max_iterations: int = 30) -> None:
        self.name = f"ldpc-{length}-{rate}"
        self.rate = float(rate)
        self.capacity = int(length * rate)
        self.length = length
        self.max_iterations = max_iterations
        self.early_stop = True
        self.min_sum = False
        """Plain min-sum at the checks, to compare with published curves."""
        self.lifting = length // COLUMNS

    @property
    def base_matrix(self) -> Array:
        """int64[layers, 24]: each Z×Z block's cyclic shift, or −1 for a zero block."""
        return _base_matrices()[self.name]

    def parity_check_matrix(self) -> Bits:
        """uint8[n − k, n]."""
        identity = np.eye(self.lifting, dtype=np.uint8)
        blocks = [[np.roll(identity, s, axis=1) * bool(s >= 0) for s in row] for row in self.base_matrix]
        return np.block(blocks)

    def coded_length(self, num_bits: int) -> int:
        return int(num_bits) + self.num_codewords(num_bits) * (self.length - self.capacity)

    @cached_property
    def _graph(self) -> tuple[Array, Array, Array]:
        """Where each layer's edges start, and each edge's column and shift."""
        layers, columns = np.nonzero(self.base_matrix >= 0)
        starts = np.searchsorted(layers, np.arange(len(self.base_matrix) + 1))
        shifts = self.base_matrix[layers, columns]
        return starts.astype(np.uint32), columns.astype(np.uint32), shifts.astype(np.uint32)

    def _encode(self, bits: Bits, count: int) -> Bits:
        coded = np.empty((len(bits), self.coded_length(bits.shape[1])), np.uint8)
        ldpc_kernels.encode(bits, count, self.lifting, *self._graph, coded)
        return coded

    def _decode(self, llr: Array, num_bits: int, count: int) -> Bits:
        bits = np.empty((len(llr), num_bits), np.uint8)
        ldpc_kernels.decode(
            llr, count, self.lifting, *self._graph, self.max_iterations, self.early_stop, self.min_sum, bits
        )
        return bits
