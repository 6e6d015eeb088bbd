"""SigMF's core fields, archives and raw files."""

import hashlib
import json
import tarfile

import numpy as np
import pytest
import scipy.signal
import sigmf

import semlink
from radios import PAYLOAD, capture, noise, noisy, resampled, samples_of, sent_payload, shifted
from semlink.wire import recordings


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
        ({"num_channels": 3}, "core:num_channels"),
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
