"""Clips from sound files and from Python's arrays, and WAV files from clips."""

import io
from collections.abc import Iterable, Iterator
from numbers import Real
from typing import Any

import numpy as np

from semlink.core.arrays import Array
from semlink.errors import InvalidInputError, TooLargeError
from semlink.sources.audio.resampling import resample_blocks
from semlink.sources.audio.sound_file import open_stream

MAX_DURATION_S = 15 * 60
MAX_FILE_RATE_HZ = 768_000
MAX_CHANNELS = 1024
"""The most that libsndfile reads."""
MAX_FILE_SAMPLES = 1 << 30
"""Over all channels. It bounds the time that a small file of silence can take to decode."""
MAX_PEAK = 8.0
"""Lossy codecs and float files overshoot full scale, which is 1. Beyond this, the samples are on another scale."""
LEAST_MIX_SHARE = 0.02
"""Channels cancel if their sum has less than this share of the energy that independent ones would give it."""
BLOCK_SAMPLES = 1 << 17
UNKNOWN_LENGTH = (1 << 63) - 1


def read(data: bytes, sample_rate_hz: int) -> Array:
    """A file as float32 [samples] at this rate, mixed down to one channel."""
    with open_stream(data) as file:
        if file.frames != UNKNOWN_LENGTH:
            _check_length(file.frames, file.channels, file.samplerate)
        clip = _joined(resample_blocks(_mixed_down(_blocks(file)), file.samplerate, sample_rate_hz))
        if not len(clip):
            raise InvalidInputError(
                "the audio has no samples, by its header; if it was streamed or left unfinished, save it again"
            )
    return clip


def convert(given: Any) -> bytes:
    """A WAV file of `(samples, sample_rate_hz)`. The samples are [samples] or [samples, channels]."""
    if not (isinstance(given, tuple | list) and len(given) == 2 and not isinstance(given[0], Real)):
        raise InvalidInputError("audio must be a file's path, its bytes, or (samples, sample_rate_hz)")
    samples, rate_hz = given
    if not (isinstance(rate_hz, Real) and 1 <= float(rate_hz) <= MAX_FILE_RATE_HZ and rate_hz % 1 == 0):
        raise InvalidInputError(
            f"the audio's sample_rate_hz must be a whole number from 1 to {MAX_FILE_RATE_HZ:,}"
        )
    frames = _as_frames(samples)
    _check_length(len(frames), frames.shape[1], rate := int(float(rate_hz)))
    step = max(BLOCK_SAMPLES // frames.shape[1], 1)
    blocks = (_as_floats(frames[start : start + step]) for start in range(0, len(frames), step))
    return write(_joined(_mixed_down(blocks)), rate)


def write(clip: Array, sample_rate_hz: int) -> bytes:
    """A WAV file of 32-bit floats, which holds the clip exactly."""
    from scipy.io import wavfile  # unlike libsndfile, it does not stamp the file with the time

    wavfile.write(file := io.BytesIO(), sample_rate_hz, clip.astype(np.float32, copy=False))
    return file.getvalue()


def read_back(wav: bytes) -> tuple[Array, int]:
    """The clip and the rate in a file from `write`. What a decoder made may lie beyond any full scale."""
    from scipy.io import wavfile

    sample_rate_hz, clip = wavfile.read(io.BytesIO(wav))
    return np.require(clip, requirements="W"), sample_rate_hz


def _as_frames(samples: Any) -> Array:
    try:
        frames = np.asarray(samples)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InvalidInputError(f"the audio's samples cannot be read as numbers: {error}") from error
    if frames.dtype.kind != "f" and frames.dtype.name not in ("uint8", "int8", "int16", "int32"):
        raise InvalidInputError(
            f"the audio's samples must be floats, or PCM as uint8, int8, int16 or int32, not {frames.dtype.name}"
        )
    if frames.ndim not in (1, 2) or (frames.ndim == 2 and frames.shape[1] > min(len(frames), MAX_CHANNELS)):
        raise InvalidInputError(
            f"the audio's samples must be [samples] or [samples, channels], not {list(frames.shape)}"
        )
    if not frames.size:
        raise InvalidInputError("the audio has no samples")
    return frames.reshape(len(frames), -1)


def _as_floats(frames: Array) -> Array:
    """Integers are PCM, whose full scale is that of their type."""
    if frames.dtype.kind == "f":
        with np.errstate(over="ignore"):
            return frames.astype(np.float32)
    full_scale = np.float32(1 << (8 * frames.itemsize - 1))
    return frames.astype(np.float32) / full_scale - (frames.dtype.kind == "u")


def _check_length(frames: int, channels: int, rate_hz: int) -> None:
    if rate_hz > MAX_FILE_RATE_HZ:
        raise InvalidInputError(f"the audio's sample rate is {rate_hz:,} Hz, above {MAX_FILE_RATE_HZ:,}")
    if frames > MAX_DURATION_S * rate_hz:
        raise TooLargeError(f"the audio is longer than {MAX_DURATION_S // 60} minutes")
    if frames * channels > MAX_FILE_SAMPLES:
        raise TooLargeError(f"the audio's {channels} channels have more than {MAX_FILE_SAMPLES:,} samples")


def _blocks(file: Any) -> Iterator[Array]:
    """float32 [samples, channels], until the file ends."""
    frames, step = 0, BLOCK_SAMPLES // file.channels
    while len(block := file.read(min(step, file.frames - frames), "float32", always_2d=True)):
        _check_length(frames := frames + len(block), file.channels, file.samplerate)
        yield block


def _mixed_down(blocks: Iterable[Array]) -> Iterator[Array]:
    """The mean of each block's channels."""
    energy = sum_energy = 0.0
    for block in blocks:
        if not np.isfinite(peak := np.abs(block).max()):
            raise InvalidInputError("the audio holds NaN or infinity")
        if peak > MAX_PEAK:
            raise InvalidInputError(f"the audio has a sample of {peak:.6g}; scale it so that full scale is 1")
        total = np.einsum("sc->s", block)
        energy += np.square(block, dtype=float).sum()
        sum_energy += np.square(total, dtype=float).sum()
        yield total / np.float32(block.shape[1])
    if sum_energy < LEAST_MIX_SHARE * energy:
        raise InvalidInputError("the audio's channels cancel when they are mixed down; give one of them")


def _joined(blocks: Iterable[Array]) -> Array:
    """One buffer grows, so the clip is never held twice."""
    buffer = bytearray()
    for block in blocks:
        buffer += block.tobytes()
    return np.frombuffer(buffer, np.float32)
