"""Recordings of several streams decode, as they are and after what radios do."""

import numpy as np
import pytest
import scipy.io.wavfile

import semlink
from helpers import CAT
from radios import capture, noise, samples_of, shifted
from semlink.capture import recordings, search

SHORT, LONG = (np.random.default_rng(0).bytes(count) for count in (2000, 25_000))
NO_CSI = {"csi": "none", "assumed_snr_db": 12}
SPACING = 1 / 272
TDL_C_LAG = 8
"""The samples by which the emulator delays this channel's first path, with one antenna too."""


def recorded(num_tx, num_rx, **fields):
    link = {"channel": "tdl-c", "snr_db": 20, "seed": 1, "num_tx": num_tx, "num_rx": num_rx}
    return semlink.transmit(record=True, **link | fields)


def by_antenna(recording):
    """[antenna, sample]"""
    return samples_of(recording).reshape(-1, recording.meta["global"]["core:num_channels"]).T


def late_and_off_tune(recording, lead, spacings):
    antennas = np.pad(by_antenna(recording), ((0, 0), (lead, 500)))
    samples = np.transpose([shifted(one, spacings * SPACING) for one in antennas]).ravel()
    return capture(recording, 1e-3j * (samples + noise(len(samples), -35)))


def is_layered(recording):
    return any(told["plan"].get("layered") for told in recording.meta["global"]["semlink:plans"].values())


@pytest.mark.parametrize(("num_tx", "num_rx"), [(2, 2), (3, 4), (4, 2), (4, 4), (8, 8)])
@pytest.mark.parametrize("fields", [{}, NO_CSI], ids=["csi", "no-csi"])
def test_streams_are_found_after_a_delay_and_a_frequency_offset(num_tx, num_rx, fields):
    live = recorded(num_tx, num_rx, payload=SHORT, **fields)
    assert live.link.num_streams > 1
    assert [len(by_antenna(recording)) for _, recording in live.recordings] == [num_tx, num_rx]
    assert [semlink.receive(recording).payload.base64 for _, recording in live.recordings] == [SHORT] * 2
    reply = semlink.receive(late_and_off_tune(live.recordings.received, 3000, -3.3))
    assert reply.payload.base64 == SHORT and reply.link.num_streams == live.link.num_streams
    assert reply.capture.start_sample == pytest.approx(3000 + TDL_C_LAG, abs=1)
    assert reply.capture.cfo_spacings == pytest.approx(-3.3, abs=0.01)
    assert reply.capture.snr_db == pytest.approx(20, abs=3)


@pytest.mark.parametrize("count", [2, 4, 8])
def test_a_burst_in_layers_is_received(count):
    live = recorded(count, count, payload=LONG, snr_db=15, **NO_CSI)
    assert is_layered(live.recordings.received) and not live.link.retransmissions
    assert semlink.receive(late_and_off_tune(live.recordings.received, 777, 2.4)).payload.base64 == LONG


@pytest.mark.parametrize("count", [2, 8])
def test_analog_symbols_on_streams_score_as_the_live_link_did(count):
    live = recorded(count, count, image=CAT.image, scheme="jscc", max_side=96, num_streams=count)
    reply = semlink.receive(live.recordings.received, CAT.image)
    assert reply.image.psnr_db == pytest.approx(live.image.psnr_db, abs=0.2)


@pytest.mark.parametrize("num_tx", [2, 4, 8])
def test_antennas_of_equal_gain_do_not_put_the_marker_half_a_block_off(num_tx):
    live = recorded(num_tx, 1, payload=SHORT[:100], numerology="802.11a", channel="awgn")
    reply = semlink.receive(late_and_off_tune(live.recordings.received, 3000, 1))
    assert reply.payload.ok and reply.capture.start_sample == 3000


def test_eight_antennas_are_searched_in_full_at_only_a_few_delays(monkeypatch):
    """All of them would take 30 times as long."""
    counts, full_search = [], search.delay_and_offset

    def counted(samples, known, delays, max_cycles):
        counts.append(len(delays))
        return full_search(samples, known, delays, max_cycles)

    monkeypatch.setattr(search, "delay_and_offset", counted)
    live = recorded(8, 1, payload=SHORT[:100], channel="awgn", snr_db=-6)
    assert semlink.receive(live.recordings.received).payload.ok and max(counts) <= 8


def test_a_capture_needs_as_many_antennas_as_streams_and_may_have_more():
    sent = recorded(4, 2, payload=SHORT, num_streams=2, **NO_CSI).recordings.sent

    def heard_on(count):
        gains = noise(4 * count, 0, seed=1).reshape(count, 4)
        samples = (gains @ by_antenna(sent)).T.ravel()
        return capture(sent, samples + noise(len(samples), -25), num_channels=count)

    assert semlink.receive(heard_on(6)).payload.base64 == SHORT
    too_few = semlink.receive(heard_on(1))
    assert too_few.failed and "2 streams need as many antennas, and the capture has 1" in too_few.reason
    with pytest.raises(semlink.InvalidInputError, match="8"):
        semlink.receive(heard_on(9))


def test_a_wav_of_sixteen_channels_is_eight_antennas(tmp_path):
    live = recorded(8, 8, payload=SHORT)
    recordings.save(live.recordings.sent, tmp_path / "burst-sent")
    parts = np.rint(4000 * samples_of(live.recordings.received).view(float)).astype(np.int16)
    scipy.io.wavfile.write(tmp_path / "air.wav", 1_000_000, parts.reshape(-1, 16))
    assert semlink.receive(tmp_path / "air.wav").payload.base64 == SHORT
