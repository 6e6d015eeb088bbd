"""The baselines: Huffman's code over bytes, and Brotli. A text that does not fit is cut after a whole word.

huffman:  which table (1 bit) | each byte's codeword
brotli:   the stream
"""

import heapq
from abc import abstractmethod
from bisect import bisect_right
from functools import cache

import brotli
import numpy as np

from semlink.core.arrays import Bits, pack, unpack
from semlink.schemes.text import fitted
from semlink.schemes.text.coder import Coder, pieces_of
from semlink.sources.source import Source
from semlink.sources.text.lines import MAX_BYTES

PRINTABLE_SHARE, OTHER_SHARE = 1000, 10_000
"""The second table, for any text, adds one in so many of the training text's bytes to each byte's count."""
BROTLI_WINDOW_BITS = 16
"""It holds the longest text, and has the shortest header."""


class Truncating(Coder):
    @abstractmethod
    def compress(self, text: bytes) -> Bits: ...

    def encode(self, source: Source, max_bits: int) -> Bits | None:
        pieces = pieces_of(source.text)

        @cache
        def start(count: int) -> Bits:
            return self.compress("".join(pieces[:count]).encode())

        if len(start(len(pieces))) <= max_bits:
            return start(len(pieces))
        count = bisect_right(range(1, len(pieces)), max_bits, key=lambda count: len(start(count)))
        return start(count) if count else None


class Huffman(Truncating):
    bits_a_word = 25

    def compress(self, text: bytes) -> Bits:
        codes = (
            f"{number}" + "".join(table[byte] for byte in text) for number, table in enumerate(_tables())
        )
        return np.frombuffer(min(codes, key=len).encode(), np.uint8) - np.uint8(ord("0"))

    def decode(self, bits: Bits) -> list[bytes] | None:
        known, text, word = {code: byte for byte, code in enumerate(_tables()[bits[0]])}, bytearray(), ""
        for bit in bits[1:].tolist():
            if (word := f"{word}{bit}") in known:
                text.append(known[word])
                word = ""
        return None if word else [bytes(text)]


class Brotli(Truncating):
    bits_a_word = 30

    def compress(self, text: bytes) -> Bits:
        """On a sentence, the highest quality is not always the shortest."""
        streams = (
            brotli.compress(text, brotli.MODE_TEXT, each, BROTLI_WINDOW_BITS) for each in (5, 9, 10, 11)
        )
        return unpack(min(streams, key=len))

    def decode(self, bits: Bits) -> list[bytes] | None:
        decompressor = brotli.Decompressor()
        try:
            text = decompressor.process(pack(bits), output_buffer_limit=2 * MAX_BYTES)
        except brotli.error:
            return None
        return [text] if decompressor.is_finished() else None


@cache
def _tables() -> list[list[str]]:
    counts = fitted.counts()["bytes"].tolist()
    shares = (
        PRINTABLE_SHARE if chr(byte).isprintable() and byte < 128 else OTHER_SHARE for byte in range(256)
    )
    broad = [count + 1 + sum(counts) // share for count, share in zip(counts, shares, strict=True)]
    return [huffman_code([count + 1 for count in counts]), huffman_code(broad)]


def huffman_code(counts: list[int]) -> list[str]:
    """Each symbol's codeword. Of equal counts, the lower symbol merges first."""
    codewords = [""] * len(counts)
    heapq.heapify(trees := [(count, [symbol]) for symbol, count in enumerate(counts)])
    while len(trees) > 1:
        first, second = heapq.heappop(trees), heapq.heappop(trees)
        for bit, (_, symbols) in zip("01", (first, second), strict=True):
            for symbol in symbols:
                codewords[symbol] = bit + codewords[symbol]
        heapq.heappush(trees, (first[0] + second[0], first[1] + second[1]))
    return codewords
