"""`scheme=speech` on the link."""

import io
from pathlib import Path

import numpy as np
import pytest
import soundfile
from PIL import Image

import semlink
from helpers import setup_for
from semlink.core.memo import without_recent_arrays
from semlink.models.checkpoints import MIMI
from semlink.models.graphs import recording_runs
from semlink.schemes.base.scheme import SCHEMES
from semlink.schemes.speech import burst
from semlink.schemes.speech.mimi import networks
from semlink.session.rules import check_rules
from semlink.session.transmission import transmit_batch
from semlink.sources.audio.synthetic import voice
from semlink.sources.datasets import read_folder
from semlink.sources.source import Source
from semlink.trials import plan
from semlink.trials.spec import TrialSpec

CLIP, SHORT = voice(2.4), voice(0.8, seed=1)
NO_CSI = {"csi": "none", "assumed_snr_db": 10}
STORED = Path(__file__).parent / "stored-0.7.0"


def wav(samples, rate_hz=16_000):
    soundfile.write(file := io.BytesIO(), samples, rate_hz, "FLOAT", format="WAV")
    return file.getvalue()


def send(clip=SHORT, **fields):
    return semlink.transmit(audio=wav(clip), **{"channel": "awgn", "snr_db": 10, "seed": 1} | fields)


def replies(source, count=1, **fields):
    """The same source is encoded only once."""
    setup = setup_for(source, **{"channel": "awgn", "snr_db": 10} | fields)
    return transmit_batch(setup, [source] * count, range(count), brief=False)


@pytest.fixture(scope="module")
def source():
    return Source(audio=CLIP)


@pytest.mark.slow
def test_mimi_fills_the_budget_and_encodes_once():
    source = Source(audio=CLIP.copy())
    with recording_runs(runs := []), without_recent_arrays():
        weak, strong = (replies(source, snr_db=snr_db)[0] for snr_db in (0, 10))
    encoded = [run.inputs["chunk"] for run in runs if "encoder" in run.graph.path.name]
    assert sum(map(len, encoded)) == 30 * 1920
    for reply, least in ((weak, 4.5), (strong, 20)):
        assert reply.scheme == "speech" and 0.98 * 2400 < reply.cost.channel_uses <= 2400
        assert reply.speech["codebooks"] > least and reply.speech["concealed"] == 0
        assert reply.cost.source_bits == round(30 * 11 * reply.speech["codebooks"])
    assert strong.metrics["sdr_db"] > weak.metrics["sdr_db"] + 2 > 2


@pytest.mark.slow
def test_without_csi_quality_falls_in_steps_where_equal_protection_has_a_cliff(source):
    steps = [replies(source, snr_db=snr_db, **NO_CSI)[0] for snr_db in (1, 5, 10)]
    low, middle, high = (reply.speech["codebooks"] for reply in steps)
    assert 3 < low < middle < high and high > 9
    assert {reply.cost.channel_uses for reply in steps} == {2400}
    assert replies(source, snr_db=5, protection="equal", **NO_CSI)[0].failed
    assert "not even the first layer" in replies(source, snr_db=-4, **NO_CSI)[0].reason


@pytest.mark.slow
@pytest.mark.parametrize(
    "fields",
    [
        {"channel": "sui5", "snr_db": 15, "count_pilots": True, **NO_CSI},
        {"waveform": "none", "channel": "rayleigh", "snr_db": 15},
        {"waveform": "none", "channel": "rayleigh", "fading": "fast", **NO_CSI},
    ],
    ids=str,
)
def test_layers_cross_fading_channels_within_the_budget(fields):
    reply = send(uses_per_second=3000, **fields)
    assert not reply.failed and reply.speech["layers"] > 1
    assert (reply.cost.total_uses if "count_pilots" in fields else reply.cost.channel_uses) <= 2400


