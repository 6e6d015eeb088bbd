"""The adaptive link: its distance from Shannon, shared bursts, incremental redundancy, and its budgets."""

import base64
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy.optimize import minimize

import semlink
from helpers import CAT, Tap, as_dict, random_bits, read_changed, read_frame, repeat, setup_for, tapped
from semlink.capture.marker import marker_of
from semlink.core.arrays import pack
from semlink.core.randomness import complex_normal
from semlink.errors import InvalidInputError
from semlink.link.framing import burst_header
from semlink.link.framing.burst_header import Grant
from semlink.link.framing.packets import PACKET_OVERHEAD_BITS, Packet
from semlink.link.framing.readout import MAX_PACKET_BITS
from semlink.link.harq.budgets import bits_within, delivery_for
from semlink.phy.water_filling import capacity, water_filling
from semlink.session import receiver
from semlink.session.route import LocalRoute
from semlink.session.sender import Sender
from semlink.session.transmission import transmit
from semlink.sources.source import Source
from semlink_lab.reproduce import shannon

SHORT, LONG = Source(payload=random_bits(3000)), Source(payload=random_bits(100_000))


def payload_of(recording):
    return semlink.receive(recording).payload.base64


@pytest.mark.slow
@pytest.mark.parametrize(
    ("channel", "snr_db", "retries", "gaps_db", "pilot_percent"),
    [
        ("awgn", 0, True, (0.99, 1.36, 2.65), 6.8),
        ("awgn", 10, True, (1.11, 1.95, 4.16), 8.5),
        ("awgn", 16, True, (1.36, 2.72, 5.79), 9.7),
        ("awgn", 20, True, (1.21, 3.05, 6.77), 10.6),
        ("sui5", 5, True, (1.12, 1.71, 3.54), 7.3),
        ("tdl-c", 15, True, (1.18, 2.33, 5.10), 8.8),
        ("awgn", 0, False, (1.36, 1.74, 3.01), 7.0),
        ("awgn", 10, False, (1.47, 2.36, 4.51), 9.3),
        ("awgn", 20, False, (1.55, 3.58, 7.18), 12.1),
        ("sui5", 5, False, (1.59, 2.17, 3.95), 7.3),
        ("tdl-c", 15, False, (1.62, 2.75, 5.45), 8.9),
    ],
    ids=str,
)
def test_a_long_payload_is_as_near_capacity_as_published(channel, snr_db, retries, gaps_db, pilot_percent):
    """The distances for data alone, with pilots, and with the cyclic prefix too. 16 dB is `awgn`'s worst point.

    These are the published points' own draws. Other draws would have a standard error of 0.02 to 0.05 dB.
    """
    point = shannon.measure(channel, snr_db, retries, frames=40, seed=1)
    assert point.lost == 0
    assert (point.gap_db, point.gap_with_pilots_db, point.gap_with_samples_db) == pytest.approx(
        gaps_db, abs=0.1
    )
    assert 100 * point.pilot_share == pytest.approx(pilot_percent, abs=0.4)


def test_a_few_long_payloads_are_within_the_published_distance_from_capacity():
    assert 1.0 < shannon.measure("awgn", 10, True, frames=8, seed=1).gap_db < 1.5


@pytest.mark.parametrize(("channel", "snr_db"), [("awgn", 0), ("sui5", 10)])
def test_short_payloads_without_retries_are_seldom_lost(channel, snr_db):
    replies = repeat(
        Source(payload=random_bits(1000)), 250, channel=channel, snr_db=snr_db, max_retransmissions=0
    )
    assert sum(reply.failed for reply in replies) <= 5


def test_a_lone_packet_that_fills_its_cap_needs_no_header_and_the_plan_does_not_tell():
    fields = {"channel": "awgn", "snr_db": 1, "max_channel_uses": 2816, "max_retransmissions": 0}
    (short, first), (long, second) = (tapped(Source(payload=random_bits(n)), **fields) for n in (2100, 2560))
    assert short.payload.ok and long.payload.ok and long.payload.num_bits == 2560
    assert long.cost.side_bits == 32 + 24 < short.cost.side_bits and long.cost.channel_uses <= 2816
    assert as_dict(first.at_rx[0].batches[0].plans[0]) == as_dict(second.at_rx[0].batches[0].plans[0])


def test_water_filling_is_the_optimum():
    snr = np.array([8, 2, 0.7, 0.1])
    budget = {"type": "eq", "fun": lambda power: power.mean() - 1}
    best = minimize(
        lambda p: -np.log2(1 + p * snr).mean(), np.ones(4), bounds=[(0, 4)] * 4, constraints=budget
    )
    assert capacity(snr) == pytest.approx(-best.fun, rel=1e-5)
    assert water_filling(snr)[3] == 0 and water_filling(snr, 1.5).max() == 1.5


