"""The speech codecs and their formats, without the link: against transformers, G.711's table, libopus and theory."""

import numpy as np
import opuslib_next
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from semlink.link.framing.readout import MAX_PACKET_BITS
from semlink.models.checkpoints import MIMI, fetch
from semlink.schemes.speech import g711, layers, opus
from semlink.schemes.speech.codec import budget_of, frames_of
from semlink.schemes.speech.config import SpeechConfig
from semlink.schemes.speech.mimi import networks, quantiser
from semlink.schemes.speech.mimi.stream import Stream, Tokens, no_codes
from semlink.sources.audio.kind import AudioSize
from semlink.sources.audio.synthetic import voice

SEEDED = settings(derandomize=True, deadline=None, max_examples=40)
CLIP = voice(1.5)


def codec_for(kind, clip, rate_hz=16_000, **fields):
    return kind(SpeechConfig(**fields), AudioSize(shape=(len(clip),), sample_rate_hz=rate_hz))


def heard(packets, lost=()):
    return {index: (packet.bits, True) for index, packet in enumerate(packets) if index not in lost}


def sdr_db(sent, received):
    return 10 * np.log10(np.sum(sent**2) / np.sum((sent - received) ** 2))


@pytest.mark.slow
def test_mimi_in_chunks_matches_transformers_in_one_pass():
    """The clip outlasts the attention's window of 125 frames, and ends in a chunk of one frame."""
    import torch
    from safetensors.torch import load_file
    from transformers import MimiConfig, MimiModel

    reference = MimiModel.from_pretrained(None, config=MimiConfig(), state_dict=load_file(fetch(MIMI)))
    clip = voice(151 * 0.08, 24_000)
    with torch.no_grad():
        expected = reference.encode(torch.tensor(clip)[None, None]).audio_codes
        samples = reference.decode(expected[:, :5]).audio_values[0, 0].numpy()
    expected = expected[0].T.numpy().copy()

    codes = quantiser.quantise(networks.encode(clip))
    assert np.mean(codes == expected) > 0.98  # a near tie may fall the other way, and the later codes with it
    expected[:, 5:] = quantiser.MISSING
    assert sdr_db(samples, networks.decode(quantiser.dequantise(expected))) > 70


@SEEDED
@given(st.integers(1, 200))
def test_every_frame_is_in_one_packet(count):
    frames = [frame for index in range(count) for frame in range(300)[frames_of(index, count)]]
    assert sorted(frames) == list(range(300))


