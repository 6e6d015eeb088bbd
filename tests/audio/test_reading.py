"""Clips from files and arrays, as users have them."""

import io
import struct
import tracemalloc

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from semlink.errors import InvalidInputError, TooLargeError
from semlink.sources.audio.kind import AudioKind
from semlink.sources.audio.resampling import resample, resample_blocks
from semlink.sources.datasets import read_folder


def tone(rate_hz, duration_s=1.0, frequency_hz=440):
    return 0.5 * np.sin(2 * np.pi * frequency_hz * np.arange(round(duration_s * rate_hz)) / rate_hz)


def saved(samples, rate_hz=16_000, container="WAV", subtype=None):
    soundfile.write(file := io.BytesIO(), samples, rate_hz, subtype, format=container)
    return file.getvalue()


def load(given, **fields):
    return AudioKind.create(fields).load("audio", given)


def error_db(clip, expected):
    """Away from the ends, where a tone that starts at once is not band-limited."""
    assert clip.dtype == np.float32 and clip.shape == expected.shape
    return 10 * np.log10(np.mean((clip - expected)[800:-800] ** 2) / np.mean(expected**2) + 1e-30)


@pytest.mark.parametrize(
    ("container", "subtype", "rate_hz", "channels", "most_db"),
    [
        ("WAV", "PCM_U8", 8000, 1, -35),
        ("WAV", "ULAW", 8000, 1, -35),
        ("WAV", "PCM_16", 44_101, 2, -80),
        ("WAVEX", "PCM_24", 96_000, 6, -110),
        ("WAV", "DOUBLE", 11_025, 1, -110),
        ("FLAC", "PCM_24", 22_050, 2, -110),
        ("OGG", "VORBIS", 44_100, 2, -30),
        ("OGG", "OPUS", 48_000, 2, -30),
        ("MP3", None, 44_100, 2, -45),
    ],
)
def test_every_format_gives_the_same_tone(container, subtype, rate_hz, channels, most_db):
    """It is longer than a block, at whose ends an MP3 is easily garbled."""
    samples = np.outer(tone(rate_hz, 4), np.linspace(0.5, 1.5, channels) if channels > 1 else 1)
    assert error_db(load(saved(samples, rate_hz, container, subtype)), tone(16_000, 4)) < most_db