@pytest.mark.slow
def test_a_clip_of_several_blocks_keeps_its_order():
    clip = voice(10.2)
    reply = send(clip, **NO_CSI)
    errors = (reply.audio.samples - clip).reshape(6, -1)
    assert (np.sum(errors**2, axis=1) < 0.7 * np.sum(clip.reshape(6, -1) ** 2, axis=1)).all()


@pytest.mark.slow
def test_a_lost_packet_is_concealed_or_played_from_its_copy(source):
    lossy = {"packet_loss": 0.2, "packet_ms": 400}
    bare, copied = (replies(source, 3, expected_loss=loss, **lossy) for loss in (0, None))
    hit = [item for item, reply in enumerate(bare) if reply.speech["concealed"]]
    assert hit and not any(reply.failed for reply in bare)
    for item in hit:
        assert bare[item].speech["concealed"] * 6 == pytest.approx(
            round(bare[item].speech["concealed"] * 6), abs=1e-4
        )
        assert bare[item].metrics["sdr_db"] > 0
    assert sum(copied[item].metrics["stoi"] - bare[item].metrics["stoi"] for item in hit) > 0


@pytest.mark.slow
def test_mimi_keeps_any_level_silence_and_rate():
    normal, quiet = send(), send(SHORT * np.float32(10 ** (-75 / 20)))
    assert quiet.metrics["sdr_db"] == pytest.approx(normal.metrics["sdr_db"], abs=0.5)
    assert not send(np.zeros(3000, np.float32)).audio.samples.any()
    assert send((20 * SHORT).clip(-1, 1)).metrics["sdr_db"] > 0
    odd = send(audio_rate_hz=22_050)
    assert len(odd.audio.samples) == 17_640
    assert odd.metrics["sdr_db"] == pytest.approx(normal.metrics["sdr_db"], abs=1)


@pytest.mark.slow
@pytest.mark.parametrize("codec", ["mimi", "opus", "g711"])
def test_ten_milliseconds_arrive_or_say_what_they_need(codec):
    clip = SHORT[2000:2160]
    lost, whole = send(clip, codec=codec), send(clip, codec=codec, max_channel_uses=1000)
    assert lost.failed and "needs at least" in lost.reason and lost.speech["concealed"] == 1
    assert not whole.failed and len(whole.audio.samples) == 160


@pytest.mark.slow
@pytest.mark.parametrize(("codec", "uses_per_second"), [("opus", 8000), ("g711", 32_000)])
def test_a_baseline_plays_on_after_a_loss(source, codec, uses_per_second):
    results = replies(source, 4, codec=codec, uses_per_second=uses_per_second, packet_loss=0.2, packet_ms=400)
    hit = [reply for reply in results if reply.speech["concealed"]]
    assert hit and all(reply.metrics["stoi"] > 0.6 and reply.speech["codebooks"] is None for reply in hit)


@pytest.mark.slow
def test_without_csi_spare_uses_protect_a_baseline():
    fields = {"codec": "g711", "uses_per_second": 64_000, "snr_db": 8.5, **NO_CSI}
    assert send(**fields).speech["concealed"] == 0
    assert send(protection="equal", **fields).speech["concealed"] == 1


def test_what_a_codec_cannot_honour_is_refused():
    with pytest.raises(semlink.InvalidInputError, match="expected_loss cannot be used with codec=g711"):
        send(codec="g711", expected_loss=0.1)
    with pytest.raises(semlink.InvalidInputError, match="must be one of mimi, opus, g711"):
        send(codec="avif")
    with pytest.raises(
        semlink.InvalidInputError, match=r"up to 260 s, .* lasts 261 s; cut it, or use codec=opus"
    ):
        send(np.zeros(261 * 16_000, np.float32), codec="g711")


@pytest.mark.slow
@pytest.mark.parametrize("fields", [{}, NO_CSI], ids=str)
def test_a_recording_names_the_model_and_plays_again(fields):
    live = send(record=True, snr_db=15, **fields)
    assert MIMI.sha256 in str(live.recordings.received.meta)
    assert np.array_equal(semlink.receive(live.recordings.received).audio.samples, live.audio.samples)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["layers", "copies", "opus"])
