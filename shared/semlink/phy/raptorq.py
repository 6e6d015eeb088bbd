"""RaptorQ (RFC 6330), the systematic erasure code, for one source block. A symbol is a row of bytes.

The source symbols are numbered from 0, and the repair symbols follow them. Each is a sum of a few
intermediate symbols, so both ends solve one sparse linear system over GF(256) for those.
"""

import json
import math
from functools import cache
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numba import njit

from semlink.core.arrays import Array

MAX_SOURCE_SYMBOLS = 2048
"""The standard allows more, but the system is held as a dense matrix."""
FIELD_POLYNOMIAL = 0x11D
"""x⁸ + x⁴ + x³ + x² + 1, whose root α generates the standard's GF(256)."""


def encode(source: Array, num_repair: int) -> Array:
    """The first repair symbols, uint8 [num_repair, bytes], of the source symbols, uint8 [k, bytes]."""
    if num_repair == 0:
        return source[:0]
    block = _Block.of(len(source))
    intermediate = block.solve(np.arange(len(source)), source)
    assert intermediate is not None, "the standard's systematic indices make this system regular"
    return block.combine(len(source) + np.arange(num_repair), intermediate)


def decode(num_source: int, numbers: Array, symbols: Array) -> Array | None:
    """The source symbols from `symbols`, uint8 [n, bytes], which have the `numbers` [n]; None if too few."""
    numbers, first = np.unique(numbers, return_index=True)
    symbols = symbols[first]
    if len(numbers) < num_source:
        return None
    if numbers[num_source - 1] == num_source - 1:
        return symbols[:num_source]
    block = _Block.of(num_source)
    intermediate = block.solve(numbers, symbols)
    return None if intermediate is None else block.combine(np.arange(num_source), intermediate)