@SEEDED
@given(st.integers(1, 30), st.integers(0, 30), st.integers(16, 200), st.floats(0, 1.1), st.integers(0, 63))
def test_any_start_of_a_stream_holds_each_frames_first_codes(own, copied, weight, share, level):
    rng, count = np.random.default_rng(level), own + copied
    tokens = Tokens(level, rng.integers(0, 4, count), rng.integers(0, 2048, (count, 32)))
    stream, codes = Stream(np.arange(own), np.arange(own, count), weight), no_codes(count)
    length = stream.num_bits(1) + int(share * stream.total_bits)
    assert stream.read(stream.write(tokens, length), codes) == level

    depths = (codes >= 0).sum(axis=1)
    assert np.array_equal(codes, np.where(np.arange(32) < depths[:, None], tokens.codes, -1))
    assert depths.sum() == min((length - 6 - 2 * count) // 11, 32 * count) and depths[:own].min() >= 1
    assert stream.source_bits(tokens, length) == 11 * depths[:own].sum()
    louder = tokens.classes[:own, None] < tokens.classes[:own]
    assert (depths[:own, None] >= depths[:own])[louder].all()


def test_g711_follows_the_standards_table():
    """Table 2a of G.711: each segment's upper end, and the output for its first step."""
    ends = np.array([31, 95, 223, 479, 991, 2015, 4063, 8159])
    first_outputs = np.array([0, 33, 99, 231, 495, 1023, 2079, 4191])
    first_codes = 0xFF - 16 * np.arange(8)
    assert np.array_equal(8192 * g711.expand(first_codes), first_outputs)
    assert np.array_equal(8192 * g711.expand(np.array([0x80, 0x00])), [8031, -8031])
    assert np.array_equal(g711.compress((ends - 0.5) / 8192), first_codes - 15)
    assert np.array_equal(g711.compress(ends[:-1] / 8192), first_codes[1:])
    assert g711.compress(np.array([3.0, -3.0, 0.0])).tolist() == [0x80, 0x00, 0xFF]


def test_g711_matches_libsndfile(tmp_path):
    linear = np.arange(-32764, 32768, 4, dtype=np.int16)
    soundfile.write(path := tmp_path / "all.raw", linear, 8000, "ULAW")
    codes = np.fromfile(path, np.uint8)
    assert np.array_equal(g711.compress(linear / np.float32(32768)), codes)
    assert np.array_equal(
        g711.expand(codes), soundfile.read(path, channels=1, samplerate=8000, subtype="ULAW")[0]
    )


def test_g711_interpolates_a_lost_packet_and_plays_bit_errors_but_not_noise():
    clip, rng = voice(1.5, 8000), np.random.default_rng(0)
    codec = codec_for(g711.G711, clip, 8000)
    packets = codec.encode(clip, 10**6)
    assert sdr_db(clip, codec.decode(heard(packets)).part("audio")) > 35
    assert sdr_db(clip, codec.decode(heard(packets, lost=[1])).part("audio")) > 10

    def damaged(error_rate):
        flips = (rng.random(len(packet.bits)) < error_rate for packet in packets)
        return codec.decode({i: (packet.bits ^ next(flips), False) for i, packet in enumerate(packets)})

    assert sdr_db(clip, damaged(1e-4).part("audio")) > 15
    assert damaged(0.5).part("audio") is None


@SEEDED
@given(st.lists(st.binary(min_size=1, max_size=300), min_size=1, max_size=8), st.integers(1, 4096))
def test_a_packet_of_opus_gives_its_frames_back(frames, count):
    bits = opus.write_packet(frames, count).bits
    assert opus.read_packet(bits, 0, count * len(frames)) == {
        count * i: each for i, each in enumerate(frames)
    }
    assert opus.read_packet(bits[:-1], 0, count * len(frames)) == {}


@pytest.mark.parametrize(("rate_hz", "bit_rate"), [(8000, 5000), (16_000, 20_000), (44_100, 90_000)])
def test_opus_fills_its_budget_and_has_no_delay(rate_hz, bit_rate):
    clip, budget = voice(1.5, rate_hz), int(1.5 * bit_rate)
    codec = codec_for(opus.Opus, clip, rate_hz)
    packets = codec.encode(clip, budget)
    assert 0.95 * budget < budget_of(packets) <= budget
    assert max(len(packet.bits) for packet in packets) <= MAX_PACKET_BITS
    for application in ("voip", "audio"):
        assert codec.delay == opuslib_next.Encoder(codec.rate_hz, 1, application).lookahead
    received, step = codec.decode(heard(packets)).part("audio"), rate_hz // 4000
    assert sdr_db(clip, received) > max(sdr_db(clip, np.roll(received, lag)) for lag in (-step, step))


def test_opus_rebuilds_lost_frames_from_its_fec():
    def after_a_loss(expected_loss):
        codec = codec_for(opus.Opus, CLIP, packet_ms=400, expected_loss=expected_loss)
        return sdr_db(CLIP, codec.decode(heard(codec.encode(CLIP, 45_000), lost=[1])).part("audio"))

    assert after_a_loss(0.2) > after_a_loss(0) + 2


@SEEDED
@given(st.integers(100, 50_000), st.floats(-10, 40))
def test_layers_share_all_the_power_and_stay_below_capacity(num_slots, snr_db):
    chosen = layers.design(num_slots, snr_db, 500, 900, 15_000)
    assert not chosen or sum(layer.power for layer in chosen) == pytest.approx(1)
    assert not chosen or 500 <= sum(layer.num_bits for layer in chosen) <= 15_000
    for depth, (layer, (margin_db, _)) in enumerate(zip(chosen, layers.STEPS[-len(chosen) :], strict=False)):
        noise = 10 ** ((margin_db - snr_db) / 10) + sum(weaker.power for weaker in chosen[depth + 1 :])
        assert layer.num_bits < num_slots * np.log2(1 + layer.power / noise)


def test_each_layer_arrives_at_its_threshold_and_not_far_below():
    rng, num_slots = np.random.default_rng(0), 6000
    chosen = layers.design(num_slots, 10, 1000, 1600, 26_000)
    ends = np.cumsum([layer.num_bits for layer in chosen])
    bits = rng.integers(0, 2, ends[-1], np.uint8)
    symbols = layers.superpose(bits, chosen, num_slots)
    assert len(chosen) == 4 and np.mean(np.abs(symbols) ** 2) == pytest.approx(1, abs=0.03)

    def arrived(snr_db):
        snr = np.full(num_slots, 10 ** (snr_db / 10), np.float32)
        noise = rng.standard_normal(2 * num_slots, np.float32).view(np.complex64) / np.sqrt(2 * snr)
        return layers.peel(symbols + noise, snr, chosen)

    for end, threshold_db in zip(ends, (-1.2, 0.9, 5, 9.8), strict=True):
        assert np.array_equal(arrived(threshold_db), bits[:end])
        assert len(arrived(threshold_db - 2)) < end
