"""A file in the fewest packets. It arrives whole or is lost.

packet:  whether it is the last (1 bit) | the file's next bytes
"""

import numpy as np

from semlink.core.arrays import Bits, pack, unpack
from semlink.link.framing.packets import PACKET_OVERHEAD_BITS, Packet
from semlink.link.framing.readout import MAX_PACKET_BITS

PACKET_BYTES = MAX_PACKET_BITS // 8 - 1


def capacity(budget_bits: int, added_bits: int = 0) -> int:
    """The bytes of the largest file that fits, if the caller adds `added_bits` to each packet."""
    side_bits = PACKET_OVERHEAD_BITS + 1 + added_bits
    whole, rest = divmod(max(budget_bits, 0), 8 * PACKET_BYTES + side_bits)
    return whole * PACKET_BYTES + max(rest - side_bits, 0) // 8


def split(file: bytes) -> list[Packet]:
    parts = [unpack(file[start : start + PACKET_BYTES]) for start in range(0, len(file), PACKET_BYTES)]
    return [Packet(np.insert(part, 0, part is parts[-1]), side_bits=1) for part in parts]


def join(packets: dict[int, tuple[Bits, bool]], first: int = 0) -> bytes | None:
    """The file, if all of its packets, from index `first` on, are here and intact."""
    indices = range(first, first + len(packets))
    parts = [packets[index][0] for index in indices if index in packets and packets[index][1]]
    if not parts or len(parts) < len(packets) or not parts[-1][:1].any():
        return None
    return b"".join(pack(part[1:]) for part in parts)
