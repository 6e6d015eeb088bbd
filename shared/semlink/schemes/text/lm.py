"""Arithmetic coding under the language model. A text that does not fit gives up the words that matter least.

symbols:  the style | the form | the tokens of a space and the text, with one `GAP` for each run left out

The form says whether any `GAP` may follow and, if so, whether the text's end is missing too. Recordings depend
on the frequencies here.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from semlink.core.arrays import Array, Bits, pack
from semlink.core.memo import RecentArrays, Remembered
from semlink.schemes.text import arithmetic
from semlink.schemes.text.arithmetic import Interval
from semlink.schemes.text.coder import Coder, pieces_of
from semlink.schemes.text.importance import importance
from semlink.schemes.text.model import Reader, style_of
from semlink.schemes.text.selection import Frontier, frontier
from semlink.schemes.text.vocabulary import MODEL_TOKENS, NUM_SYMBOLS, vocabulary
from semlink.sources.source import Source
from semlink.sources.text.lines import MAX_BYTES

GAP = NUM_SYMBOLS
NO_GAPS, GAPS, GAPS_AND_CUT = range(3)
STYLE_FREQUENCIES, FORM_FREQUENCIES = np.array([7, 1]), np.array([3, 1, 1])
TOKENS_A_GAP = 5
"""In a text with gaps, the odds against one, wherever there was none just before."""
GAP_BITS = 3.5
"""About what a gap costs, with its share of what the tokens pay for being none."""
MAX_TRIES = 3
"""Choices of words that are coded for one budget."""

_decoded = RecentArrays(8 << 20)
"""At rx, the symbols of bits that it has decoded before: a sweep sends the same ones at many SNRs."""


class LanguageModelCoder(Coder):
    bits_a_word = 9

    def encode(self, source: Source, max_bits: int) -> Bits | None:
        return _encoder(source).within(max_bits)

    def decode(self, bits: Bits) -> list[bytes] | None:
        if (symbols := _decoded.get(key := (pack(bits), len(bits)))) is None:
            _decoded.store(key, symbols := np.fromiter(_read_symbols(bits), np.int32))
        runs = [
            vocabulary().join(run[run != GAP].tolist())
            for run in np.split(symbols, np.flatnonzero(symbols == GAP))
        ]
        return [runs[0].removeprefix(b" "), *runs[1:]]

    def style(self, bits: Bits) -> int:
        return _read_head(arithmetic.Decoder(bits))[0]


def _read_head(decoder: arithmetic.Decoder) -> list[int]:
    """The style and the form."""
    return [0 if decoder.has_ended else decoder.read(each) for each in (STYLE_FREQUENCIES, FORM_FREQUENCIES)]


def _read_symbols(bits: Bits) -> Iterator[int]:
    """It stops past the longest text's length, which only bits that tx did not make can reach."""
    decoder = arithmetic.Decoder(bits)
    style, form = _read_head(decoder)
    reader, symbol, length = Reader(style), vocabulary().line_break, 0
    while not decoder.has_ended and length <= MAX_BYTES + 1:
        frequencies = reader.after([symbol])
        yield (symbol := decoder.read(_frequencies(frequencies, form != NO_GAPS and symbol != GAP)))
        length += 0 if symbol == GAP else len(vocabulary().join([symbol]))
    if form == GAPS_AND_CUT:
        yield GAP


def _intervals(style: int, symbols: list[int]) -> list[Interval]:
    has_gaps, before = GAP in symbols, [vocabulary().line_break, *symbols[:-1]]
    rows = zip(symbols, Reader(style).read(before), before, strict=True)
    return [Interval.of(symbol, _frequencies(row, has_gaps and last != GAP)) for symbol, row, last in rows]


def _frequencies(of_tokens: Array, gap_may_follow: bool) -> Array:
    """Of every symbol. Each token and byte has at least 1, so any text can be coded."""
    frequencies = np.ones(NUM_SYMBOLS + 1, np.int64)
    frequencies[:MODEL_TOKENS] += of_tokens
    frequencies[GAP] = frequencies[:GAP].sum() // TOKENS_A_GAP * gap_may_follow
    return frequencies


