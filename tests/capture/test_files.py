"""SigMF's core fields, archives and raw files."""

import hashlib
import json
import tarfile
import tracemalloc
import wave

import numpy as np
import pytest
import scipy.io.wavfile
import scipy.signal
import sigmf

import semlink
from radios import PAYLOAD, capture, noise, noisy, resampled, samples_of, sent_payload, shifted
from semlink.capture import recordings


@pytest.fixture
def sent():
    return sent_payload(modulation="16qam")


def decodes(recording, **given):
    return semlink.receive(recording, **given).payload.base64 == PAYLOAD


def as_type(samples, dtype):
    parts, dtype = samples.view(float), np.dtype(dtype)
    if dtype.kind != "f":
        parts = np.rint(2.0 ** (8 * dtype.itemsize - 1) * (parts / 4 + (dtype.kind == "u")))
    return parts.astype(dtype).tobytes()


@pytest.mark.parametrize(
    ("datatype", "dtype"),
    [
        ("cf32", "<f4"),
        ("ci16", "<i2"),
        ("cf64_le", "<f8"),
        ("cf32_be", ">f4"),
        ("ci32_le", "<i4"),
        ("ci16_be", ">i2"),
        ("cu16_le", "<u2"),
        ("ci8", "i1"),
        ("cu8", "u1"),
    ],
)
def test_every_complex_type(sent, datatype, dtype):
    assert decodes(capture(sent, as_type(samples_of(sent), dtype), datatype=datatype))


@pytest.mark.parametrize("ratio", [2, 2.4, 1.02404, 10])
def test_another_sample_rate(sent, ratio):
    samples = shifted(resampled(samples_of(sent), ratio), 7 / 272 / ratio)
    reply = semlink.receive(capture(sent, noisy(samples + 3, 30), sample_rate=ratio * 1e6))
    assert reply.payload.base64 == PAYLOAD and reply.capture.snr_db > 25
    assert reply.capture.start_sample == pytest.approx(500 * ratio, abs=1)


def test_a_rate_changed_by_a_plain_filter_or_only_in_name(sent):
    assert decodes(capture(sent, noisy(scipy.signal.resample_poly(samples_of(sent), 2, 1)), sample_rate=2e6))
    assert decodes(capture(sent, samples_of(sent), sample_rate=5e6)), "it was played at that rate too"


@pytest.mark.parametrize("swapped", [False, True])
def test_another_centre_frequency_with_a_louder_neighbour(sent, swapped):
    wide = resampled(samples_of(sent), 4)
    samples = noisy(shifted(wide, 0.25) + 10 * shifted(np.roll(wide, 9000), -0.25) + 5)
    samples = samples.conj() if swapped else samples
    radio = capture(sent, samples, [{"sample_start": 0, "frequency": 914e6}], sample_rate=4e6)
    told = capture(sent, b"", [{"sample_start": 0, "frequency": 915e6}])
    for reply in (semlink.receive(radio, sent=told), semlink.receive(radio, offset_hz=1e6)):
        assert reply.payload.base64 == PAYLOAD and reply.capture.start_sample == 2000
    assert decodes(capture(sent, samples, [{"sample_start": 0, "frequency": -1e6}], sample_rate=4e6))


def test_a_radio_that_was_retuned(sent):
    captures = [{"sample_start": 0, "frequency": 433e6}, {"sample_start": 900, "frequency": 915e6}]
    assert decodes(capture(sent, np.append(noise(900, 0), samples_of(sent)), captures))


def scan(frequencies, samples):
    """A segment of noise at each frequency but the last, where the samples lie."""
    captures = [{"sample_start": 3000 * n, "frequency": hz} for n, hz in enumerate(frequencies)]
    return np.append(noise(captures[-1]["sample_start"], -20), samples), captures


@pytest.mark.parametrize(("count", "step_hz"), [(5, 20e6), (5, 200e3), (5, 10e3), (300, -1e6)])
def test_the_burst_may_lie_in_the_last_of_any_number_of_segments(sent, count, step_hz):
    samples, captures = scan(915e6 + step_hz * np.arange(count), noisy(samples_of(sent)))
    reply = semlink.receive(capture(sent, samples, captures))
    assert reply.payload.base64 == PAYLOAD and reply.capture.start_sample == 3000 * (count - 1)
    assert abs(reply.capture.cfo_hz) < 20


