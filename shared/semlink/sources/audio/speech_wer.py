"""The word error rate of a recogniser, which needs no transcript of the clip."""

import hashlib
import unicodedata
from functools import lru_cache

from semlink.core.arrays import Array
from semlink.core.reply import Reply
from semlink.metrics.base import Metric
from semlink.models.checkpoints import WHISPER
from semlink.plugins.registry import register
from semlink.sources.audio import whisper
from semlink.sources.audio.pieces import spoken_pieces
from semlink.sources.audio.resampling import resample
from semlink.sources.text.alignment import edit_distance
from semlink.sources.text.words import words

LEAST_DURATION_S = 0.25
"""The recogniser always writes something, even for a clip too short to hold a word."""
KEPT_WINDOWS = 1 << 14
APOSTROPHES = dict.fromkeys(map(ord, "'\N{RIGHT SINGLE QUOTATION MARK}"))


@register
class SpeechWer(Metric):
    """whisper-tiny's reading of what arrived, against its own reading of the clean clip.

    A clip scores at most 1, as a lost one does, so that words made up from noise cannot outweigh the other clips.
    """

    name = "speech_wer"
    label = "Word error rate (whisper-tiny)"
    better = "lower"
    needs = "audio"
    opt_in = True
    least = 0
    most = 1
    rank = 34

    @classmethod
    def own_fingerprint(cls) -> dict[str, str]:
        return {WHISPER.repo: WHISPER.sha256}

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        return speech_wer(sent, received, reply.audio.sample_rate_hz)

    def sample_size(self, reply: Reply) -> int:
        """So a trial's figure is all its errors over all its words."""
        readings = _clean_readings(reply.audio.compared[0], reply.audio.sample_rate_hz)
        return sum(len(plain_words(clean.text)) for _, clean in readings)


def speech_wer(sent: Array, received: Array, sample_rate_hz: int) -> float | None:
    """None if the clean clip has no words. Both clips are cut at the same pauses, and read in the same language."""
    spoken, heard = [], []
    for piece, clean in _clean_readings(sent, sample_rate_hz):
        spoken += plain_words(clean.text)
        if received[piece].any():
            heard += plain_words(_transcript(received[piece], sample_rate_hz, clean.language).text)
    return min(edit_distance(spoken, heard) / len(spoken), 1) if spoken else None


def plain_words(text: str) -> list[str]:
    """Without letter case and punctuation.

    >>> plain_words(" Don't—it's well-known, Mr. Hale!")
    ['dont', 'its', 'well', 'known', 'mr', 'hale']
    """
    folded = unicodedata.normalize("NFKC", text).casefold().translate(APOSTROPHES)
    return words("".join(" " if unicodedata.category(one)[0] in "PS" else one for one in folded))


def _clean_readings(clip: Array, sample_rate_hz: int) -> list[tuple[slice, whisper.Transcript]]:
    if len(clip) < LEAST_DURATION_S * sample_rate_hz:
        return []
    pieces = spoken_pieces(clip, sample_rate_hz, whisper.WINDOW_S)
    return [(piece, _transcript(clip[piece], sample_rate_hz, None)) for piece in pieces]


def _transcript(window: Array, sample_rate_hz: int, language: int | None) -> whisper.Transcript:
    """Kept by content: a sweep sends each clean clip many times, and a digital link often delivers the same one."""
    known = _transcripts(hashlib.sha256(window.tobytes()).digest(), sample_rate_hz)
    if language not in known:
        transcript = whisper.transcribe(resample(window, sample_rate_hz, whisper.RATE_HZ), language)
        known[language] = known[transcript.language] = transcript
    return known[language]


@lru_cache(maxsize=KEPT_WINDOWS)
def _transcripts(_digest: bytes, _sample_rate_hz: int) -> dict[int | None, whisper.Transcript]:
    """One window's, by the language that was asked for."""
    return {}