def test_a_recording_from_another_machine_plays_as_it_did_there(name, monkeypatch):
    """Never regenerate these. Each is of a synthetic voice, and beside it lies what its release decoded."""
    monkeypatch.delattr(
        burst, "_design"
    )  # its thresholds are floats, so rx must take the layers from the plan
    released, _ = soundfile.read(STORED / f"{name}.flac")
    error = semlink.receive(STORED / name).audio.samples - released
    assert error @ error < 1e-4 * (released @ released)


def test_a_recording_is_not_scored_against_a_clip_one_sample_longer():
    with pytest.raises(semlink.InvalidInputError, match=r"of a 0\.8 s .* is 0\.8000625 s"):
        semlink.receive(STORED / "opus", audio=wav(np.append(SHORT, 0)))


@pytest.fixture
def album(tmp_path):
    for seed in (2, 3):
        soundfile.write(tmp_path / f"{seed}.FLAC", voice(0.4, seed=seed), 16_000)
    Image.new("RGB", (32, 32)).save(tmp_path / "cover.jpg")
    return tmp_path


def test_clips_that_are_taken_for_their_cover_art_are_pointed_out(album):
    advice = "read as images; for its clips, name a scheme, such as scheme=speech"
    assert advice in " ".join(plan.make_plan(TrialSpec(), read_folder(album, kind=None)).outline.notes)
    with pytest.raises(semlink.InvalidInputError, match=f"^codec cannot be used .*{advice}$"):
        semlink.sweep(dataset=album, fields={"codec": "opus"})
    result = semlink.sweep(dataset=album, fields={"codec": "g711", "uses_per_second": 32_000}, progress=False)
    assert (
        result.points[0].frames == 2 and "Skipped, as they are no clips to send: cover.jpg." in result.notes
    )


@pytest.mark.slow
def test_a_sweep_that_keeps_few_points_at_a_time_encodes_each_clip_once(album, monkeypatch):
    encoded, encode = [], networks.encode
    monkeypatch.setattr(networks, "encode", lambda samples: encoded.append(len(samples)) or encode(samples))
    monkeypatch.setattr(plan, "KEEPING_BLOCK_BYTES", 1)
    keys = {
        "fields": {"scheme": "speech", "channel": "awgn"},
        "grid": {"snr_db": [5, 10]},
        "keep": "received",
    }
    assert [point.frames for point in semlink.sweep(dataset=album, progress=False, **keys).points] == [2, 2]
    assert encoded == [5 * 1920] * 2


@pytest.mark.parametrize(("duration_s", "points"), [(10, 16), (900, 2)])
def test_a_block_keeps_fewer_points_of_long_clips(tmp_path, duration_s, points):
    soundfile.write(tmp_path / "clip.flac", np.zeros(duration_s * 16_000, np.int16), 16_000)
    spec = TrialSpec(grid={"snr_db": list(range(20))}, keep="received")
    assert plan.make_plan(spec, read_folder(tmp_path, kind="audio")).block_points == points


@pytest.mark.slow
def test_the_services_give_the_same_layers(client):
    fields = {"audio": wav(SHORT), "channel": "awgn", "snr_db": 6, "seed": 1, **NO_CSI}
    local, remote = semlink.transmit(**fields), client.transmit(**fields)
    assert (remote.speech, remote.cost) == (local.speech, local.cost)
    np.testing.assert_allclose(remote.audio.samples, local.audio.samples, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("fields", [NO_CSI, {"codec": "opus", "uses_per_second": 3000}], ids=str)
def test_the_layers_and_opus_keep_the_seven_rules(fields):
    assert [
        verdict for verdict in check_rules(SCHEMES.all()["speech/tuned"], fields) if not verdict.holds
    ] == []
