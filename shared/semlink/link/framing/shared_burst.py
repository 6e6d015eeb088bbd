"""A burst that packets share: one header, then each packet's codewords, or incremental redundancy for them.

rx keeps nothing. It returns the soft bits of a packet that failed, and gets them back with the next try.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, pairwise

import numpy as np

from semlink.core.arrays import Array, Bits, to_bits
from semlink.core.cancellation import stop_if_abandoned
from semlink.errors import InvalidInputError
from semlink.link.framing import burst_header
from semlink.link.framing.burst_header import Grant
from semlink.link.framing.layers import Canceller, Mixture, by_layer
from semlink.link.framing.packets import CHECK_BITS, FIELD_BITS, PACKET_LENGTH_BITS
from semlink.link.framing.plan import HeaderlessFormat, SharedFormat
from semlink.link.framing.readout import INFORMATION_STEPS, HeardPacket, Readout, SoftBits
from semlink.link.framing.slot_order import SlotOrder
from semlink.link.framing.slots import Observation, decide
from semlink.phy import constellations
from semlink.phy.coded_modulation import CodedBlock
from semlink.phy.codes.crc import crc
from semlink.phy.codes.polar import decode_codewords, encode_codewords
from semlink.phy.constellations import WIDTH
from semlink.phy.scrambling import descramble, scramble

SOFT_UNIT = 6
"""Soft bits are kept as int8, in this many steps a nat."""
LLR_STEPS, MAX_LLR = 8, 16
_LLR_INFORMATION = 1 - constellations.bit_uncertainty((np.arange(LLR_STEPS * MAX_LLR) + 0.5) / LLR_STEPS)
"""The mutual information of an LLR, by its magnitude in eighths of a nat."""


@dataclass(frozen=True)
class BurstLayout:
    """Where the header's codewords and the packets lie in a burst."""

    order: SlotOrder
    grants: list[Grant]
    header: list[tuple[Bits, int]]
    """What each of the header's codewords holds, and its coded bits. A free header's have none."""
    edges: list[int]
    """The first slot of each of those codewords and then of each packet, and last the number of slots."""

    @classmethod
    def of(cls, order: SlotOrder, header_bits: int, grants: list[Grant]) -> "BurstLayout":
        words = burst_header.write(grants)
        header = [(w, burst_header.codeword_length(len(w), header_bits, not n)) for n, w in enumerate(words)]
        edges = [0]
        for coded_bits, shaped in [(n, False) for _, n in header] + [
            (e.coded_bits, e.shaped) for e in grants
        ]:
            edges.append(order.end(edges[-1], coded_bits, shaped))
        return cls(order, grants, header, edges)

    @classmethod
    def without_header(cls, order: SlotOrder, unlisted: HeaderlessFormat) -> "BurstLayout":
        grant = Grant(0, unlisted.length, unlisted.step, unlisted.shaped)
        return cls(order, [grant], [], [0, order.end(0, grant.coded_bits, grant.shaped)])

    @property
    def num_slots(self) -> int:
        """Of the channel uses that it takes, the last of which may have empty streams."""
        return self.edges[-1] + -self.edges[-1] % self.order.num_streams

    @property
    def free_header(self) -> Bits | None:
        is_free = self.header and not self.header[0][1]
        return np.concatenate([word for word, _ in self.header]) if is_free else None

    def constellations(self) -> list[Array]:
        """Of the slots of each of the header's codewords, and then of each packet."""
        shaped = [False] * len(self.header) + [grant.shaped for grant in self.grants]
        return [
            self.order.constellations(*span, s) for span, s in zip(pairwise(self.edges), shaped, strict=True)
        ]


def packet_crc(index: int, content: Bits) -> Bits:
    """A CRC-24 that also covers the packet's index and length."""
    return crc(np.concatenate([_fields(index, len(content)), content]), "crc24")


@lru_cache(maxsize=1024)
def _fields(index: int, length: int) -> Bits:
    return to_bits(index << PACKET_LENGTH_BITS | length - 1, FIELD_BITS)


def encode_burst(
    layout: BurstLayout, contents: list[Bits], blocks: dict[int, CodedBlock], layered: bool = False
) -> tuple[Array, Bits]:
    """The slots as the medium takes them, and the coded bits that they carry.

    `blocks` holds each packet's code by index. It gains those that are sent afresh, and serves further parity.
    """
    slots, coded = layout.constellations(), []
    for (word, length), numbers in zip(layout.header, slots, strict=False):
        if length:
            padding = np.zeros(constellations.total(WIDTH, numbers) - length, np.uint8)
            coded.append(scramble(np.concatenate([encode_codewords(word[None], length)[0], padding])))
    for grant, content, numbers in zip(layout.grants, contents, slots[len(layout.header) :], strict=True):
        if not layout.header:
            content = np.append(content, np.eye(1, grant.length - len(content), dtype=np.uint8))
        checked = np.concatenate([content, packet_crc(grant.index, content)])[None]
        if grant.start:
            coded.append(blocks[grant.index].encode_more(checked, grant.start, numbers)[0])
        else:
            blocks[grant.index] = CodedBlock(checked.size, numbers)
            coded.append(blocks[grant.index].encode(checked)[0])
    bits = np.concatenate(coded)
    symbols = constellations.modulate(bits[None], np.concatenate(slots))[0]
    return layout.order.place(by_layer(symbols, layout.order.num_streams) if layered else symbols), bits