def test_packets_share_a_burst_and_are_erased_one_at_a_time():
    fields = {
        "scheme": "separate",
        "channel": "awgn",
        "snr_db": 20,
        "budget_bits": 100_000,
        "packet_loss": 0.3,
    }
    heard = []

    class Counting(Tap):
        def assemble(self, assembly):
            heard.extend(assembly.messages[0])
            return super().assemble(assembly)

    repeat(CAT, 1, tap := Counting(), **fields)
    (request,) = tap.sent
    assert [len(keys) for keys in request.keys] == [1]
    sent = receiver.receive(tap.at_rx[0])[0].readouts[0].packets
    assert 0.4 < len(heard) / len(sent) < 0.95 and all(packet.intact for packet in heard)


def test_retries_add_parity_until_a_channel_far_worse_than_assumed_gives_way():
    """Repeating whole packets could not do this: the first try's rate is over twice the capacity."""
    reply, tap = tapped(LONG, channel="awgn", snr_db=-3, csi="none")
    assert reply.payload.ok and reply.link.retransmissions >= 4
    assert reply.cost.source_bits / reply.cost.channel_uses > 0.65 * np.log2(1 + 10**-0.3)
    retry = tap.at_rx[1]
    assert all(packet.intact for packet in read_changed(tap.at_rx[-1])[0].packets)
    assert not read_changed(retry, held=[[]])[0].packets, "rx kept something between frames"


