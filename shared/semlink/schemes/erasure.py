"""A file in packets, with RaptorQ (RFC 6330) erasure parity: about any k of them rebuild k packets' worth.

packet:  the file's bytes (24 bits) | the symbol's number (16) | one symbol of the file, or of parity
"""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr

from semlink.core.arrays import Bits, pack, unpack
from semlink.link.framing.packets import PACKET_OVERHEAD_BITS, Packet
from semlink.phy import raptorq

HEADER_BYTES = 5
OVERHEAD_BITS = 8 * HEADER_BYTES + 1 + PACKET_OVERHEAD_BITS
PACKET_BITS = 4096
"""About as long as the carrier scheme's packets, so that `packet_loss` means the same to both."""
MAX_SYMBOLS = raptorq.MAX_SOURCE_SYMBOLS


def parity_for(packet_loss: float, num_packets: int = 36) -> float:
    """The share of parity that lets a tile's packets survive `packet_loss` 99 times in 100."""
    spare = next(k for k in range(num_packets + 1) if bdtr(k, num_packets, packet_loss) >= 0.99)
    return min(spare / num_packets, 0.9)


@dataclass(frozen=True)
class Layout:
    symbol_bytes: int
    num_source: int
    num_parity: int

    @classmethod
    def within(cls, budget_bits: int, parity: float) -> "Layout":
        """The layout that holds the largest file in `budget_bits`, headers included."""
        count = min(max(budget_bits // PACKET_BITS, 4 if parity else 1), MAX_SYMBOLS)
        symbol_bytes = max((budget_bits // count - OVERHEAD_BITS) // 64 * 8, 0)
        num_parity = min(round(count * parity), count - 1)
        return cls(symbol_bytes, count - num_parity, num_parity)

    @classmethod
    def holding(cls, num_bytes: int, parity: float, budget_bits: int) -> "Layout":
        """The smallest for a file of this size, or that of `budget_bits` if none within it holds the file."""
        least = bisect_left(range(budget_bits), num_bytes, key=lambda bits: cls.within(bits, parity).capacity)
        return cls.within(least, parity)

    @property
    def capacity(self) -> int:
        return self.symbol_bytes * self.num_source

    def split(self, file: bytes) -> list[Packet]:
        padded = np.frombuffer(file + bytes(-len(file) % self.symbol_bytes), np.uint8)
        source = padded.reshape(-1, self.symbol_bytes)
        packets = []
        for number, symbol in enumerate([*source, *raptorq.encode(source, self.num_parity)]):
            bits = unpack(len(file).to_bytes(3) + number.to_bytes(2) + symbol.tobytes())
            of_file = min(max(len(file) - number * self.symbol_bytes, 0), self.symbol_bytes)
            packets.append(Packet(bits, side_bits=len(bits) - 8 * of_file))
        return packets


def join(packets: list[Bits]) -> bytes | None:
    """The file, if enough of its packets are here."""
    contents = [pack(bits) for bits in packets]
    if not contents:
        return None
    size, symbol_bytes = int.from_bytes(contents[0][:3]), len(contents[0]) - HEADER_BYTES
    alike = [c for c in contents if len(c) == len(contents[0]) and c[:3] == contents[0][:3]]
    if symbol_bytes < 8 or symbol_bytes % 8 or not 0 < size <= min(len(alike), MAX_SYMBOLS) * symbol_bytes:
        return None
    numbers = np.array([int.from_bytes(content[3:HEADER_BYTES]) for content in alike])
    symbols = np.frombuffer(b"".join(alike), np.uint8).reshape(len(alike), -1)[:, HEADER_BYTES:]
    source = raptorq.decode(-(-size // symbol_bytes), numbers, symbols)
    return None if source is None else source.tobytes()[:size]


def warm_up() -> None:
    """Compile or load the kernel that both ends use."""
    raptorq.encode(np.zeros((1, 8), np.uint8), 1)
