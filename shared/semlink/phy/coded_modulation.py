"""A block of bits on given slots: the matcher, then NR LDPC with incremental redundancy, then QAM.

The code comes after the matcher, as probabilistic amplitude shaping has it. The amplitudes' labels are
information bits, and the other bits of the slots take the rest of the circular buffer. A word is laid out as

    punctured data | amplitude labels | the other data | parity

so that the buffer starts with the labels. Recordings depend on every rule here.
"""

from functools import lru_cache

import numba
import numpy as np
from numba.extending import register_jitable

from semlink.core.arrays import Array, Bits
from semlink.phy import shaping
from semlink.phy.codes.base import split
from semlink.phy.codes.nr_ldpc import INFORMATION_COLUMNS, MAX_LIFTING, NrCodeword, standard_graph, unwind
from semlink.phy.constellations import AMPLITUDE_BITS, WIDTH, as_bytes, total
from semlink.phy.kernel_inputs import kernel_input
from semlink.phy.scrambling import golden_stride, pseudo_random_bits

LOWEST_GRAPH_1_RATE = 0.3
"""Below this, graph 2's further parity beats repeating graph 1's bits. TS 38.212 changes over at 0.25."""


@register_jitable
def segmentation(information_bits: int, coded_bits: int) -> tuple[int, int]:
    """The base graph and the number of codewords. Each keeps a bit spare, as its two parts are rounded up."""
    low_rate = information_bits <= LOWEST_GRAPH_1_RATE * coded_bits
    graph = 2 if low_rate else standard_graph(information_bits, information_bits / max(coded_bits, 1))
    return graph, -(-information_bits // (INFORMATION_COLUMNS[graph - 1] * MAX_LIFTING - 1))


_codeword = lru_cache(maxsize=1024)(NrCodeword)


class CodedBlock:
    """The code of `num_bits` whose first transmission goes on slots of these constellations."""

    def __init__(self, num_bits: int, constellations: Array) -> None:
        self.num_bits, self.constellations = num_bits, constellations
        self._slots = as_bytes(constellations)
        self._width = total(WIDTH, self._slots)
        self._num_labels = shaping.label_bits(self._slots)
        self._num_matched = min(shaping.matched_bits(self._slots), num_bits)
        unmatched = num_bits - self._num_matched
        graph, self.num_codewords = segmentation(self._num_labels + unmatched, self._width)
        self._word_labels = -(-self._num_labels // self.num_codewords)
        self._word_data = -(-unmatched // self.num_codewords)
        self.codeword = _codeword(graph, self._word_labels + self._word_data)
        self._punctured = min(self.codeword.punctured, self._word_data)

    @property
    def first_length(self) -> int:
        """How far the first transmission reads into each codeword's circular buffer."""
        return self._word_labels + (self._width - self._num_labels) // self.num_codewords

    def length_on(self, constellations: Array) -> int:
        """How far a later transmission on these slots reads."""
        return total(WIDTH, as_bytes(constellations)) // self.num_codewords

    def encode(self, bits: Bits) -> Bits:
        """uint8[B, num_bits] → uint8[B, total width]: the coded bits of the first transmission's slots."""
        labels, information = self._information(bits)
        rest = self._read(information, self._word_labels, self.first_length - self._word_labels)
        others = _spread(rest, self._width - self._num_labels)
        if not self._num_labels:
            return others
        coded = np.empty((len(bits), self._width), np.uint8)
        _sort(coded, labels, others, self._slots, WIDTH, AMPLITUDE_BITS, True)
        return coded

    def encode_more(self, bits: Bits, start: int, constellations: Array) -> Bits:
        """The coded bits of a later transmission, from `start` in the buffer, on slots without shaping."""
        more = self._read(self._information(bits)[1], start, self.length_on(constellations))
        return _spread(more, total(WIDTH, as_bytes(constellations)))

    def soft_bits(self, llr: Array) -> Array:
        """The LLRs of the first transmission's slots → float32[B · codewords, n], as `decode` takes them."""
        if llr.shape[1] != self._width:
            raise ValueError(f"these slots have {self._width} LLRs, not {llr.shape[1]}")
        llr = kernel_input(llr, np.float32)
        if not self._num_labels:
            return self._unwind(self._by_codeword(llr), 0)
        in_order = np.empty((len(llr), self._num_labels), np.float32)
        others = np.empty((len(llr), self._width - self._num_labels), np.float32)
        _sort(llr, in_order, others, self._slots, WIDTH, AMPLITUDE_BITS, False)
        # Zeros fill the last codeword's labels, and so are known.
        labels = np.full((len(llr), self.num_codewords * self._word_labels), np.inf, np.float32)
        labels[:, : self._num_labels] = _gather(in_order)
        rest = self._by_codeword(others)
        return self._unwind(np.concatenate([labels.reshape(len(rest), self._word_labels), rest], axis=1), 0)

    def combine(self, soft: Array, llr: Array, start: int) -> Array:
        """Add the LLRs of a later transmission to the soft bits so far."""
        total = self._unwind(self._by_codeword(llr), start, soft.shape[1])
        total[:, : soft.shape[1]] += soft
        return total

    def decode(self, soft: Array) -> Bits:
        """Soft bits → uint8[B, num_bits]: the best guess, right or not."""
        information, rows = self.codeword.decode(soft), len(soft) // self.num_codewords
        if self._num_labels:
            start, stop = self._punctured, self._punctured + self._word_labels
            labels = _spread(
                information[:, start:stop].reshape(rows, -1)[:, : self._num_labels], self._num_labels
            )
            data = np.concatenate([information[:, :start], information[:, stop:]], axis=1).reshape(rows, -1)
            bits = np.concatenate([shaping.unmatch(labels, self._num_matched, self._slots), data], axis=1)
        else:
            bits = information.reshape(rows, -1)
        return bits[:, : self.num_bits] ^ pseudo_random_bits(self.num_bits)

    def _information(self, bits: Bits) -> tuple[Bits, Bits]:
        """The labels in slot order, and each codeword's information bits. Scrambling makes the data uniform."""
        bits = bits ^ pseudo_random_bits(self.num_bits)
        data = self._split(bits[:, self._num_matched :], self._word_data)
        if not self._num_labels:
            return bits[:, :0], data
        labels = shaping.match(bits[:, : self._num_matched], self._slots)
        parts = (
            data[:, : self._punctured],
            self._split(_gather(labels), self._word_labels),
            data[:, self._punctured :],
        )
        return labels, np.concatenate(parts, axis=1)

    def _split(self, bits: Bits, size: int) -> Bits:
        if not size:
            return np.zeros((len(bits) * self.num_codewords, 0), np.uint8)
        return split(bits, self.num_codewords, size)

    def _read(self, information: Bits, start: int, count: int) -> Bits:
        """uint8[B, codewords · count] from each codeword's circular buffer."""
        buffer = self.codeword.encode(information, self._punctured + start + count)[:, self._punctured :]
        wraps = start + count > buffer.shape[1]
        bits = (
            buffer.take(np.arange(start, start + count) % buffer.shape[1], axis=1)
            if wraps
            else buffer[:, start:]
        )
        return bits.reshape(len(bits) // self.num_codewords, self.num_codewords * count)

    def _by_codeword(self, llr: Array) -> Array:
        count = llr.shape[1] // self.num_codewords
        return _gather(llr)[:, : count * self.num_codewords].reshape(len(llr) * self.num_codewords, count)

    def _unwind(self, llr: Array, start: int, least: int = 0) -> Array:
        period = self.codeword.length - self._punctured
        return unwind(llr, start, period, self._punctured, max(least, self.codeword.size))


def _spread(bits: Bits, width: int) -> Bits:
    """Interleave rows of up to `width` bits over `width` places, so that each codeword meets the whole band."""
    spread = np.zeros((len(bits), width), np.uint8)
    _interleave(kernel_input(bits, np.uint8), spread, golden_stride(width), True)
    return spread


def _gather(spread: Array) -> Array:
    """The inverse of `_spread`."""
    values = np.empty(spread.shape, spread.dtype)
    _interleave(values, kernel_input(spread), golden_stride(spread.shape[1]), False)
    return values


@numba.njit(cache=True)
def _interleave(values: Array, spread: Array, stride: int, forward: bool) -> None:
    """`scrambling.interleaver`'s permutation, without the array of positions, which would take longer to make."""
    width, step = np.uint64(spread.shape[1]), np.uint64(stride)
    for row in range(len(values)):
        near, far, at = values[row], spread[row], np.uint64(0)
        for i in range(len(near)):
            if forward:
                far[at] = near[i]
            else:
                near[i] = far[at]
            at = min(at + step, at + step - width)  # unsigned, so the second is huge unless it has wrapped


@numba.njit(cache=True)
def _sort(
    coded: Array, labels: Array, others: Array, slots: Array, widths: Array, label_widths: Array, merge: bool
) -> None:
    """Sort the slots' coded bits into labels and others or, with `merge`, the reverse."""
    for row in range(len(coded)):
        whole, label, other = coded[row], labels[row], others[row]
        at = at_label = at_other = 0
        for number in slots:
            # A shaped slot is twice a sign and its labels, and any other slot one run of other bits.
            count = label_widths[number]
            for _ in range(2 if count else widths[number]):
                if merge:
                    whole[at] = other[at_other]
                    for bit in range(count):
                        whole[at + 1 + bit] = label[at_label + bit]
                else:
                    other[at_other] = whole[at]
                    for bit in range(count):
                        label[at_label + bit] = whole[at + 1 + bit]
                at, at_label, at_other = at + 1 + count, at_label + count, at_other + 1
