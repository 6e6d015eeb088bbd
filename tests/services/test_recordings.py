import numpy as np
import pytest
import sigmf

from semlink.capture import recordings
from semlink.core.randomness import complex_normal
from semlink.errors import InvalidInputError


def own_channel(path, lead, gain, offset, seed):
    """Rewrite a recording's samples: an echo, a delay, a frequency offset, noise at 10 dB, and a gain."""
    data = recordings.file_pair(path)[1]
    samples = np.pad(np.convolve(np.fromfile(data, "<c8"), [0.9, 0, 0, 0.43j]), (lead, 50))
    samples = samples * np.exp(2j * np.pi * offset * np.arange(len(samples)) / 272)
    samples += complex_normal(np.random.default_rng(seed), samples.shape, 0.1)
    (gain * samples).astype("<c8").tofile(data)


@pytest.mark.parametrize(("lead", "gain", "offset"), [(0, 1, 0), (2000, 1e-9j, 0.4), (777, -3e12, -0.4)])
def test_a_recording_decodes_after_the_users_own_channel(client, cat_png, tmp_path, lead, gain, offset):
    text = "meet at noon " * 400
    for name, inputs in {"cat": {"image": cat_png}, "text": {"text": text}}.items():
        recordings.save(
            client.transmit(**inputs, csi="none", channel="ideal", record=True).recordings.sent,
            tmp_path / name,
        )
        own_channel(tmp_path / name, lead, gain, offset, seed=lead)
    assert client.receive(tmp_path / "cat").prediction.label == "cat"
    assert client.receive(tmp_path / "text.sigmf-meta").payload.base64 == text.encode()


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"num_tx": 2, "num_rx": 2},
        {"num_tx": 8, "num_rx": 4},
        {"csi": "perfect"},
        {"scheme": "separate", "profile": "paper"},
    ],
)
def test_both_waveforms_are_valid_sigmf_and_decode(client, cat_png, tmp_path, fields):
    image = cat_png if "scheme" in fields else None
    reply = client.transmit(image, text="hello", snr_db=25, seed=1, record=True, **fields)
    for name, recording in reply.recordings:
        recordings.save(recording, tmp_path / name)
        file = sigmf.fromfile(tmp_path / f"{name}.sigmf-meta")
        file.validate()
        assert file.sample_count > reply.cost.samples and file.sample_count % 344 == 0
        received = client.receive(tmp_path / name)
        assert received.payload.base64 == b"hello"
        assert image is None or received.image.png_base64 == reply.image.png_base64


def test_16_bit_samples_decode_and_noise_alone_is_a_failed_result(client, tmp_path):
    recording = client.transmit(text="hello", csi="none", record=True).recordings.sent
    recording.meta["global"]["core:datatype"] = "ci16_le"
    recording.data_base64 = (np.frombuffer(recording.data_base64, "<f4") * 4000).astype("<i2").tobytes()
    recordings.save(recording, tmp_path / "radio")
    assert client.receive(tmp_path / "radio").payload.base64 == b"hello"
    (tmp_path / "radio.sigmf-data").write_bytes(np.random.default_rng(0).bytes(40_000))
    assert client.receive(tmp_path / "radio").failed


@pytest.mark.parametrize(
    ("meta", "data", "cause"),
    [
        ({"semlink:version": 99}, None, "version"),
        ({"core:datatype": "rf32_le"}, None, "complex"),
        ({"core:num_channels": 0}, None, "not readable"),
        ({"semlink:link": 5}, None, "not readable"),
        ({}, b"", "recording"),
    ],
)
def test_a_wrong_recording_is_refused_with_its_cause(client, tmp_path, meta, data, cause):
    recording = client.transmit(text="hello", record=True).recordings.sent
    recording.meta["global"] |= meta
    recording.data_base64 = recording.data_base64 if data is None else data
    recordings.save(recording, tmp_path / "wrong")
    with pytest.raises(InvalidInputError, match=cause):
        client.receive(tmp_path / "wrong")


def test_noise_alone_gives_no_class(client, cat_png, tmp_path):
    recordings.save(client.transmit(cat_png, csi="none", record=True).recordings.sent, tmp_path / "cat")
    for seed, length in enumerate([688, 700, 5000, 200_000]):
        noise = complex_normal(np.random.default_rng(seed), (length,), 1)
        noise.astype("<c8").tofile(tmp_path / "cat.sigmf-data")
        reply = client.receive(tmp_path / "cat")
        assert reply.failed and reply.prediction.label is None


@pytest.mark.parametrize("antennas", [{}, {"num_tx": 2, "num_rx": 2}])
def test_a_weak_recording_still_gives_its_class(client, cat_png, tmp_path, antennas):
    reply = client.transmit(cat_png, channel="awgn", snr_db=-6, seed=1, record=True, **antennas)
    recordings.save(reply.recordings.received, tmp_path / "cat")
    assert client.receive(tmp_path / "cat").prediction.label == "cat"


@pytest.mark.slow
def test_an_archive_and_raw_samples_are_scored_against_their_source(client, cat_png, tmp_path):
    live = client.transmit(cat_png, text="hello", snr_db=25, seed=1, record=True)
    recordings.save(live.recordings.sent, tmp_path / "a-sent")
    sigmf.fromfile(tmp_path / "a-sent.sigmf-meta").tofile(tmp_path / "a.sigmf", toarchive=True)
    samples = np.frombuffer(live.recordings.received.data_base64, "<f4")
    (np.pad(samples, 2000) * 4000).astype("<i2").tofile(tmp_path / "air.cs16")
    for name, start in {"a.sigmf": 0, "air.cs16": 1000}.items():
        reply = client.receive(tmp_path / name, cat_png, text="hellp")
        assert reply.image.psnr_db == pytest.approx(live.image.psnr_db)
        assert reply.payload.bit_errors == 5 and reply.capture.start_sample == pytest.approx(start, abs=20)
    with pytest.raises(InvalidInputError, match="snr_db: is not a known field"):
        client.receive(tmp_path / "a.sigmf", snr_db=3)