@pytest.mark.parametrize(
    ("earlier", "retuned_at"), [(0, 3000), (6, 6192)], ids=["in the marker", "in the data"]
)
def test_a_radio_that_was_retuned_during_the_burst(sent, earlier, retuned_at):
    burst = samples_of(sent)
    burst[retuned_at:] = shifted(burst, -0.125)[retuned_at:]
    samples, captures = scan([*433e6 + 2e6 * np.arange(earlier), 915e6], noisy(burst))
    captures.append({"sample_start": 3000 * earlier + retuned_at, "frequency": 915.125e6})
    assert decodes(capture(sent, samples, captures))


@pytest.mark.parametrize("offset", [0, 10**6])
def test_headers_trailers_and_samples_that_were_lost(sent, offset):
    data, cut, lost = sent.data_base64, 5900, 40
    content = b"\xff" * 13 + data[: 8 * cut] + b"\xff" * 5 + data[8 * (cut + lost) :] + b"\xff" * 27
    captures = [
        {"sample_start": offset, "header_bytes": 13, "global_index": 77},
        {"sample_start": offset + cut, "header_bytes": 5, "global_index": 77 + cut + lost},
    ]
    digest = hashlib.sha512(content).hexdigest()
    reply = semlink.receive(capture(sent, content, captures, trailing_bytes=27, offset=offset, sha512=digest))
    assert (reply.capture.start_sample, reply.capture.missing_samples) == (0, lost)
    robust = sent_payload()
    gapped = np.delete(samples_of(robust), np.s_[cut : cut + 150])
    assert decodes(
        capture(robust, gapped, [{"sample_start": 0}, {"sample_start": cut, "global_index": cut + 150}])
    )


