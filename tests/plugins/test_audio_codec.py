"""An AudioCodec: sent, recorded, swept and served; and the example that is trained through the channel."""

import io
import runpy
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pybase64
import pytest
import soundfile
from PIL import Image

import semlink
from helpers import comparable
from semlink.plugins.loading import load_file
from semlink.schemes.base.scheme import SCHEMES
from semlink.session.rules import check_rules
from semlink.sources.audio import files
from semlink.sources.audio.kind import AudioKind
from semlink.sources.audio.speech_wer import plain_words
from semlink.sources.audio.synthetic import voice
from semlink.sources.audio.whisper import transcribe

EXAMPLE = Path(__file__).parents[2] / "examples" / "deepsc_s" / "deepsc_s.py"
CLIP = (voice(1), 16_000)
AWGN = {"channel": "awgn", "snr_db": 20, "seed": 1}


@pytest.fixture
def low_pass():
    @semlink.register
    class LowPass(semlink.AudioCodec):
        """As many of the clip's lowest Fourier coefficients as fit."""

        name = "low-pass"

        def encode(self, clip, context):
            return np.fft.rfft(clip, norm="ortho")[: context.channel_uses]

        def decode(self, symbols, snr, context):
            return np.fft.irfft(symbols, context.shape[0], norm="ortho")

    return LowPass


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """Three of different lengths and formats, one too short for STOI, and a damaged one."""
    folder = tmp_path_factory.mktemp("data") / "clips"
    folder.mkdir()
    for seed, (name, rate_hz) in enumerate({"a.wav": 16_000, "b.flac": 8000, "c.mp3": 22_050}.items()):
        soundfile.write(folder / name, voice(1 + seed / 4, rate_hz, seed), rate_hz)
    soundfile.write(folder / "click.wav", voice(0.1), 16_000)
    (folder / "damaged.ogg").write_bytes(b"OggS")
    (folder / "LICENSE.TXT").write_text("Free to use.")
    return folder


def send(audio=CLIP, **fields):
    return semlink.transmit(audio=audio, **AWGN | {"scheme": "low-pass"} | fields)


def test_the_sdr_of_a_linear_codec_is_the_channels_snr(low_pass):
    reply = send(waveform="none", snr_db=7)
    error = reply.audio.samples - CLIP[0]
    assert reply.metrics["sdr_db"] == pytest.approx(
        10 * np.log10(CLIP[0] @ CLIP[0] / (error @ error)), abs=1e-4
    )
    assert reply.metrics["sdr_db"] == pytest.approx(7, abs=0.15) and reply.cost.bandwidth_ratio == 0.5


def test_the_budget_follows_the_duration_at_any_rate(low_pass):
    for rate_hz in (8000, 44_100):
        reply = send((voice(1.5), 16_000), uses_per_second=1000, audio_rate_hz=rate_hz)
        assert reply.cost.channel_uses == 1500 and reply.audio.duration_s == 1.5
        assert soundfile.info(io.BytesIO(reply.audio.file())).samplerate == rate_hz


def test_a_clip_too_long_for_one_burst_is_told_of_its_own_budget(low_pass):
    with pytest.raises(semlink.InvalidInputError, match=r"lower uses_per_second, .* or max_channel_uses$"):
        send((np.zeros(3 * 16_000), 16_000), uses_per_second=1e6)


def test_a_lost_clip_is_silence(low_pass):
    reply = send(snr_db=-40)
    assert reply.failed and reply.audio.lost and "the clip was lost" in reply.reason
    assert reply.audio.samples.tolist() == [0] * 16_000 and reply.metrics["stoi"] == 0


@pytest.mark.parametrize("samples", [np.zeros(16_000), CLIP[0][2000:2160]])
def test_silence_and_ten_milliseconds_are_sent(low_pass, samples):
    reply = send((samples, 16_000))
    assert np.abs(reply.audio.samples - samples).max() < 0.1 and "stoi" not in reply.metrics


@pytest.mark.parametrize(
    ("returned", "fault"),
    [(np.zeros(9), "shape"), (np.zeros(16_000, np.int16), "real floats"), (np.full(16_000, 1e99), "finite")],
)
def test_a_decoder_that_returns_no_clip_is_named(low_pass, returned, fault):
    low_pass.decode = lambda *_: returned
    with pytest.raises(semlink.PluginError, match=f"low-pass.*{fault}"):
        send()


def test_a_notebook_plays_the_start_of_the_clip(low_pass):
    reply = send((np.tile(CLIP[0], 31), 16_000), uses_per_second=100, waveform="none")
    page = ElementTree.fromstring(reply._repr_html_())
    played, _ = soundfile.read(io.BytesIO(pybase64.b64decode(page.find(".//audio").get("src").split(",")[1])))
    assert np.array_equal(played, reply.audio.samples[: 30 * 16_000])
    assert page.find(".//figcaption").text == "Received, first 30 s"


