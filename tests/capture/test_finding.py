"""A transmission is found wherever it lies and whatever surrounds it, and nothing is found in its absence."""

import hashlib
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
import skimage.data
from hypothesis import given, settings
from hypothesis import strategies as st

import semlink
from helpers import CAT, COFFEE
from radios import PAYLOAD, capture, noise, noisy, resampled, samples_of, sent_cat, sent_payload, shifted
from semlink.capture import recordings
from semlink.capture.marker import Header, Marker
from semlink.core.reply import Recording
from semlink.schemes.base.link_config import LinkConfig

STORED = Path(__file__).parents[1] / "services" / "stored-v1"
MARKER = Marker(LinkConfig(scheme="bits", profile="tuned"))
SPACING = 1 / 272


def other_signals(count):
    """A tone, a chirp, and another semlink transmission."""
    tone, chirp = (
        shifted(np.ones(count), 0.11),
        np.exp(1j * np.pi * np.arange(count) ** 2 / MARKER.chirp_length),
    )
    return np.concatenate([10 * tone, 10 * chirp, 3 * samples_of(sent_payload(b"other", modulation="qpsk"))])


RADIOS = {
    "clipped ends": lambda x: x[3:-5],
    "DC": lambda x: noisy(np.pad(x, 300)) + 10**0.5 * np.exp(1j),
    "DC while it sends": lambda x: noisy(np.pad(shifted(x, 0.3 * SPACING) + 30, 3000)),
    "loud noise before": lambda x: noisy(np.concatenate([noise(2000, 15), np.zeros(30_000), x])),
    "very loud noise around": lambda x: noisy(np.concatenate([noise(5000, 60), x, noise(5000, 60)])),
    "tiny gain": lambda x: 1e-30j * noisy(x),
    "huge gain": lambda x: 1e30 * noisy(x),
    "swapped I and Q": lambda x: 1j * noisy(shifted(np.pad(x, 99), 2.2 * SPACING) + 2j).conj(),
    "8 spacings up": lambda x: noisy(shifted(x, 8 * SPACING)),
    "8 spacings down": lambda x: noisy(shifted(x, -8 * SPACING)),
    "a loop, joined late": lambda x: noisy(np.tile(x, 3)[len(x) // 2 : -len(x) // 3]),
    "a loop with pauses": lambda x: noisy(np.tile(np.pad(x, (0, 777)), 3)[len(x) - 400 :]),
    "a weak first path": lambda x: noisy(np.convolve(x, [0.4, *np.zeros(59), 0.9j])),
}


@pytest.mark.parametrize("radio", RADIOS)
def test_it_decodes_after_what_radios_do(radio):
    bits, cat = sent_payload(modulation="16qam"), sent_cat()
    assert semlink.receive(capture(bits, RADIOS[radio](samples_of(bits)))).payload.base64 == PAYLOAD
    assert semlink.receive(capture(cat, RADIOS[radio](samples_of(cat)))).prediction.label == "cat"


@pytest.mark.parametrize("radio", RADIOS)
def test_a_recording_of_version_1_decodes_after_the_same(radio):
    def after_radio(name):
        meta, data = recordings.file_pair(STORED / name)
        old = Recording(meta=json.loads(meta.read_text()), data_base64=data.read_bytes())
        return semlink.receive(capture(old, RADIOS[radio](samples_of(old))))

    assert after_radio("bits").payload.base64 == b"meet at noon, " * 20
    assert after_radio("semantic").prediction.label == "cat"


def test_other_signals_before_it_are_passed_over():
    sent, before = sent_cat(), other_signals(4000)
    reply = semlink.receive(capture(sent, noisy(np.concatenate([before, samples_of(sent)]))))
    assert reply.prediction.label == "cat" and reply.capture.start_sample == len(before)


@settings(max_examples=25)
@given(
    st.sampled_from([("paper-a", 272, 1e6), ("802.11a", 64, 20e6), ("5g-30khz", 1024, 30.72e6)]),
    st.integers(0, 80_000),
    st.floats(-8, 8),
    st.booleans(),
)
def test_the_report_gives_the_place_the_offset_and_the_snr(numerology, lead, spacings, swapped):
    name, size, rate_hz = numerology
    sent = sent_payload(numerology=name)
    samples = noisy(shifted(np.pad(samples_of(sent), (lead, 0)), spacings / size), 20, lead)
    reply = semlink.receive(capture(sent, 1j * samples.conj() if swapped else samples))
    found = reply.capture
    assert reply.payload.base64 == PAYLOAD and (found.start_sample, found.iq_swapped) == (lead, swapped)
    assert found.cfo_hz == pytest.approx(spacings * rate_hz / size, abs=0.01 * rate_hz / size)
    assert found.snr_db == pytest.approx(20, abs=1.5) and found.evm_db == pytest.approx(-20, abs=1.5)


@pytest.mark.slow
@pytest.mark.parametrize("ppm", [-40, 40])
def test_256_qam_over_a_million_samples_with_a_clock_offset(ppm):
    payload = np.random.default_rng(1).bytes(700_000)
    sent = sent_payload(payload, modulation="256qam", assumed_snr_db=25)
    samples = resampled(samples_of(sent), 1 + ppm * 1e-6)
    reply = semlink.receive(capture(sent, noisy(shifted(samples, 3.3 * SPACING), 30)))
    assert len(samples) > 1_000_000 and reply.payload.base64 == payload
    assert reply.capture.clock_offset_ppm == pytest.approx(ppm, abs=0.5)


@pytest.mark.parametrize("ppm", [-40, 0, 40])
def test_the_marker_gives_a_short_burst_its_clock(ppm):
    sent = sent_payload(modulation="256qam", assumed_snr_db=25)
    reply = semlink.receive(
        capture(sent, noisy(resampled(np.pad(samples_of(sent), 7000), 1 + ppm * 1e-6), 30))
    )
    assert reply.payload.base64 == PAYLOAD and reply.capture.clock_offset_ppm == pytest.approx(ppm, abs=4)


def test_each_play_of_a_loop_may_lose_other_bursts():
    payload = np.random.default_rng(2).bytes(10_000)
    sent = sent_payload(payload, modulation="16qam", code="ldpc-1944-1/2")
    first, second = samples_of(sent), samples_of(sent)
    first[6000:20_000] = noise(14_000, 10)
    assert semlink.receive(capture(sent, noisy(first))).failed
    dropped = np.delete(second, np.s_[-6000:-5000])
    assert semlink.receive(capture(sent, noisy(np.concatenate([first, dropped])))).payload.base64 == payload


def test_one_play_is_enough_if_it_starts_between_two_bursts():
    payload = np.random.default_rng(2).bytes(10_000)
    sent = sent_payload(payload, modulation="16qam", code="ldpc-1944-1/2")
    samples = samples_of(sent)
    second = scipy.signal.correlate(samples[2000:], samples[:1000], "valid").real.argmax() + 2000
    assert semlink.receive(capture(sent, noisy(np.roll(samples, -second)))).payload.base64 == payload


NOT_THE_CAT = {
    "silence": (lambda x: 0 * x, "no preamble"),
    "one sample": (lambda x: x[:1], "no preamble"),
    "noise": (lambda x: noise(300_000, 0), "no preamble"),
    "narrow noise": (lambda x: np.convolve(noise(50_000, 0), np.ones(40)), "no preamble"),
    "other signals": (lambda x: noisy(other_signals(4000)), "not sent with this metadata"),
    "a jammed header": (lambda x: np.concatenate([x[:1376], noise(2408, 20), x[3784:]]), "header"),
    "the marker alone": (lambda x: noisy(x[: MARKER.length + 400]), "lacks"),
    "noise for a burst": (
        lambda x: noisy(np.append(x[: MARKER.length], noise(2000, 0))),
        "worse than its marker",
    ),
    "silence for a burst": (
        lambda x: noisy(np.pad(x[: MARKER.length + 344], (0, 2000))),
        "worse than its marker",
    ),
    "dropped samples": (
        lambda x: noisy(np.pad(np.delete(x, np.s_[5520:5720]), (0, 999))),
        "worse than its marker",
    ),
}


@pytest.mark.parametrize("radio", NOT_THE_CAT)
def test_noise_or_a_false_lock_gives_no_class(radio):
    change, cause = NOT_THE_CAT[radio]
    reply = semlink.receive(capture(sent_cat(), change(samples_of(sent_cat()))))
    assert reply.failed and reply.prediction.label is None and cause in reply.reason
    assert (reply.capture.snr_db is None) == (cause == "no preamble")


def test_a_lost_payload_still_reports_what_was_found():
    sent = sent_payload(modulation="256qam", assumed_snr_db=25)
    reply = semlink.receive(
        capture(sent, noisy(shifted(np.pad(samples_of(sent), 500), SPACING), 5)), payload=PAYLOAD
    )
    assert reply.failed and reply.metrics["ber"] > 0.1
    assert (reply.capture.start_sample, round(reply.capture.cfo_spacings, 1)) == (500, 1)
    assert reply.capture.snr_db == pytest.approx(5, abs=1)


def test_a_long_capture_takes_no_more_memory_than_a_short_one(tmp_path):
    recordings.save(sent_payload(), tmp_path / "long")
    with (tmp_path / "long.sigmf-data").open("wb") as file:
        file.writelines([noise(500_000, -20).astype("<c8").tobytes()] * 8 + [sent_payload().data_base64])
    semlink.receive(sent_payload())
    tracemalloc.start()
    reply = semlink.receive(tmp_path / "long")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert reply.payload.ok and reply.capture.start_sample == 4_000_000 and peak < 24 << 20


@pytest.mark.parametrize(
    "fields",
    [
        {"num_tx": 2},
        {"num_tx": 2, "num_rx": 2, "precoding": "alamouti"},
        {"num_tx": 4, "num_rx": 4, "doppler_hz": 30, "count_pilots": True},
        {"num_rx": 2},
        {"num_tx": 2, "num_rx": 2, "numerology": "802.11a", "channel": "rayleigh"},
        {"csi": "perfect"},
        {"estimator": "ls", "channel": "multipath"},
        {"doppler_hz": 50},
        {"cfo_hz": 20_000, "clock_offset_ppm": 40, "phase_noise_hz": 5, "pa_backoff_db": 9, "adc_bits": 10},
        {"num_subcarriers": 16, "cyclic_prefix": 0, "channel": "awgn"},
        {"num_subcarriers": 64, "cyclic_prefix": 64, "channel": "awgn"},
        {"num_subcarriers": 512, "guard_subcarriers": 250, "channel": "awgn"},
        {"snr_db": -6, "channel": "awgn"},
    ],
    ids=str,
)
def test_whatever_is_recorded_can_be_received(fields):
    fields = {"payload": PAYLOAD, "snr_db": 20, "seed": 1} | fields
    reply = semlink.transmit(record=True, **fields)
    assert reply.payload.ok and reply.link == semlink.transmit(**fields).link
    assert [semlink.receive(recording).payload.base64 for _, recording in reply.recordings] == [PAYLOAD] * 2


@pytest.mark.parametrize("scheme", ["bits", "separate"])
def test_the_metadata_does_not_depend_on_the_source(scheme):
    def record(source):
        return semlink.transmit(
            **source, scheme=scheme, csi="none", channel="ideal", record=True
        ).recordings.sent

    short, long = {"payload": PAYLOAD}, {"payload": 300 * PAYLOAD}
    if scheme == "separate":
        short, long = {"image": np.zeros_like(CAT.pixels)}, {"image": COFFEE.image.resize(CAT.image.size)}
    first, second = record(short), record(long)
    assert first.meta == second.meta and len(first.data_base64) < len(second.data_base64)


def test_a_recording_keeps_to_its_subcarriers_and_its_power():
    ofdm = LinkConfig(scheme="bits", profile="tuned", numerology="802.11a").ofdm
    powers = np.abs(ofdm.to_grid(samples_of(sent_payload(numerology="802.11a")))) ** 2
    assert powers[:, ~ofdm.occupied].max() < 1e-10 and powers[:, ofdm.occupied].mean() == pytest.approx(
        1, abs=0.1
    )


def test_the_marker_that_recordings_hold_never_changes():
    grid = MARKER.ofdm.to_grid(MARKER.samples(Header(7, 5, 3))[0, MARKER.chirp_length :])
    assert hashlib.sha256(np.packbits(grid.view(np.float32) > 0)).hexdigest()[:16] == "ab1db8c0d88bce75"
    assert (MARKER.chirp_length, MARKER.length) == (1376, 5160)


def test_given_its_source_a_capture_scores_as_the_live_link_did():
    photo = skimage.data.chelsea()[:96, :128]
    live = semlink.transmit(photo, scheme="separate", bandwidth_ratio="1/6", snr_db=20, seed=1, record=True)
    reply = semlink.receive(live.recordings.received, photo)
    assert reply.image.psnr_db == reply.metrics["psnr_db"] == live.image.psnr_db
    assert semlink.receive(live.recordings.received).image.psnr_db is None
    assert semlink.receive(capture(live.recordings.sent, noise(9000, 0)), photo).image.lost
    with pytest.raises(semlink.InvalidInputError, match="128×96 picture"):
        semlink.receive(live.recordings.received, photo[:64])
    with pytest.raises(semlink.InvalidInputError, match="takes no image"):
        semlink.receive(sent_payload(), photo)


@pytest.mark.parametrize("seed", range(8))
def test_between_guards_a_lone_path_is_not_moved_off_its_sample(seed):
    """Half a sample off, it would spread over every delay, and cost the channel estimate about 0.7 dB."""
    fields = {"numerology": "802.11a", "channel": "rayleigh", "num_rx": 2, "snr_db": 20, "seed": seed}
    live = semlink.transmit(payload=PAYLOAD, record=True, **fields)
    assert semlink.receive(live.recordings.received).payload.base64 == PAYLOAD
