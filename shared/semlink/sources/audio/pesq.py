"""PESQ (ITU-T P.862), by the standard's own C code in the package `pesq`."""

import importlib.util

import numpy as np

from semlink.core.arrays import Array
from semlink.core.cancellation import stop_if_abandoned
from semlink.core.reply import Reply
from semlink.errors import InvalidInputError
from semlink.metrics.base import Metric
from semlink.plugins.registry import register
from semlink.sources.audio.pieces import spoken_pieces
from semlink.sources.audio.resampling import resample

NARROWBAND_HZ, WIDEBAND_HZ = 8000, 16_000
LEAST_MOS = 1.0
MAX_PIECE_S = 19
"""The C code overruns its table of 50 utterances. One takes at least 0.388 s with its pause, so these have fewer."""


@register
class Pesq(Metric):
    """MOS-LQO: wideband (P.862.2) from 16 kHz up, and else narrowband (P.862.1). A lost clip scores 1."""

    name = "pesq"
    label = "PESQ"
    better = "higher"
    needs = "audio"
    opt_in = True
    least = LEAST_MOS
    most = 4.65
    rank = 33

    @classmethod
    def check_installed(cls) -> None:
        if importlib.util.find_spec("pesq") is None:
            raise InvalidInputError(
                "metrics=pesq needs the pesq extra, whose ITU code is not free: pip install '.[pesq]' in the checkout"
            )

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        return pesq(sent, received, reply.audio.sample_rate_hz)


def pesq(sent: Array, received: Array, sample_rate_hz: int) -> float | None:
    """The mean over a long clip's pieces, by their lengths. None if PESQ finds no utterance in the clean clip."""
    rate_hz = WIDEBAND_HZ if sample_rate_hz >= WIDEBAND_HZ else NARROWBAND_HZ
    scores, lengths = [], []
    for piece in spoken_pieces(sent, sample_rate_hz, MAX_PIECE_S):
        stop_if_abandoned()
        clean, degraded = (resample(clip[piece], sample_rate_hz, rate_hz) for clip in (sent, received))
        score = _score(clean, degraded, rate_hz)
        if score or _score(clean, clean, rate_hz):  # what arrived never decides whether a piece counts
            scores.append(score or LEAST_MOS)
            lengths.append(len(clean))
    return float(np.average(scores, weights=lengths)) if scores else None


def _score(clean: Array, degraded: Array, rate_hz: int) -> float | None:
    """None where the C code gives an error's number or NaN: under 0.25 s, with no utterance, or with no signal."""
    import pesq as itu

    if not degraded.any():
        return None
    mode = "wb" if rate_hz == WIDEBAND_HZ else "nb"
    score = itu.pesq(rate_hz, clean, degraded, mode, itu.PesqError.RETURN_VALUES)
    return score if score >= LEAST_MOS else None