def test_a_recording_with_retries_holds_no_soft_bits_and_decodes():
    recording = transmit(SHORT, seed=1, channel="awgn", snr_db=-1, csi="none", record=True).recordings.sent
    _, tap = tapped(SHORT, channel="awgn", snr_db=-1, csi="none")
    assert len(tap.sent) > 1 and "llr" not in json.dumps(recording.meta)
    frame, samples = tap.sent[0].frame, np.frombuffer(recording.data_base64, "<c8").copy()
    first = samples[marker_of(frame.link).length :][: frame.batches[0].samples.size]
    first[len(first) // 2 :] = 0  # what is left of the first try holds fewer bits than the payload
    samples += complex_normal(np.random.default_rng(0), samples.shape, 0.1)
    recording.data_base64 = samples.tobytes()
    assert payload_of(recording) == pack(SHORT.payload)


@pytest.mark.parametrize("name", ["retried", "polar", "paper-bits"])
def test_recordings_of_format_1_with_named_codes_decode(name):
    assert payload_of(Path(__file__).parents[1] / "services" / "stored-v1" / name) == b"meet at noon, " * 5


@pytest.mark.parametrize(
    "fields",
    [
        {"modulation": "1024qam", "snr_db": 30},
        {"modulation": "bpsk", "code": "nr-ldpc"},
        {"num_tx": 2, "num_rx": 2},
        {"matching": "off", "snr_db": -6},
        {"channel": "ideal"},
        {"channel": "bsc", "crossover": 0.05},
    ],
    ids=str,
)
def test_it_serves_every_radio_and_the_bsc(fields):
    replies = repeat(SHORT, 6, **fields)
    assert all(reply.payload.ok and reply.link.code == "nr-ldpc" for reply in replies)
    assert replies[0].link.modulation == fields.get("modulation", replies[0].link.modulation)


def test_capacity_is_shannons_and_is_listed_as_an_idealisation():
    for fields, expected in (
        ({"channel": "awgn", "snr_db": 10}, 3.4594),
        ({"channel": "bsc", "crossover": 0.11}, 0.5001),
    ):
        reply = transmit(LONG, code="capacity", **fields)
        assert reply.payload.ok and reply.idealised == ["code=capacity"]
        assert (reply.cost.source_bits + reply.cost.side_bits) / reply.cost.channel_uses == pytest.approx(
            expected, rel=2e-4
        )
    probe = transmit(SHORT, seed=3, snr_db=0, probe=True).probe
    gains = 10 ** (np.array(probe.gain_db)[np.array(probe.slot) != -1] / 10)
    cost = transmit(LONG, seed=3, snr_db=0, code="capacity").cost
    assert cost.source_bits / cost.channel_uses == pytest.approx(capacity(gains), rel=2e-3)


@pytest.mark.parametrize(
    ("source", "fields", "cause"),
    [
        (SHORT, {"code": "capacity", "record": True}, "record cannot be used with code=capacity"),
        (CAT, {"code": "nr-ldpc", "profile": "paper"}, "sends none"),
        (
            Source(payload=random_bits(48 << 13)),
            {"record": True, "code": "polar-1/32", "modulation": "bpsk"},
            "record",
        ),
        (Source(payload=random_bits(8 << 20)), {"code": "polar-1/32", "modulation": "bpsk"}, "the limit is"),
    ],
)
def test_what_cannot_be_done_is_refused_before_any_data_is_sent(source, fields, cause):
    tap = Tap()
    with pytest.raises(InvalidInputError, match=cause):
        repeat(source, 1, tap, **fields)
    assert not tap.sent


@settings(max_examples=25)
@given(
    st.integers(300, 150_000),
    st.integers(-3, 25),
    st.integers(0, 400),
    st.sampled_from(["auto", "polar-1/2"]),
)
def test_a_file_of_the_bits_that_fit_or_a_few_fewer_does_fit_and_leaves_little(cap, snr_db, fewer, code):
    setup = setup_for(SHORT, max_channel_uses=cap, snr_db=snr_db, max_retransmissions=0, code=code)
    sender = Sender(setup, LocalRoute(), [cap])
    sender.sound()
    delivery = delivery_for(sender.ledgers[0], setup.link)

    def slots(budget):
        lengths = (
            np.diff([*range(0, budget, MAX_PACKET_BITS + PACKET_OVERHEAD_BITS), budget])
            - PACKET_OVERHEAD_BITS
        )
        return delivery.refitted([Packet(np.zeros(n, np.uint8)) for n in lengths if n > 0]).num_slots()

    budget = bits_within(delivery, MAX_PACKET_BITS, 1 << 24)
    assert slots(budget) <= cap < slots(int(1.02 * budget) + 200)
    assert code != "auto" or slots(max(budget - fewer, 0)) <= cap


grants = st.builds(
    Grant,
    st.just(0),
    st.sampled_from([1, 500, 32_768]),
    st.sampled_from([0, 4095]),
    st.booleans(),
    st.sampled_from([0, 9000]),
)


@given(st.dictionaries(st.integers(0, 5) | st.integers(0, 4095), grants, min_size=1, max_size=20))
def test_any_list_of_packets_survives_the_header(by_index):
    listed = [replace(by_index[index], index=index) for index in sorted(by_index)]
    words = iter(burst_header.write(listed))
    assert burst_header.read(lambda size: next(words)) == listed


def test_noise_in_place_of_a_burst_gives_no_packet():
    frame, rng = tapped(SHORT, snr_db=10)[1].at_rx[0], np.random.default_rng(0)
    for _ in range(200):
        (readout,) = read_changed(frame, samples=complex_normal(rng, frame.batches[0].samples.shape))
        assert not readout.packets


@pytest.fixture(scope="module")
def retry():
    return tapped(SHORT, channel="awgn", snr_db=-2, csi="none")[1].at_rx[1]


@settings(max_examples=40)
@given(data=st.data())
def test_a_damaged_loading_or_damaged_soft_bits_are_refused_or_fail(retry, data):
    fields = as_dict(retry)
    (batch,) = fields["batches"]
    part = data.draw(st.sampled_from(["gains", "shaped", "plain", "constellations", "llr"]))
    owner = batch["held"][0][0] if part in ("constellations", "llr") else batch["plans"][0]["loading"]
    blob, patch = base64.b64decode(owner[part]), data.draw(st.binary(max_size=3))
    owner[part] = base64.b64encode(data.draw(st.sampled_from([patch, patch + blob[len(patch) :]]))).decode()
    try:
        packets = read_changed(read_frame(fields))[0].packets
    except (InvalidInputError, ValidationError):
        return
    assert all(np.array_equal(p.content[:3000], SHORT.payload) for p in packets if p.intact)


def test_the_probe_shows_only_the_slots_that_were_sent():
    reply = transmit(Source(payload=random_bits(96)), channel="ideal", probe=True, seed=1)
    points, slots = np.array(reply.probe.constellation), np.array(reply.probe.slot)
    assert len(points) == np.count_nonzero(slots >= 0) == reply.cost.channel_uses < 100
    assert np.hypot(*points.T).min() > 0.01


def test_a_lost_header_whose_fallback_has_fewer_bits_is_a_lost_frame():
    fields = {"csi": "none", "assumed_snr_db": -2, "snr_db": -15, "channel": "awgn", "max_retransmissions": 0}
    (reply,) = repeat(Source(payload=random_bits(2160)), 1, max_channel_uses=4159, **fields)
    assert reply.failed and reply.link.raw_ber > 0.3
