"""A burst in the short format: its layout, its coding, and how rx tells it from one that packets share."""

from dataclasses import replace

import numpy as np

from semlink.core.arrays import Array, Bits, from_bits
from semlink.errors import InvalidInputError
from semlink.link.framing import short_header
from semlink.link.framing.plan import SharedFormat
from semlink.link.framing.readout import HeardPacket, Readout, SoftBits
from semlink.link.framing.shared_burst import SOFT_UNIT, decode_burst, fitted_order, store
from semlink.link.framing.short_format import (
    MAX_POLAR_BYTES,
    SHORT_CODES,
    SIZE_BITS,
    ShortFormat,
    body_bytes,
    from_word,
    law_table,
    word_bits,
)
from semlink.link.framing.slot_order import SlotOrder
from semlink.link.framing.slots import Observation, decide
from semlink.phy import constellations
from semlink.phy.coded_modulation import CodedBlock
from semlink.phy.constellations import WIDTH
from semlink.phy.polar_block import PolarBlock
from semlink.phy.scrambling import descramble

Block = CodedBlock | PolarBlock
LEAST_EVIDENCE = 7.0
"""Nats of energy in the data's slots that show a signal where the pilots do not. Noise gives them once in 1,000."""
HEADERLESS_SHARE = 0.8
"""A failed burst that seems to hold this share of a packet that would fill the cap is taken for that packet."""


class ShortLayout:
    """Where the header ends, and the word of each size."""

    def __init__(self, order: SlotOrder, short: ShortFormat) -> None:
        self.order, self.short = order, short
        self.start = order.end(0, short.header_bits, False)
        self.ends = order.ends(self.start, law_table(short.law), SHORT_CODES.index("shaped")).repeat(2)
        """By size code. A larger size never ends earlier, unless it gets incremental redundancy."""
        if (more := short.redundancy) and more.size_code < len(self.ends):
            self.ends[more.size_code] = order.end(self.start, more.coded_bits, False)

    def sent_before(self, size_code: int) -> int:
        """The coded bits that went in earlier bursts: 0 unless this size gets incremental redundancy."""
        more = self.short.redundancy
        return more.start if more and more.size_code == size_code else 0

    def header_slots(self) -> Array:
        return self.order.constellations(0, self.start, False)

    def word_slots(self, size_code: int) -> Array:
        shaped = not self.sent_before(size_code) and self.short.code(body_bytes(size_code)) == "shaped"
        return self.order.constellations(self.start, self.ends[size_code], shaped)

    def first_block(self, size_code: int) -> Block:
        return _block(
            size_code, self.word_slots(size_code), self.short.code(body_bytes(size_code)) == "polar"
        )


def encode_short(layout: ShortLayout, size_code: int, word: Bits, block: Block) -> tuple[Array, Bits]:
    """The slots as the medium takes them, and the coded bits that they carry. `block` is the first try's."""
    header, start = layout.header_slots(), layout.sent_before(size_code)
    slots = layout.word_slots(size_code) if start else block.constellations
    coded = block.encode_more(word[None], start, slots) if start else block.encode(word[None])
    bits = np.concatenate([short_header.encode(size_code, constellations.total(WIDTH, header)), coded[0]])
    return layout.order.place(constellations.modulate(bits[None], np.concatenate([header, slots]))[0]), bits


def decode_either(
    observation: Observation,
    loading: SharedFormat,
    depth: int,
    held: list[SoftBits],
    keep: bool,
    free_header: Bits | None = None,
) -> Readout:
    """A burst of the adaptive link. An intact packet settles its format, and failing that a header's CRC.

    A free header shows the format by its length.
    """
    order, short = fitted_order(observation, loading, depth), None
    if loading.short and not observation.silent and (free_header is None or len(free_header) == SIZE_BITS):
        short = _decode_short(observation, ShortLayout(order, loading.short), held, keep, free_header)
        if free_header is not None or (short.packets and short.packets[0].intact):
            return short
    shared = decode_burst(
        observation, order, loading, [soft for soft in held if not soft.short], keep, free_header
    )
    if not (short and short.packets) or any(packet.intact for packet in shared.packets):
        return shared
    headerless = loading.unlisted.length if loading.unlisted else 0
    return (
        shared if shared.packets and len(short.packets[0].content) >= HEADERLESS_SHARE * headerless else short
    )


def _decode_short(
    observation: Observation, layout: ShortLayout, held: list[SoftBits], keep: bool, free_header: Bits | None
) -> Readout:
    """The first likely size whose CRC holds, or else the best guess at the likeliest."""
    order, start = layout.order, layout.start
    longest = layout.ends.max() if layout.short.redundancy else layout.ends[-1]
    if not start < len(observation.symbols) < longest + order.block:
        return Readout()
    symbols, snr = order.collect(observation.symbols, observation.snr)
    header = constellations.demap(symbols[None, :start], snr[None, :start], layout.header_slots())[0]
    likelihoods = short_header.likelihoods(descramble(header), short_header.COLUMNS)
    evidence, failure = short_header.occupancy(symbols, snr), None
    if free_header is not None:
        likelihoods = np.where(np.arange(len(likelihoods)) == from_bits(free_header, SIZE_BITS), 0, -np.inf)
    for size_code in short_header.candidates(likelihoods, evidence, layout.ends, order.block).tolist():
        span = slice(start, layout.ends[size_code])
        slots = layout.word_slots(size_code)
        llr = constellations.demap(symbols[None, span], snr[None, span], slots)
        if not (sent := layout.sent_before(size_code)):
            block = _block(size_code, slots, layout.short.code(body_bytes(size_code)) == "polar")
            soft = block.soft_bits(llr)
        elif earlier := next((each for each in held if each.short and each.length == size_code + 1), None):
            block, soft = _restore(earlier, size_code)
            soft = block.combine(soft, llr, sent)
        else:
            continue
        content, intact = from_word(block.decode(soft)[0], bool(size_code % 2), layout.short.own_crc)
        decisions = decide(np.concatenate([header, llr[0]]))
        readout = Readout(packets=[HeardPacket(0, content, intact)], decisions=decisions)
        if intact:
            return readout
        if not failure and (observation.detected or evidence[span.stop] > LEAST_EVIDENCE):
            kept = store(0, size_code + 1, block.constellations, soft, llr)
            kept = replace(kept, short="polar" if isinstance(block, PolarBlock) else "ldpc")
            failure = replace(readout, soft=[kept] if keep else [])
    return failure or Readout()


def _block(size_code: int, slots: Array, polar: bool) -> Block:
    num_bits = word_bits(body_bytes(size_code))
    return PolarBlock(num_bits, slots, bool(size_code % 2)) if polar else CodedBlock(num_bits, slots)


def _restore(held: SoftBits, size_code: int) -> tuple[Block, Array]:
    num_bytes, polar = body_bytes(size_code), held.short == "polar"
    width = constellations.total(WIDTH, constellations.as_bytes(held.constellations))
    if width >= word_bits(num_bytes) and not (
        polar and (num_bytes > MAX_POLAR_BYTES or len(held.llr) != width)
    ):
        block = _block(size_code, held.constellations, polar)
        if isinstance(block, PolarBlock) or (
            block.num_codewords == 1 and block.codeword.size <= len(held.llr) <= block.codeword.length
        ):
            return block, held.llr[None] / np.float32(SOFT_UNIT)
    raise InvalidInputError("the soft bits have the wrong length; hand them back as rx gave them")
