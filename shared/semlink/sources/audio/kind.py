"""A clip, whose length and sample rate both ends know."""

import os
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from semlink.core import config, notebook
from semlink.core.arrays import Array
from semlink.core.blobs import Blob
from semlink.core.reply import ReplyPart
from semlink.plugins.registry import register
from semlink.sources.audio import files, spectrogram
from semlink.sources.audio.synthetic import voice
from semlink.sources.kind import Input, Size, SourceKind

LEAST_RATE_HZ, DEFAULT_RATE_HZ, MAX_RATE_HZ = 8000, 16_000, 48_000
EXAMPLE_DURATION_S = 2
MAX_DECODED_PEAK = 1e30
"""What a decoder makes of noise is scored as it is, unclipped. Up to this, it can be filtered in float32."""
MAX_SHOWN_S = 30
"""A notebook stores what it shows."""


class AudioFields(config.Config):
    """How a clip is read, and its budget."""

    audio_rate_hz: int = Field(
        DEFAULT_RATE_HZ,
        ge=LEAST_RATE_HZ,
        le=MAX_RATE_HZ,
        description="A clip is mixed down to one channel and resampled to this rate, at which it is scored.",
    )
    uses_per_second: float | None = Field(
        None, gt=0, le=1e6, description="A cap on the channel uses for each second of a clip."
    )


class AudioSize(Size):
    shape: tuple[PositiveInt]
    sample_rate_hz: int = Field(ge=LEAST_RATE_HZ, le=MAX_RATE_HZ)

    @property
    def duration_s(self) -> float:
        return self.shape[0] / self.sample_rate_hz

    @model_validator(mode="after")
    def _is_within_the_limit(self) -> "AudioSize":
        if self.duration_s > files.MAX_DURATION_S:
            raise ValueError(f"a clip may last up to {files.MAX_DURATION_S // 60} minutes")
        return self

    def __str__(self) -> str:
        """With digits enough to tell two clips apart that differ by one sample."""
        return f"{self.duration_s:.9g} s at {self.sample_rate_hz:,} Hz"


class ReceivedAudio(ReplyPart):
    suffix = ".wav"

    wav_base64: Blob | None = Field(description="A WAV file of 32-bit floats. A lost clip is silence.")
    sample_rate_hz: int
    duration_s: float

    @property
    def samples(self) -> Array:
        """The received clip: float32 [samples]."""
        return self.compared[1] if self.wav_base64 is None else files.read_back(self.wav_base64)[0]

    def file(self) -> bytes | None:
        return self.wav_base64

    def summary(self) -> str:
        return f"{self.duration_s:.4g} s at {self.sample_rate_hz:,} Hz"

    def _repr_html_(self) -> str | None:
        if self.wav_base64 is None:
            return None
        clip, caption = self.samples, "Lost, and scored as silence" if self.lost else "Received"
        if self.duration_s > MAX_SHOWN_S:
            clip, caption = clip[: MAX_SHOWN_S * self.sample_rate_hz], f"{caption}, first {MAX_SHOWN_S} s"
        picture = notebook.figure(spectrogram.to_png(clip, self.sample_rate_hz), caption)
        return picture + notebook.player(files.write(clip, self.sample_rate_hz))


@register
class AudioKind(SourceKind):
    name = "audio"
    noun = "clip"
    plural = "clips"
    one_in_words = "a clip (as audio)"
    inputs: ClassVar[dict[str, Input]] = {
        "audio": Input(f"A clip of up to {files.MAX_DURATION_S // 60} minutes: WAV, FLAC, Ogg or MP3.")
    }
    suffixes = (".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3")
    max_bytes = 192 << 20  # the longest clip as a WAV file of 48 kHz, in 16-bit stereo or 32-bit mono
    rank = 30
    baseline = "speech"
    budgets = frozenset({"uses_per_second"})
    Config = AudioFields
    Size = AudioSize
    Part = ReceivedAudio

    def read(self, data: bytes) -> Array:
        return files.read(data, self.config.audio_rate_hz)

    @classmethod
    def as_file(cls, given: Any) -> bytes:
        if isinstance(given, str | bytes | os.PathLike):
            return super().as_file(given)
        return files.convert(given)

    @classmethod
    def examples(cls) -> tuple[Array, Array]:
        """Two synthetic voices, at the default rate."""
        first, second = (voice(EXAMPLE_DURATION_S, DEFAULT_RATE_HZ, seed) for seed in (0, 1))
        return first, second

    def size_of(self, value: Array) -> AudioSize:
        return AudioSize(shape=(len(value),), sample_rate_hz=self.config.audio_rate_hz)

    def max_channel_uses(self, size: AudioSize) -> int | None:
        if not self.config.uses_per_second:
            return None
        return max(int(self.config.uses_per_second * size.shape[0] / size.sample_rate_hz), 1)

    def check(self, value: Any) -> Array:
        """Integers are refused, since their full scale is not known."""
        if (clip := super().check(value)).dtype.kind != "f":
            raise ValueError("must be real floats, of full scale 1")
        if not -MAX_DECODED_PEAK <= float(clip.min()) <= float(clip.max()) <= MAX_DECODED_PEAK:
            raise ValueError(f"must be finite, and at most {MAX_DECODED_PEAK:g} in size")
        return clip.astype(np.float32, copy=False)

    def guess(self, size: AudioSize) -> Array:
        return np.zeros(size.shape, np.float32)

    def report(self, sent: Array | None, received: Array, brief: bool) -> ReceivedAudio:
        rate_hz = self.config.audio_rate_hz
        return ReceivedAudio(
            wav_base64=None if brief else files.write(received, rate_hz),
            sample_rate_hz=rate_hz,
            duration_s=len(received) / rate_hz,
        )

    @classmethod
    def preview(cls, file: bytes) -> bytes:
        return spectrogram.to_png(*files.read_back(file))