def test_a_spectrogram_shows_a_tone_at_its_frequency():
    tone = 0.05 * np.sin(2 * np.pi * 2000 * np.arange(16_000) / 16_000)
    grey = np.array(Image.open(io.BytesIO(AudioKind.preview(files.write(tone, 16_000)))).convert("L"))
    assert grey.mean(axis=1).argmax() == len(grey) * 3 // 4
    assert AudioKind.preview(files.write(np.ones(1), 48_000))


def test_a_recording_is_scored_against_its_clip(low_pass):
    live = send(uses_per_second=2000, audio_rate_hz=8000, record=True)
    scored = semlink.receive(live.recordings.received, audio=CLIP)
    assert scored.metrics["stoi"] == pytest.approx(live.metrics["stoi"], abs=0.02)
    alone = semlink.receive(live.recordings.received)
    assert alone.audio.file() == scored.audio.file() and "stoi" not in alone.metrics
    with pytest.raises(semlink.InvalidInputError, match="1 s at 8,000 Hz"):
        semlink.receive(live.recordings.received, audio=(voice(2), 16_000))


def test_a_sweep_reads_each_clip_once_for_all_its_points(low_pass, clips, monkeypatch):
    read, original = [], files.read
    monkeypatch.setattr(files, "read", lambda data, rate: read.append(data) or original(data, rate))
    fields, grid = (
        {"scheme": "low-pass", "channel": "awgn", "snr_db": 30},
        {"uses_per_second": [500, 1000, 4000]},
    )
    result = semlink.sweep(dataset=clips, fields=fields, grid=grid, seed=1, keep="received", progress=False)
    assert len(read) <= 5 + 4  # planning also looks at the first few
    low, middle, high = (point.metrics["stoi"].mean for point in result.points)
    assert low < middle < high and high > 0.9
    assert "damaged.ogg" in " ".join(result.notes) and "LICENSE.TXT" in " ".join(result.notes)
    rows = result.to_pandas(items=True)
    assert sorted(rows[rows.uses_per_second == 1000].channel_uses) == [100, 1000, 1250, 1500]
    assert len(result.examples().axes) == 3 * 2 * 2


@pytest.mark.slow
def test_a_sweep_pools_word_errors_over_the_words(low_pass, tmp_path):
    clips = {"long.wav": voice(2), "short.wav": voice(2, seed=1)}
    for name, clip in clips.items():
        (tmp_path / name).write_bytes(files.write(clip, 16_000))
    fields = {"scheme": "low-pass", "snr_db": 5, "metrics": "speech_wer"}
    result = semlink.sweep(dataset=tmp_path, fields=fields, seed=1, progress=False)
    rows = result.to_pandas(items=True)
    counts = [len(plain_words(transcribe(clips[name]).text)) for name in rows.source]
    assert result.points[0].metrics["speech_wer"].mean == pytest.approx(
        np.average(rows.speech_wer, weights=counts)
    )


def test_the_services_give_what_one_process_gives(client, url, clips):
    fields = AWGN | {"scheme": "speech", "codec": "g711", "uses_per_second": 16_000, "record": True}
    reply = client.transmit(audio=CLIP, **fields)
    assert comparable(reply) == comparable(semlink.transmit(audio=CLIP, **fields))
    assert client.receive(reply.recordings.received, audio=CLIP).metrics["stoi"] == reply.metrics["stoi"]

    uploads = [("files", (path.name, path.read_bytes())) for path in clips.iterdir()]
    name = client.request("POST", "/datasets", files=uploads).json()["name"]
    keys = {"fields": {"codec": "g711", "snr_db": 20}, "grid": {"uses_per_second": [16_000]}, "seed": 1}
    served = semlink.sweep(dataset=name, url=url, keep="received", progress=False, **keys)
    assert served.points[0].metrics == semlink.sweep(dataset=clips, progress=False, **keys).points[0].metrics
    assert served.examples().axes


@pytest.mark.slow
def test_the_example_learns_through_the_channel_and_keeps_the_rules(clips, tmp_path, monkeypatch):
    script = shutil.copy(EXAMPLE, tmp_path)
    monkeypatch.setattr(sys, "argv", [script, str(clips), "--steps=100"])
    runpy.run_path(script, run_name="__main__")
    load_file(Path(script))
    unheard = (voice(2, seed=9), 16_000)
    whole, cut = (send(unheard, scheme="deepsc-s", **budget) for budget in ({}, {"uses_per_second": 1000}))
    assert whole.audio.sample_rate_hz == 8000 and cut.cost.channel_uses == 2000
    assert whole.metrics["sdr_db"] > max(cut.metrics["sdr_db"], 5)
    verdicts = check_rules(SCHEMES.all()["deepsc-s/tuned"])
    assert all(verdict.holds for verdict in verdicts) and "speech's" in verdicts[-1].detail, verdicts
