"""The metrics of speech, against the reference implementations."""

import sys
import tracemalloc

import numpy as np
import pesq as itu
import pystoi
import pytest
import soundfile

import semlink
from semlink.core.arrays import read_only
from semlink.core.reply import Reply
from semlink.session.measuring import instances, measure
from semlink.sources.audio.kind import AudioKind
from semlink.sources.audio.pieces import spoken_pieces
from semlink.sources.audio.synthetic import voice

VOICE = voice(4)


def noisy(clip, snr_db):
    noise = np.random.default_rng(0).standard_normal(len(clip), np.float32)
    return clip + noise * clip.std() * np.float32(10 ** (-snr_db / 20))


def scores(sent, received, rate_hz=16_000, names=("stoi", "estoi", "sdr_db")):
    """`received` is None for a lost clip."""
    part = AudioKind.create({"audio_rate_hz": rate_hz}).compare(read_only(sent), received, brief=True)
    reply = Reply(id="", scheme="", profile="", seed=None, audio=part)
    return measure(instances(names), reply, "audio")


def assert_as_pystoi(sent, received, rate_hz):
    ours = scores(sent, received, rate_hz)
    assert ours["stoi"] == pytest.approx(pystoi.stoi(sent, received, rate_hz), abs=1e-6)
    assert ours["estoi"] == pytest.approx(pystoi.stoi(sent, received, rate_hz, extended=True), abs=1e-6)


@pytest.mark.parametrize(("rate_hz", "snr_db"), [(8000, 5), (10_000, 20), (16_000, -10), (44_100, 0)])
def test_stoi_is_pystois(rate_hz, snr_db):
    """The clip has more frames than one block."""
    clip = voice(5, rate_hz)[: -rate_hz // 7]
    assert_as_pystoi(clip, noisy(clip, snr_db), rate_hz)


def test_stoi_is_pystois_on_real_speech(data_dir):
    clip, rate_hz = soundfile.read(min((data_dir / "librispeech" / "train").iterdir()), dtype="float32")
    assert_as_pystoi(clip, noisy(np.sign(clip) * np.abs(clip) ** 0.7, 10), rate_hz)


def test_an_exact_clip_and_a_lost_one_are_at_the_ends_of_each_scale():
    names = ("stoi", "estoi", "sdr_db", "pesq")
    best = {"stoi": 1, "estoi": 1, "sdr_db": 100, "pesq": 4.644}
    assert scores(VOICE, VOICE, names=names) == pytest.approx(best, abs=1e-3)
    assert scores(VOICE, None, names=names) == {"stoi": 0, "estoi": 0, "sdr_db": 0, "pesq": 1}


def test_silence_and_a_short_clip_have_no_score():
    names = ("stoi", "estoi", "sdr_db", "pesq", "speech_wer")
    assert scores(np.zeros_like(VOICE), VOICE, names=names) == {}
    for length in (1, 160, 3000):
        assert scores(VOICE[2000:][:length], None, names=names) == {"sdr_db": 0}


@pytest.mark.parametrize("gain", [1e-42, 1e30])
def test_a_clip_of_any_level_has_a_score(gain):
    received = np.sign(VOICE) * np.float32(gain)
    assert len(scores(VOICE, received, names=("stoi", "estoi", "sdr_db", "pesq"))) == 4
    assert len(scores(VOICE, received, 22_050, names=("stoi", "estoi", "sdr_db", "pesq"))) == 4


def test_sdr_forgives_no_gain():
    assert scores(VOICE, noisy(VOICE, 7))["sdr_db"] == pytest.approx(7, abs=0.05)
    assert scores(VOICE, VOICE / 2)["sdr_db"] == pytest.approx(6.0206, abs=1e-4)


def test_scoring_takes_about_the_memory_of_one_more_clip():
    scores(VOICE, VOICE)
    sent = np.tile(VOICE, 30)
    tracemalloc.start()
    scores(sent, sent)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sent.nbytes + 5e6


@pytest.mark.parametrize(("rate_hz", "mode"), [(8000, "nb"), (16_000, "wb")])
def test_pesq_is_the_standards(rate_hz, mode):
    clip = voice(3, rate_hz)
    expected = itu.pesq(rate_hz, clip, noisy(clip, 30), mode)
    assert scores(clip, noisy(clip, 30), rate_hz, ["pesq"]) == {"pesq": pytest.approx(expected)}


def test_pesq_takes_more_utterances_than_its_table_holds():
    """The C code would write past its 50."""
    burst = np.append(np.random.default_rng(0).normal(0, 0.1, 1700), np.zeros(1750)).astype(np.float32)
    clip = np.tile(burst, 90)
    assert scores(clip, clip, 8000, ["pesq"])["pesq"] == pytest.approx(4.549, abs=1e-3)


def test_pesq_without_its_extra_is_refused_before_anything_is_sent(monkeypatch):
    monkeypatch.setitem(sys.modules, "pesq", None)
    with pytest.raises(semlink.InvalidInputError, match="needs the pesq extra"):
        semlink.transmit(audio=b"not even read", metrics="pesq")


def test_a_long_clip_is_cut_in_its_pauses_and_loses_only_silence():
    sentence = np.append(VOICE, np.zeros(8000, np.float32))
    clip = np.concatenate([*[sentence] * 6, np.zeros(400_000, np.float32), sentence])
    pieces, kept = spoken_pieces(clip, 16_000, 10), np.zeros_like(clip)
    for piece in pieces:
        assert piece.stop - piece.start <= 160_000 and clip[piece].any()
        assert not piece.start or np.abs(clip[piece.start - 400 : piece.start + 400]).max() < 1e-3
        kept[piece] += clip[piece]
    assert np.array_equal(kept, clip)
