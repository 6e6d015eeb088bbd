"""`text`: a codec's bits in the fewest packets.

packet:  up to 32,767 of the codec's bits | a 0, unless it is the last
"""

from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from semlink.core import config
from semlink.core.arrays import Bits
from semlink.core.decoded import Decoded
from semlink.link.framing.packets import PACKET_OVERHEAD_BITS, Packet
from semlink.link.framing.readout import MAX_PACKET_BITS
from semlink.models.checkpoints import SMOLLM
from semlink.plugins.registry import register
from semlink.schemes.base.context import Context
from semlink.schemes.base.packets import PACKET_DEFAULTS, PacketScheme
from semlink.schemes.text import fitted
from semlink.schemes.text.baselines import Brotli, Huffman
from semlink.schemes.text.coder import Coder
from semlink.schemes.text.lm import LanguageModelCoder
from semlink.schemes.text.model import KNOWN_ANSWER
from semlink.schemes.text.rebuilding import rebuild
from semlink.sources.source import Source
from semlink.sources.text.words import words

CODERS: dict[str, Coder] = {"lm": LanguageModelCoder(), "huffman": Huffman(), "brotli": Brotli()}
CONTENT_BITS = MAX_PACKET_BITS - 1


class TextConfig(config.Config):
    codec: Annotated[str, *config.choice(CODERS)] = Field(
        "lm", description="lm is arithmetic coding under a language model. The others are baselines."
    )
    guess: bool = Field(
        True,
        description="rx has the language model guess the words that were left out. A baseline's default is false.",
    )


@register
class Text(PacketScheme):
    """A text under a language model: exact if the budget allows, and else without the words that matter least."""

    name = source_kind = "text"
    Config = TextConfig
    defaults: ClassVar[dict[str, Any]] = PACKET_DEFAULTS | {"budget_bits": None, "max_retransmissions": 4}
    all_or_nothing = True

    @classmethod
    def configure(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {"guess": given.get("codec", "lm") == "lm"} | super().configure(given)

    @classmethod
    def model_hashes(cls, values: Any) -> dict[str, str]:
        """Ends that differ in these are refused. The self-test's answer stands for the graph and the prefixes."""
        hashes = {"model:text-huffman": fitted.byte_counts_hash()} if values.codec == "huffman" else {}
        if values.codec == "lm" or values.guess:
            hashes |= {f"model:{SMOLLM.repo}": SMOLLM.sha256, "model:text-self-test": KNOWN_ANSWER}
        return hashes

    def known_bits(self, source: Source) -> int:
        return CODERS[self.config.codec].bits_a_word * len(words(source.text)) + PACKET_OVERHEAD_BITS

    def encode(self, source: Source, context: Context) -> list[Packet]:
        whole, rest = divmod(context.budget_bits or 0, MAX_PACKET_BITS + PACKET_OVERHEAD_BITS)
        max_bits = whole * CONTENT_BITS + max(rest - PACKET_OVERHEAD_BITS, 0)
        if not max_bits or (bits := CODERS[self.config.codec].encode(source, max_bits)) is None:
            return []
        *full, last = (bits[start : start + CONTENT_BITS] for start in range(0, len(bits), CONTENT_BITS))
        return [*(Packet(np.append(part, np.uint8(0)), side_bits=1) for part in full), Packet(last)]

    def decode(self, packets: dict[int, tuple[Bits, bool]], context: Context) -> Decoded:
        if (bits := _join(packets)) is None:
            return Decoded()
        coder = CODERS[self.config.codec]
        runs = coder.decode(bits)
        text = runs and rebuild(runs, context.size.num_words, self.config.guess, coder.style(bits))
        if not text:
            return Decoded(reason="its bits are not those of a text of that many words")
        return Decoded(text=text)


def _join(packets: dict[int, tuple[Bits, bool]]) -> Bits | None:
    """The codec's bits, if all of them are here and intact."""
    parts: list[Bits] = []
    while len(parts) in packets and packets[len(parts)][1]:
        bits = packets[len(parts)][0]
        parts.append(bits[:CONTENT_BITS])
        if len(bits) <= CONTENT_BITS:
            return np.concatenate(parts)
    return None
