"""How intelligible a clip is when it arrives, and how near its waveform is."""

import math
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from semlink.core.arrays import Array
from semlink.core.memo import Remembered
from semlink.core.reply import Reply
from semlink.metrics.base import Metric
from semlink.plugins.registry import register
from semlink.sources.audio.stoi import Reference, estoi, stoi

PERFECT_DB = 100.0
"""What an exact clip counts as, so that a mean stays finite."""
BLOCK_SAMPLES = 1 << 16

_reference = Remembered(Reference.of)


@Remembered
def _envelopes(received: Array, reference: Reference) -> Array:
    return reference.envelopes_of(received)


class Intelligibility(Metric):
    """1 for the same clip, and 0 for a lost one. There is none for a clip with less than about 0.4 s of sound."""

    score: ClassVar[Callable[[Array, Array], float]]
    better = "higher"
    needs = "audio"
    least = -1
    most = 1

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        if (reference := _reference(sent, reply.audio.sample_rate_hz)) is None:
            return None
        return type(self).score(reference.envelopes, _envelopes(received, reference))


@register
class Stoi(Intelligibility):
    name = "stoi"
    label = "STOI"
    score = stoi
    rank = 31


@register
class Estoi(Intelligibility):
    name = "estoi"
    label = "ESTOI"
    score = estoi
    rank = 32


@register
class Sdr(Metric):
    """10 log₁₀(‖sent‖² / ‖received − sent‖²), as in DeepSC-S. Unlike BSS Eval's, it forgives no gain or filter."""

    name = "sdr_db"
    label = "SDR (dB)"
    better = "higher"
    needs = "audio"
    most = PERFECT_DB
    rank = 35

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        signal = error = 0.0
        for start in range(0, len(sent), BLOCK_SAMPLES):
            block = sent[start : start + BLOCK_SAMPLES].astype(float)
            signal += np.square(block).sum()
            error += np.square(block - received[start : start + BLOCK_SAMPLES]).sum()
        if not signal:
            return None
        return min(10 * math.log10(signal / error), PERFECT_DB) if error else PERFECT_DB