@pytest.mark.parametrize(
    ("core", "cause"),
    [
        ({"datatype": "rf32_le"}, "core:datatype"),
        ({"datatype": "cf16_le"}, "core:datatype"),
        ({"num_channels": 9}, "core:num_channels"),
        ({"sample_rate": 5e5}, "core:sample_rate"),
        ({"sample_rate": 1e12}, "core:sample_rate"),
        ({"sample_rate": "fast"}, "core:sample_rate"),
        ({"sha512": "0" * 128}, "core:sha512"),
        ({"trailing_bytes": 10**9}, "core:trailing_bytes"),
        ({"version": "2.0.0"}, "core:version"),
        ({"extensions": [{"name": "packed", "version": "1", "optional": False}]}, "core:extensions"),
        ({"captures": [{"sample_start": 9}, {"sample_start": 0}]}, "core:sample_start"),
        ({"captures": [{"sample_start": 10**9}]}, "core:sample_start"),
        ({"data": np.full(99, np.nan)}, "finite"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(sent, core, cause):
    with pytest.raises(semlink.InvalidInputError, match=cause):
        semlink.receive(capture(sent, **{"data": sent.data_base64} | core))


@pytest.mark.parametrize("name", ["a.sigmf", "a.sigmf.gz", "a.sigmf.xz", "a.sigmf.zip"])
def test_archives_that_the_sigmf_library_writes(sent, tmp_path, name):
    recordings.save(sent, tmp_path / "pair")
    sigmf.fromfile(tmp_path / "pair.sigmf-meta").tofile(tmp_path / name)
    assert decodes(tmp_path / name)
    (tmp_path / "air.cf32").write_bytes(sent.data_base64)
    assert decodes(tmp_path / "air.cf32", sent=tmp_path / name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:9000])
    with pytest.raises(semlink.InvalidInputError, match="cut short"):
        semlink.receive(tmp_path / name)


def test_an_archive_of_two_recordings_is_refused(sent, tmp_path):
    with tarfile.open(tmp_path / "both.sigmf", "w") as archive:
        for name in "ab":
            recordings.save(sent, tmp_path / name)
            archive.add(tmp_path / f"{name}.sigmf-meta", f"{name}.sigmf-meta")
    with pytest.raises(semlink.InvalidInputError, match="one recording"):
        semlink.receive(tmp_path / "both.sigmf")


def test_raw_samples_beside_the_sent_metadata(sent, tmp_path):
    recordings.save(sent, tmp_path / "burst-sent")
    samples = np.pad(samples_of(sent), 700)
    (tmp_path / "air.cf32").write_bytes(as_type(samples, "<f4") + b"cut")
    (tmp_path / "burst-sent.cu8").write_bytes(as_type(samples, "u1"))
    (tmp_path / "fast.bin").write_bytes(as_type(resampled(samples, 2), "<f4"))
    assert decodes(tmp_path / "air.cf32") and decodes(tmp_path / "burst-sent.cu8")
    assert decodes(tmp_path / "fast.bin", sample_rate_hz=2e6)
    recordings.save(sent, tmp_path / "other-sent")
    with pytest.raises(semlink.InvalidInputError, match="`sent`"):
        semlink.receive(tmp_path / "air.cf32")
    assert decodes(tmp_path / "air.cf32", sent=tmp_path / "burst-sent")


def test_a_radios_own_metadata_and_the_dataset_that_it_names(sent, tmp_path):
    def with_fields(**core):
        info = {"core:datatype": "cf32_le"} | {f"core:{name}": value for name, value in core.items()}
        (tmp_path / "radio.sigmf-meta").write_text(json.dumps({"global": info}), encoding="utf-8-sig")
        return tmp_path / "radio.sigmf-meta"

    (tmp_path / "air.dat").write_bytes(sent.data_base64)
    assert decodes(with_fields(dataset="air.dat"), sent=sent)
    for core, cause in [
        ({"dataset": "air.dat"}, "`sent`"),
        ({"dataset": "../air.dat"}, "core:dataset"),
        ({"metadata_only": True}, "core:metadata_only"),
    ]:
        with pytest.raises(semlink.InvalidInputError, match=cause):
            semlink.receive(with_fields(**core))


def write_wav(path, parts, rate_hz=1_000_000, num_channels=2, sample_bytes=2):
    with wave.open(str(path), "wb") as file:
        file.setparams((num_channels, sample_bytes, rate_hz, 0, "NONE", ""))
        file.writeframes(parts)
    return path


@pytest.mark.filterwarnings("error")
def test_a_stereo_16_bit_wav_with_a_recorders_own_chunks(sent, tmp_path):
    recordings.save(sent, tmp_path / "burst-sent")
    path = write_wav(tmp_path / "air.WAV", as_type(resampled(samples_of(sent), 2.4), "<i2"), 2_400_000)
    plain, chunk = path.read_bytes(), b"auxi" + (6).to_bytes(4, "little") + b"\x7f" * 6
    body = plain[8:36] + chunk + plain[36:] + chunk
    path.write_bytes(b"RIFF" + len(body).to_bytes(4, "little") + body)
    reply = semlink.receive(path)
    assert reply.payload.base64 == PAYLOAD and reply.capture.start_sample == 1200
    assert not reply.capture.iq_swapped


@pytest.mark.parametrize("dtype", ["u1", "<i4", "<f4", "<f8"])
def test_a_wav_of_any_type_under_the_metadata_of_its_name(sent, tmp_path, dtype):
    (tmp_path / "air.sigmf-meta").write_text(json.dumps(sent.meta))
    parts = np.frombuffer(as_type(samples_of(sent), dtype), dtype)
    scipy.io.wavfile.write(tmp_path / "air.wav", 1_000_000, parts.reshape(-1, 2))
    assert decodes(tmp_path / "air.wav") and decodes(tmp_path / "air.sigmf-meta")


def test_a_wav_of_four_channels_is_two_antennas(sent, tmp_path):
    antennas = np.stack([noise(len(samples_of(sent)), -30), samples_of(sent)], axis=1)
    assert decodes(write_wav(tmp_path / "air.wav", as_type(antennas, "<i2"), num_channels=4), sent=sent)


@pytest.mark.slow
def test_a_long_wav_is_not_read_into_memory(sent, tmp_path):
    path = write_wav(tmp_path / "air.wav", as_type(samples_of(sent), "<i2") + bytes(40 << 20))
    assert decodes(sent)
    tracemalloc.start()
    try:
        assert decodes(path, sent=sent) and tracemalloc.get_traced_memory()[1] < 20 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("header", "kept_bytes", "cause"),
    [
        ({"num_channels": 1}, None, "I and Q in two channels"),
        ({"sample_bytes": 3}, None, "8, 16 or 32-bit"),
        ({"rate_hz": 48_000}, None, "the WAV file's sample rate, or sample_rate_hz .* not 48000"),
        *(({}, kept, "cut short") for kept in (0, 12, 30, 36, 42, 5000)),
    ],
)
def test_a_wav_that_cannot_be_read_is_refused_with_the_cause(sent, tmp_path, header, kept_bytes, cause):
    path = write_wav(tmp_path / "air.wav", bytes(12_000), **header)
    path.write_bytes(path.read_bytes()[:kept_bytes])
    with pytest.raises(semlink.InvalidInputError, match=cause):
        semlink.receive(path, sent=sent)
