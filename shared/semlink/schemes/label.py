"""`label`: each class has a codeword, and rx picks the likeliest. It is the bound for one fixed task."""

from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax

from semlink.core.arrays import Array, to_bits
from semlink.core.decoded import Decoded
from semlink.errors import InvalidInputError
from semlink.link.framing.slots import Observation
from semlink.link.segments import Digital
from semlink.phy.qam import BPSK, MODULATIONS, Modulation
from semlink.phy.scrambling import pseudo_random_bits
from semlink.plugins.registry import register
from semlink.schemes.base.context import Context
from semlink.schemes.base.features import TASK_DEFAULTS, uses_to_fill
from semlink.schemes.base.symbols import Encoded, SymbolScheme
from semlink.sources.source import Source

MAX_SLOTS = 2048


@register
class Label(SymbolScheme):
    """tx classifies, and sends only the class."""

    name = "label"
    defaults: ClassVar[dict[str, Any]] = TASK_DEFAULTS
    returns = ()
    warm_up_fields = ({},)

    def encode(self, source: Source, context: Context) -> Encoded:
        task = context.task
        codeword = _codewords(context)[task.probabilities(task.encode(source)).argmax()]
        return Encoded([Digital(codeword, _modulation(context))], _label_bits(context), code="codebook")

    def decode(self, observation: Observation, context: Context) -> Decoded:
        codewords, modulation = _codewords(context), _modulation(context)
        llr = observation.first(modulation.num_symbols(codewords.shape[1])).llr(modulation)
        return Decoded(top=context.task.rank(softmax(-(codewords @ llr))))


def _modulation(context: Context) -> Modulation:
    return MODULATIONS["qpsk"] if MODULATIONS["qpsk"] in context.state.modulations else BPSK


def _label_bits(context: Context) -> int:
    return (len(context.task.manifest.classes) - 1).bit_length()


def _codewords(context: Context) -> Array:
    """[classes, bits]: the class's number, then pseudo-random bits."""
    count, label_bits, modulation = (
        len(context.task.manifest.classes),
        _label_bits(context),
        _modulation(context),
    )
    extra = min(uses_to_fill(context.link), MAX_SLOTS) * modulation.bits - label_bits
    if extra < 0:
        needed = modulation.num_symbols(label_bits)
        raise InvalidInputError(f"max_channel_uses is too small: {count} classes need {needed}")
    numbers = to_bits(np.arange(count), label_bits).reshape(count, -1)
    return np.hstack([numbers, pseudo_random_bits(count * extra, "labels").reshape(count, extra)])
