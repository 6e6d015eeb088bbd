"""The language model's tokens as bytes. rx needs only these bytes, so tx may cut a text into tokens in any way."""

from functools import cache

from semlink.models.checkpoints import SMOLLM_TOKENIZER, fetch

MODEL_TOKENS = 49_152
PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
"""The tokenizer's file writes these bytes as their Latin-1 characters, and the others from U+0100 on."""
NUM_SYMBOLS = MODEL_TOKENS + 256
"""The tokens, and then each byte by itself: the model has no token for 21 of them."""


class Vocabulary:
    def __init__(self) -> None:
        from tokenizers import Tokenizer  # slow to import

        self._tokenizer = Tokenizer.from_file(str(fetch(SMOLLM_TOKENIZER)))
        others = (byte for byte in range(256) if byte not in PRINTABLE)
        to_latin_1 = {0x100 + place: byte for place, byte in enumerate(others)}
        names = map(self._tokenizer.id_to_token, range(MODEL_TOKENS))
        self._bytes = [str(name).translate(to_latin_1).encode("latin-1") for name in names]
        self._bytes += [bytes([byte]) for byte in range(256)]
        self.line_break = self._bytes.index(b"\n")
        """What the model reads before each text."""
        self.gap = self._bytes.index(b" ...")
        """What the model reads in place of words that were left out, and of a byte that it has no token for."""

    def symbols(self, text: str) -> list[int]:
        """Symbols whose bytes are exactly the text's UTF-8."""
        tokens = self._tokenizer.encode(text, add_special_tokens=False).ids
        if self.join(tokens) == text.encode():
            return tokens
        if len(text) == 1:
            return [MODEL_TOKENS + byte for byte in text.encode()]
        return self.symbols(text[: len(text) // 2]) + self.symbols(text[len(text) // 2 :])

    def join(self, symbols: list[int]) -> bytes:
        return b"".join(self._bytes[symbol] for symbol in symbols)


@cache
def vocabulary() -> Vocabulary:
    return Vocabulary()
