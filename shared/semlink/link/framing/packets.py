"""Packets, and the burst that carries one under a named code: a protected header, then the coded content.

header:   index (12 bits) | length − 1 (15) | the content's code (5) | CRC-16
content:  up to 32,768 bits | CRC-24 over the header's fields and the content
"""

from dataclasses import dataclass

import numpy as np

from semlink.core.arrays import Array, Bits, from_bits, to_bits
from semlink.link.framing.plan import Plan
from semlink.link.framing.readout import HeardPacket
from semlink.link.framing.slots import Observation, decide, to_symbols
from semlink.phy.codes import CODES, Code
from semlink.phy.codes.crc import crc
from semlink.phy.qam import MODULATIONS
from semlink.phy.scrambling import deinterleave, interleave

INDEX_BITS, PACKET_LENGTH_BITS, CODE_BITS = 12, 15, 5
FIELD_BITS = INDEX_BITS + PACKET_LENGTH_BITS + CODE_BITS
BLOCK_CHECK_BITS = 16
HEADER_BITS = FIELD_BITS + BLOCK_CHECK_BITS
CHECK_BITS = 24
PACKET_OVERHEAD_BITS = HEADER_BITS + CHECK_BITS
"""What a budget allows for the link's header and CRC on each packet. Packets that share a burst need less."""
CODE_NAMES = list(CODES)


@dataclass(frozen=True)
class Packet:
    """Up to 32,768 bits, which the link protects with a header, a CRC and a channel code."""

    bits: Bits
    robust: bool = False
    """Gets the strongest protection, and is never erased by `packet_loss`."""
    side_bits: int = 0
    """How many of `bits` are headers, CRCs or parity, and count as side information."""


def block_slots(num_bits: int, plan: Plan) -> int:
    """The slots of a block of `num_bits` under the plan's header modulation and code."""
    if plan.free_header is not None:
        return 0
    return MODULATIONS[plan.header_modulation].num_symbols(CODES[plan.header_code].coded_length(num_bits))


def encode_block(bits: Bits, plan: Plan, check_bits: int = BLOCK_CHECK_BITS) -> Array:
    """A header of any kind, with the first `check_bits` of its CRC-16, as symbols."""
    if plan.free_header is not None:
        return np.empty(0, np.complex64)
    coded = CODES[plan.header_code].encode(np.concatenate([bits, crc(bits, "crc16")[:check_bits]])[None])[0]
    return to_symbols(interleave(coded), MODULATIONS[plan.header_modulation])


def decode_block(
    observation: Observation, num_bits: int, plan: Plan, check_bits: int = BLOCK_CHECK_BITS
) -> Bits | None:
    """The inverse of `encode_block`, for `num_bits` with the CRC; None if the CRC fails."""
    if plan.free_header is not None:
        return plan.free_header.copy() if len(plan.free_header) == num_bits - check_bits else None
    code, slots = CODES[plan.header_code], block_slots(num_bits, plan)
    if len(observation.symbols) < slots or observation.silent:
        return None
    llr = observation[:slots].llr(MODULATIONS[plan.header_modulation])
    bits = code.decode(deinterleave(llr, code.coded_length(num_bits))[None], num_bits)[0]
    content, check = bits[:-check_bits], bits[-check_bits:]
    return content if np.array_equal(crc(content, "crc16")[:check_bits], check) else None


def packet_slots(num_bits: int, code: Code, plan: Plan) -> int:
    content = MODULATIONS[str(plan.modulation)].num_symbols(code.coded_length(num_bits + CHECK_BITS))
    return block_slots(HEADER_BITS, plan) + content


def header_fields(index: int, num_bits: int, code: Code) -> Bits:
    word = (index << PACKET_LENGTH_BITS | num_bits - 1) << CODE_BITS | CODE_NAMES.index(code.name)
    return to_bits(word, FIELD_BITS)


def encode_packet(index: int, content: Bits, code: Code, plan: Plan) -> tuple[Array, Bits]:
    """The burst's symbols, and the content's bits as they go on the air."""
    fields = header_fields(index, len(content), code)
    checked = np.concatenate([content, crc(np.concatenate([fields, content]), "crc24")])
    coded = interleave(code.encode(checked[None])[0])
    return np.concatenate(
        [encode_block(fields, plan), to_symbols(coded, MODULATIONS[str(plan.modulation)])]
    ), coded


def decode_packet(observation: Observation, plan: Plan) -> tuple[HeardPacket | None, Bits]:
    """The packet, or None if its header is lost; and the hard decisions on the content's slots."""
    llr = observation[block_slots(HEADER_BITS, plan) :].llr(MODULATIONS[plan.modulation or "bpsk"])
    fields = decode_block(observation, HEADER_BITS, plan)
    if fields is None or observation.silent:
        return None, decide(llr)
    word, code_index = divmod(int(from_bits(fields, FIELD_BITS)[0]), 1 << CODE_BITS)
    index, last_bit = divmod(word, 1 << PACKET_LENGTH_BITS)
    num_bits = last_bit + 1 + CHECK_BITS
    code = CODES[CODE_NAMES[code_index]] if code_index < len(CODE_NAMES) else None
    if code is None or code.coded_length(num_bits) > len(llr):
        return None, decide(llr)
    checked = code.decode(deinterleave(llr, code.coded_length(num_bits))[None], num_bits)[0]
    content = checked[:-CHECK_BITS]
    intact = np.array_equal(crc(np.concatenate([fields, content]), "crc24"), checked[-CHECK_BITS:])
    return HeardPacket(index, content, intact), decide(llr)
