"""A transport block of 5G NR's shared channels (3GPP TS 38.212), for one layer and a full circular buffer."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from semlink.core.arrays import Array, Bits
from semlink.errors import InvalidInputError
from semlink.phy.codes.base import split
from semlink.phy.codes.crc import CRCS, crc
from semlink.phy.codes.nr_ldpc import GRAPHS, NrCodeword, standard_graph
from semlink.phy.scrambling import pseudo_random_bits

SEGMENT_CRC = "nr-crc24b"


@dataclass(frozen=True)
class TransportBlock:
    """CRC, segmentation, LDPC, rate matching and bit interleaving. `rate` only chooses the base graph."""

    num_bits: int
    rate: float
    bits_per_symbol: int = 2

    def __post_init__(self) -> None:
        if self.num_bits < 1 or self.bits_per_symbol < 1:
            raise InvalidInputError(f"num_bits and bits_per_symbol must be at least 1, not as in {self}")

    @property
    def _crc(self) -> str:
        return "nr-crc24a" if self.num_bits > 3824 else "nr-crc16"

    @property
    def _checked_bits(self) -> int:
        return self.num_bits + CRCS[self._crc].width

    @cached_property
    def num_codewords(self) -> int:
        capacity = GRAPHS[standard_graph(self.num_bits, self.rate)].capacity
        room = capacity if self._checked_bits <= capacity else capacity - CRCS[SEGMENT_CRC].width
        return -(-self._checked_bits // room)

    @property
    def _segment_bits(self) -> int:
        return -(-self._checked_bits // self.num_codewords)

    @cached_property
    def codeword(self) -> NrCodeword:
        size = self._segment_bits + CRCS[SEGMENT_CRC].width * (self.num_codewords > 1)
        return NrCodeword(standard_graph(self.num_bits, self.rate), size)

    @property
    def overhead_bits(self) -> int:
        """The CRCs, and the padding that makes the segments equal."""
        return self.num_codewords * self.codeword.size - self.num_bits

    def encode(self, bits: Bits, length: int, version: int = 0) -> Bits:
        """uint8[num_bits] → uint8[length] of one redundancy version."""
        if bits.shape != (self.num_bits,):
            raise InvalidInputError(f"bits must have the shape [{self.num_bits}], not {bits.shape}")
        segments = split(np.append(bits, crc(bits, self._crc))[None], self.num_codewords, self._segment_bits)
        if self.num_codewords > 1:
            segments = np.hstack([segments, crc(segments, SEGMENT_CRC)])
        words, start = self.codeword.encode(segments), self.codeword.version_start(version)
        parts = (
            word[self.codeword.positions(count, start)].reshape(self.bits_per_symbol, -1).T.ravel()
            for word, count in zip(words, self._shares(length), strict=True)
        )
        return np.concatenate(list(parts))

    def decode(self, received: list[tuple[int, Array]]) -> tuple[Bits, bool]:
        """The bits and whether their CRC holds, from each transmission's redundancy version and LLRs."""
        soft = np.zeros((self.num_codewords, self.codeword.length), np.float32)
        for version, llr in received:
            parts = np.split(llr, np.cumsum(self._shares(len(llr)))[:-1])
            for row, part in zip(soft, parts, strict=True):
                in_order = part.reshape(-1, self.bits_per_symbol).T.reshape(1, -1)
                recovered = self.codeword.recover(in_order, self.codeword.version_start(version))[0]
                row[: len(recovered)] += recovered
        # A decoder that gets nowhere answers zeros, which pass these CRCs. So decode around another codeword.
        offset = pseudo_random_bits(self.codeword.size)[None]
        segments = self.codeword.decode(np.where(self.codeword.encode(offset), -soft, soft)) ^ offset
        bits, check = np.split(
            segments[:, : self._segment_bits].ravel()[: self._checked_bits], [self.num_bits]
        )
        return bits, np.array_equal(crc(bits, self._crc), check)

    def _shares(self, length: int) -> list[int]:
        """How many of the coded bits each codeword gets: whole symbols, the larger shares last."""
        symbols, rest = divmod(length, self.bits_per_symbol)
        if rest or symbols < self.num_codewords:
            raise InvalidInputError(f"length must be whole symbols, and one or more a codeword, not {length}")
        count = self.num_codewords
        return [(symbols + index) // count * self.bits_per_symbol for index in range(count)]