@settings(max_examples=15)
@given(st.integers(8000, 50_000), st.integers(8000, 50_000), st.floats(0.01, 0.9))
def test_resampling_keeps_a_tone_in_its_place(from_hz, to_hz, share):
    frequency_hz = share * min(from_hz, to_hz) / 2
    clip = resample(tone(from_hz, 1, frequency_hz), from_hz, to_hz)
    assert np.abs(clip - tone(to_hz, 1, frequency_hz))[to_hz // 20 : -to_hz // 20].max() < 1e-5


def test_resampling_lets_nothing_alias():
    assert np.abs(resample(tone(44_100, 1, 8010), 44_100, 16_000)[800:-800]).max() < 0.5 * 10 ** (-90 / 20)


@given(st.integers(1, 60_000), st.integers(1, 9), st.sampled_from([8000, 22_050, 44_100]))
def test_resampling_does_not_depend_on_the_blocks(length, count, from_hz):
    samples = np.random.default_rng(0).standard_normal(length, np.float32)
    streamed = np.concatenate([*resample_blocks(np.array_split(samples, count), from_hz, 16_000)])
    assert len(streamed) == -(-length * 16_000 // from_hz)
    assert np.array_equal(streamed, resample(samples, from_hz, 16_000))


def test_memory_is_flat_beyond_the_clip():
    data = saved(np.zeros((120 * 44_101, 2), np.int16), 44_101)
    tracemalloc.start()
    clip = load(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.15 * clip.nbytes + 8e6


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.float32, np.float64])
def test_an_array_is_read_as_its_file_is(dtype):
    file = saved(np.outer(tone(44_100), [1, 0.3]), 44_100)
    assert np.array_equal(load(soundfile.read(io.BytesIO(file), dtype=dtype.__name__)), load(file))


def test_unsigned_bytes_are_centred():
    assert load((np.uint8([0, 128, 192]), 16_000.0)).tolist() == [-1, 0, 0.5]


@pytest.mark.parametrize(
    "samples", [np.zeros(16_000), np.sign(tone(16_000)), 3 * tone(16_000), tone(16_000, 0.01), np.ones(1)]
)
def test_silence_clipping_overshoot_and_short_clips_stay_as_they_are(samples):
    assert np.array_equal(load(saved(samples, subtype="FLOAT")), samples.astype(np.float32))


WAV, FLAC = saved(tone(16_000)), saved(tone(16_000), container="FLAC")
NOISE = np.random.default_rng(0).uniform(-0.3, 0.3, 48_000)


def declaring(num_bytes):
    return WAV[:4] + struct.pack("<I", num_bytes) + WAV[8:40] + struct.pack("<I", num_bytes) + WAV[44:]


def without_length(flac):
    return flac[:21] + bytes([flac[21] & 0xF0, 0, 0, 0, 0]) + flac[26:]


def test_a_streamed_file_is_read_to_its_end():
    assert np.array_equal(load(declaring(0xFFFFFFFF)), load(WAV))
    assert np.array_equal(load(without_length(FLAC)), load(FLAC))


def test_a_wav_that_is_cut_short_gives_what_it_holds():
    assert np.array_equal(load(WAV[: 44 + 2001]), load(WAV)[:1000])


REFUSED = {
    "empty": (b"", "not a whole WAV, FLAC, Ogg or MP3 file"),
    "text": (b"no sound" * 50, "not a whole WAV"),
    "half a header": (WAV[:30], "not a whole WAV"),
    "half a FLAC": (FLAC[: len(FLAC) // 2], "not a whole WAV"),
    "a length of 0": (declaring(0), "no samples, by its header"),
    "two Ogg files": (saved(NOISE, container="OGG") + saved(NOISE, container="OGG"), "joined"),
    "two MP3 files": (saved(NOISE, container="MP3") * 2, "joined"),
    "NaN": (saved([0, np.nan], subtype="FLOAT"), "NaN"),
    "floats on the scale of int16": (saved([0, 32767.0], subtype="FLOAT"), "32767; scale it"),
    "opposite channels": (saved(np.outer(tone(16_000), [1, -1])), "channels cancel"),
    "a bare array": (tone(16_000), r"\(samples, sample_rate_hz\)"),
    "the rate first": ((16_000, tone(16_000)), r"\(samples, sample_rate_hz\)"),
    "no rate": ((tone(16_000), None), "whole number"),
    "a rate in kHz": ((tone(44_100), 44.1), "whole number"),
    "channels first": ((np.zeros((2, 500)), 16_000), r"\[samples, channels\], not \[2, 500\]"),
    "int64": (([1, 2, 3], 16_000), "not int64"),
    "complex": ((np.ones(9, complex), 16_000), "not complex128"),
    "no samples": (([], 16_000), "no samples"),
    "beyond float32": (([1e300], 16_000), "infinity"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_its_cause(name):
    with pytest.raises(InvalidInputError, match=REFUSED[name][1]):
        load(REFUSED[name][0])


def test_the_limit_is_fifteen_minutes():
    assert len(load((np.zeros(900 * 8000, np.int16), 8000), audio_rate_hz=8000)) == 900 * 8000
    too_long = saved(np.zeros(900 * 100 + 1), 100, "FLAC")
    for given_ in (too_long, without_length(too_long), (np.zeros(901), 1)):
        with pytest.raises(TooLargeError, match="longer than 15 minutes"):
            load(given_)


@given(st.sampled_from([WAV, FLAC]), st.integers(0, 60), st.integers(0, 255))
def test_a_damaged_header_gives_a_clip_or_a_message(file, place, byte):
    try:
        clip = load(file[:place] + bytes([byte]) + file[place + 1 :])
    except InvalidInputError:
        return
    assert len(clip) and np.isfinite(clip).all()


def test_a_folder_of_clips_may_have_a_licence_and_a_cover(tmp_path, cat_png):
    for name, content in {"a.WAV": WAV, "b.flac": FLAC, "LICENSE.TXT": b"Free to use."}.items():
        (tmp_path / name).write_bytes(content)
    assert read_folder(tmp_path, kind=None).kind is AudioKind
    (tmp_path / "cover.png").write_bytes(cat_png)
    assert read_folder(tmp_path, kind="audio").skipped == ["LICENSE.TXT", "cover.png"]