@cache
def _bits_after_a_gap(style: int) -> Array:
    """Of each symbol, with no other context."""
    frequencies = _frequencies(Reader(style).after([vocabulary().line_break, GAP]), False)[:GAP]
    return np.log2(frequencies.sum() / frequencies)


@dataclass(frozen=True)
class _Coded:
    """Some of a text's words, under the model. Any beginning of them can be sent."""

    style: int
    num_words: int
    """Of the whole text."""
    kept: Sequence[int]
    intervals: list[Interval]
    ends: Array
    """For each kept word, the number of intervals up to its end."""

    def _head(self, count: int) -> list[Interval]:
        if self.kept[-1] == len(self.kept) - 1:
            form = NO_GAPS
        else:
            form = GAPS if self.kept[count - 1] == self.num_words - 1 else GAPS_AND_CUT
        return [Interval.of(self.style, STYLE_FREQUENCIES), Interval.of(form, FORM_FREQUENCIES)]

    @cached_property
    def information(self) -> Array:
        """The bits up to the end of each word."""
        head = sum(interval.information for interval in self._head(1))
        return head + np.cumsum([interval.information for interval in self.intervals])[self.ends - 1]

    def longest_start(self, max_bits: int) -> tuple[int, Bits | None]:
        """The most words that fit, and their code."""
        count = most = int(np.searchsorted(self.information, max_bits + arithmetic.LUCKY_BITS))
        while count:
            bits = arithmetic.encode(self._head(count) + self.intervals[: self.ends[count - 1]])
            if len(bits) <= max_bits:
                return count, bits
            # The steps grow, since a text that repeats itself may have thousands of words within a few bits.
            count -= max(min((most - count) // 4, count // 2), 1)
        return 0, None


class _Encoder:
    """One text at tx. The model reads each choice of its words once, whatever the budgets."""

    def __init__(self, text: str) -> None:
        self._style = style_of(text)
        self._pieces = pieces_of(f" {text}")
        self._symbols = [vocabulary().symbols(piece) for piece in self._pieces]
        self._choices: dict[tuple[int, ...], _Coded] = {}
        self._whole = self._coded(tuple(range(len(self._pieces))))

    def within(self, max_bits: int) -> Bits | None:
        """The estimates choose the words, and the model's error on each try corrects the next."""
        count, best = self._whole.longest_start(max_bits)
        if count == len(self._pieces):
            return best
        choices, worth, error = self._frontier, self._importance[:count].sum(), 0.0
        untried = np.ones(len(choices.bits), bool)
        for _ in range(MAX_TRIES):
            hopeful = np.flatnonzero(
                untried & (choices.bits + error <= max_bits) & (choices.importance > worth + 1e-6)
            )
            if not len(hopeful):
                break
            coded, untried[hopeful[-1]] = self._coded(choices.kept(hopeful[-1])), False
            error = coded.information[-1] - choices.bits[hopeful[-1]]
            count, bits = coded.longest_start(max_bits)
            if (achieved := self._importance[list(coded.kept[:count])].sum()) > worth:
                worth, best = achieved, bits
        return best

    def _coded(self, kept: tuple[int, ...]) -> _Coded:
        if kept not in self._choices:
            pairs = zip((-1, *kept), kept, strict=False)
            words = [[GAP] * (position > last + 1) + self._symbols[position] for last, position in pairs]
            intervals = _intervals(self._style, [symbol for word in words for symbol in word])
            ends = np.cumsum(list(map(len, words)))
            self._choices[kept] = _Coded(self._style, len(self._pieces), kept, intervals, ends)
        return self._choices[kept]

    @cached_property
    def _importance(self) -> Array:
        return importance([piece.strip() for piece in self._pieces])

    @cached_property
    def _frontier(self) -> Frontier:
        """After a gap, only a word's first token is taken to cost more."""
        in_context = np.diff(self._whole.information, prepend=0)
        firsts = self._whole.ends - list(map(len, self._symbols))
        usual = np.array([self._whole.intervals[first].information for first in firsts])
        after_gap = _bits_after_a_gap(self._style)[[symbols[0] for symbols in self._symbols]]
        return frontier(in_context, in_context - usual + after_gap, self._importance, GAP_BITS)


@Remembered
def _encoder(source: Source) -> _Encoder:
    return _Encoder(source.text)