def fitted_order(observation: Observation, loading: SharedFormat, depth: int) -> SlotOrder:
    width = len(loading.gains)
    if width != len(observation.state.snr_db) or len(observation.symbols) % (width * depth):
        raise InvalidInputError("a burst does not fit its plan's loading and depth")
    return SlotOrder(loading, depth, observation.state)


def decode_burst(
    observation: Observation,
    order: SlotOrder,
    loading: SharedFormat,
    held: list[SoftBits],
    keep: bool,
    free_header: Bits | None = None,
) -> Readout:
    """The packets that the header lists. With `keep`, the answer also has the soft bits of those that failed."""
    reader = _Reader(order, *order.collect(observation.symbols, observation.snr), observation.mixture)

    unread = iter(() if free_header is None else free_header.tolist())

    def next_codeword(size: int) -> Bits | None:
        if not loading.header_bits:
            return word if len(word := np.fromiter(islice(unread, size), np.uint8)) == size else None
        length = burst_header.codeword_length(size, loading.header_bits, not reader.position)
        if order.end(reader.position, length, False) > len(reader.symbols):
            return None
        return decode_codewords(descramble(reader.take(length, False)[1])[None, :length], size)[0]

    if observation.silent:
        return Readout()
    grants = burst_header.read(next_codeword) or []
    end = reader.end_of(grants)
    if not (listed := bool(end)):
        reader = _Reader(order, reader.symbols, reader.snr, None)
        grants = BurstLayout.without_header(order, loading.unlisted).grants if loading.unlisted else []
        if not reader.end_of(grants):
            return Readout()
    if reader.canceller:
        reader.canceller.num_uses = -(-end // order.num_streams)
    earlier = {soft.index: soft for soft in held}
    packets, kept = [], []
    for grant in grants:
        stop_if_abandoned()
        numbers, llr = reader.take(grant.coded_bits, grant.shaped)
        if not grant.start:
            block = CodedBlock(grant.length + CHECK_BITS, numbers)
            soft = block.soft_bits(llr[None])
        elif grant.index in earlier and earlier[grant.index].length == grant.length:
            block, soft = _restore(earlier[grant.index])
            soft = block.combine(soft, llr[None], grant.start)
        else:
            continue
        checked = block.decode(soft)[0]
        content = checked[:-CHECK_BITS]
        intact = packet_crc(grant.index, content).tobytes() == checked[-CHECK_BITS:].tobytes()
        if not listed:
            content = content[: np.flatnonzero(content).max(initial=1)]
        packets.append(HeardPacket(grant.index, content, intact))
        if intact and reader.canceller and not grant.start:
            reader.subtract(constellations.modulate(block.encode(checked[None]), numbers)[0])
        if keep and not intact:
            kept.append(store(grant.index, grant.length, block.constellations, soft, llr))
    return Readout(packets=packets, soft=kept, decisions=np.concatenate(reader.decisions))


class _Reader:
    """Demaps a burst's slots in turn, and keeps the hard decisions."""

    def __init__(self, order: SlotOrder, symbols: Array, snr: Array, mixture: Mixture | None) -> None:
        self.order, self.symbols, self.snr = order, symbols, snr
        self.canceller = mixture and Canceller(mixture, order)
        self.position = 0
        self.decisions: list[Bits] = []

    def take(self, coded_bits: int, shaped: bool) -> tuple[Array, Array]:
        """The constellations and LLRs of the next slots that hold this many coded bits."""
        span = slice(self.position, self.order.end(self.position, coded_bits, shaped))
        numbers = self.order.constellations(span.start, span.stop, shaped)
        symbols, snr = self.canceller.detect(span) if self.canceller else (self.symbols[span], self.snr[span])
        llr = constellations.demap(symbols[None], snr[None], numbers)[0]
        self.position = span.stop
        self.decisions.append(decide(llr))
        return numbers, llr

    def subtract(self, symbols: Array) -> None:
        """Those of the slots that were taken last, from the later layers."""
        if self.canceller:
            self.canceller.subtract(slice(self.position - len(symbols), self.position), symbols)

    def end_of(self, grants: list[Grant]) -> int:
        """The slot at which these packets end, if that is in the burst's last block, or else 0.

        A header made of noise seldom passes this too.
        """
        position = self.position
        for grant in grants:
            if not grant.start and grant.coded_bits < grant.length + CHECK_BITS:
                return 0
            position = self.order.end(position, grant.coded_bits, grant.shaped)
        return position if grants and 0 <= len(self.symbols) - position < self.order.block else 0


def store(index: int, length: int, first_slots: Array, soft: Array, llr: Array) -> SoftBits:
    """The soft bits so far, and the information in this try's `llr`."""
    magnitudes = np.minimum(LLR_STEPS * np.abs(llr), len(_LLR_INFORMATION) - 1).astype(np.intp)
    return SoftBits(
        index=index,
        length=length,
        constellations=first_slots,
        llr=np.rint(np.clip(soft * SOFT_UNIT, -127, 127)).astype(np.int8).ravel(),
        information=min(int(INFORMATION_STEPS * _LLR_INFORMATION[magnitudes].mean()), INFORMATION_STEPS - 1),
    )


def _restore(held: SoftBits) -> tuple[CodedBlock, Array]:
    block, llr = CodedBlock(held.length + CHECK_BITS, held.constellations), held.llr
    width, rest = divmod(len(llr), block.num_codewords)
    if rest or not block.codeword.size <= width <= block.codeword.length:
        raise InvalidInputError("the soft bits have the wrong length; hand them back as rx gave them")
    return block, llr.reshape(-1, width) / np.float32(SOFT_UNIT)
