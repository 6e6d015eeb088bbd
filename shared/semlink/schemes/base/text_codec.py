"""The base of an analog scheme for text, such as DeepSC."""

from typing import Any, ClassVar

from semlink.schemes.base.codec import Codec


class TextCodec(Codec):
    """A `Codec` from a `str`, and back to one. Both ends know `context.size.num_words`.

    With no budget it gets DeepSC's 8 channel uses a word.

    >>> import numpy as np, semlink
    >>> @semlink.register
    ... class YesOrNo(semlink.TextCodec):
    ...     name = "yes-or-no"
    ...     def encode(self, text, context):
    ...         return np.array([1 if word == "yes" else -1 for word in text.split()], complex)
    ...     def decode(self, symbols, snr, context):
    ...         return " ".join("yes" if symbol.real > 0 else "no" for symbol in symbols)
    >>> reply = semlink.transmit(text="yes no maybe yes", scheme="yes-or-no", channel="ideal")
    >>> reply.text.received, reply.metrics["bleu_1"]
    ('yes no no yes', 0.75)
    """

    source_kind = "text"
    defaults: ClassVar[dict[str, Any]] = {
        "uses_per_word": 8,
        "max_channel_uses": None,
        "bandwidth_ratio": None,
    }