class _Block(NamedTuple):
    """The sizes of a source block. The standard calls them K, K′, J, S, H and W."""

    num_source: int
    num_padded: int
    systematic_index: int
    num_ldpc: int
    num_hdpc: int
    num_lt: int

    @classmethod
    def of(cls, num_source: int) -> "_Block":
        if not 0 < num_source <= MAX_SOURCE_SYMBOLS:
            raise ValueError(f"a block has 1 to {MAX_SOURCE_SYMBOLS:,} source symbols, not {num_source:,}")
        sizes = _tables()["sizes"]
        return cls(num_source, *sizes[np.searchsorted(sizes[:, 0], num_source)].tolist())

    @property
    def num_intermediate(self) -> int:
        return self.num_padded + self.num_ldpc + self.num_hdpc

    @property
    def num_inactive(self) -> int:
        """The intermediate symbols after the LT code's, which are permanently inactive: the standard's P."""
        return self.num_intermediate - self.num_lt

    def solve(self, numbers: Array, symbols: Array) -> Array | None:
        """The intermediate symbols, or None if the symbols of these numbers do not determine them."""
        indices = np.concatenate([self._indices(numbers), np.arange(self.num_source, self.num_padded)])
        rows = np.concatenate([self._encoding_rows(indices), self._ldpc_rows(), self._hdpc_rows()])
        system = np.zeros((len(rows), self.num_intermediate + symbols.shape[1]), np.uint8)
        system[:, : self.num_intermediate] = rows
        system[: len(symbols), self.num_intermediate :] = symbols
        pivots = _eliminate(
            system, self.num_intermediate, self.num_lt, len(rows) - self.num_hdpc, *_field()[1:]
        )
        return None if pivots.min() < 0 else system[pivots, self.num_intermediate :]

    def combine(self, numbers: Array, intermediate: Array) -> Array:
        """The symbols of these numbers."""
        rows, columns = np.nonzero(self._encoding_rows(self._indices(numbers)))
        words = intermediate[columns].view(f"u{math.gcd(intermediate.shape[1], 8)}")
        return np.bitwise_xor.reduceat(words, np.searchsorted(rows, np.arange(len(numbers)))).view(np.uint8)

    def _indices(self, numbers: Array) -> Array:
        """Inside the code, the zero symbols that pad the block lie before the repair symbols."""
        return numbers.astype(np.int64) + (numbers >= self.num_source) * (self.num_padded - self.num_source)

    def _encoding_rows(self, indices: Array) -> Array:
        """Which intermediate symbols each symbol sums (sections 5.3.5.3 and 5.3.5.4): bool [n, L]."""
        rows, indices = np.zeros((len(indices), self.num_intermediate), bool), indices[:, None]
        seed = 10267 * (self.systematic_index + 1) + indices * ((53591 + 997 * self.systematic_index) | 1)
        degree = np.searchsorted(_tables()["degree_limits"], _random(seed, 0, 1 << 20), "right")
        degree = np.minimum(degree, self.num_lt - 2)
        walk = _walk(seed, 1, self.num_lt, degree.max())
        taken = np.arange(walk.shape[1]) < degree
        rows[np.nonzero(taken)[0], walk[taken]] = True

        prime = next(n for n in count(self.num_inactive) if all(n % factor for factor in range(2, n)))
        walk = _walk(indices, 4, prime, prime)
        taken = walk < self.num_inactive
        taken &= taken.cumsum(axis=1) <= 2 + (degree < 4) * _random(indices, 3, 2)
        rows[np.nonzero(taken)[0], self.num_lt + walk[taken]] = True
        return rows

    def _ldpc_rows(self) -> Array:
        """The sparse checks on the intermediate symbols (section 5.3.3.3): bool [S, L]."""
        rows = np.zeros((self.num_ldpc, self.num_intermediate), bool)
        checks, columns = np.arange(self.num_ldpc), np.arange(self.num_lt - self.num_ldpc)
        for hop in range(3):
            rows[(columns + hop * (1 + columns // self.num_ldpc)) % self.num_ldpc, columns] = True
        rows[checks, len(columns) + checks] = True
        for hop in range(2):
            rows[checks, self.num_lt + (checks + hop) % self.num_inactive] = True
        return rows

    def _hdpc_rows(self) -> Array:
        """The dense checks, MT · GAMMA beside an identity (section 5.3.3.3): uint8 [H, L]."""
        powers, products, _ = _field()
        columns = np.arange(self.num_padded + self.num_ldpc)
        mt = np.zeros((self.num_hdpc, len(columns)), np.uint8)
        first = _random(columns + 1, 6, self.num_hdpc)
        mt[first, columns] = 1
        mt[(first + 1 + _random(columns + 1, 7, self.num_hdpc - 1)) % self.num_hdpc, columns] = 1
        mt[:, -1] = powers[: self.num_hdpc]
        # GAMMA[m, j] is α^(m − j) for m ≥ j, so the product is a running sum from the right.
        sums = np.bitwise_xor.accumulate(products[mt, powers[columns % 255]][:, ::-1], axis=1)[:, ::-1]
        return np.hstack([products[sums, powers[-columns % 255]], np.eye(self.num_hdpc, dtype=np.uint8)])


@cache
def _tables() -> dict[str, Array]:
    tables = json.loads(Path(__file__).with_name("raptorq_tables.json").read_text("utf-8"))
    return {name: np.array(tables[name], np.int64) for name in ("degree_limits", "random", "sizes")}


@cache
def _field() -> tuple[Array, Array, Array]:
    """GF(256): the powers of α [255], the products [256, 256] and the inverses [256]."""
    powers = np.ones(255, np.uint8)
    for exponent in range(1, 255):
        doubled = int(powers[exponent - 1]) << 1
        powers[exponent] = doubled ^ FIELD_POLYNOMIAL if doubled > 255 else doubled
    exponents, products = np.arange(255), np.zeros((256, 256), np.uint8)
    products[powers[:, None], powers] = powers[(exponents[:, None] + exponents) % 255]
    return powers, products, (products == 1).argmax(axis=1)


def _random(seeds: Array, stream: int, limit: int) -> Array:
    """The standard's Rand[y, i, m], on the low 32 bits of each seed."""
    parts = [table[((seeds >> 8 * byte) + stream) & 255] for byte, table in enumerate(_tables()["random"])]
    return (parts[0] ^ parts[1] ^ parts[2] ^ parts[3]) % limit


def _walk(seeds: Array, stream: int, modulus: int, length: int) -> Array:
    """For each seed [n, 1], equal random strides from a random start, round a circle: [n, length]."""
    stride, start = 1 + _random(seeds, stream, modulus - 1), _random(seeds, stream + 1, modulus)
    return (start + stride * np.arange(length)) % modulus


@njit(cache=True, nogil=True)
def _eliminate(
    system: Array, unknowns: int, sparse_columns: int, sparse_rows: int, products: Array, inverses: Array
) -> Array:
    """Gauss-Jordan elimination in place. Returns the row that solves each unknown, or −1 for some if none does.

    The sparse corner goes first, lightest row first. The other columns of a pivot's row are put off until the
    end (inactivation), so that corner never fills in.
    """
    pivots, spent = np.full(unknowns, -1), np.zeros(len(system), np.bool_)
    weights, active = np.zeros(sparse_rows, np.int64), np.ones(sparse_columns, np.bool_)
    for row in range(sparse_rows):
        for column in range(sparse_columns):
            weights[row] += system[row, column]
    while True:
        lightest = -1
        for row in range(sparse_rows):
            if weights[row] and (lightest < 0 or weights[row] < weights[lightest]):
                lightest = row
        if lightest < 0:
            break
        pivot_column = 0
        for column in range(sparse_columns):
            if system[lightest, column] and active[column]:
                active[column], pivot_column = False, column
                for row in range(sparse_rows):
                    weights[row] -= system[row, column]
        _clear_column(system, lightest, pivot_column, products, inverses)
        pivots[pivot_column], spent[lightest] = lightest, True
    for column in range(unknowns):
        for row in range(len(system) if pivots[column] < 0 else 0):
            if system[row, column] and not spent[row]:
                _clear_column(system, row, column, products, inverses)
                pivots[column], spent[row] = row, True
                break
    return pivots


@njit(cache=True, nogil=True)
def _clear_column(system: Array, pivot_row: int, column: int, products: Array, inverses: Array) -> None:
    """Scale the pivot to 1, and subtract its row from the others."""
    pivot = system[pivot_row]
    if pivot[column] != 1:
        times = products[inverses[pivot[column]]]
        for k in range(len(pivot)):
            pivot[k] = times[pivot[k]]
    for row in range(len(system)):
        factor = system[row, column]
        if factor == 0 or row == pivot_row:
            continue
        target, times = system[row], products[factor]
        if factor == 1:
            for k in range(len(pivot)):
                target[k] ^= pivot[k]
        else:
            for k in range(len(pivot)):
                target[k] ^= times[pivot[k]]
