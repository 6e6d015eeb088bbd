"""With count_pilots every pilot is charged, budgets hold them too, and the link sends few."""

import base64
import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import semlink
from helpers import CAT, Tap, random_bits, repeat, setup_for
from semlink.capture import recordings
from semlink.session import air
from semlink.session.request import Request
from semlink.session.transmission import transmit_batch
from semlink.sources.source import Source

SHORT = {"channel": "awgn", "snr_db": 6, "count_pilots": True, "seed": 1}
MESSAGE = bytes(range(16))
SMALL = Source(CAT.image.resize((32, 32)))


def bits(count):
    return Source(payload=random_bits(count))


class Listener(Tap):
    """Also keeps the soundings that an ideal channel would have brought rx, which are what tx sent."""

    def __init__(self):
        super().__init__()
        self.sounded = []

    def sound(self, request):
        outcome = super().sound(request)
        ideal = request.channel.model_copy(update={"channel": "ideal", "doppler_hz": 0, "impairments": {}})

        def keep(frame):
            self.sounded.append(frame.soundings.samples)
            return outcome.rx_state

        air.sound(type(request)(**vars(request) | {"channel": ideal}), keep)
        return outcome

    def slots_with_energy(self, ofdm):
        sent = self.sounded + [batch.samples for request in self.sent for batch in request.frame.batches]
        return sum(np.count_nonzero(np.abs(ofdm.to_grid(samples)).max(axis=1) > 1e-3) for samples in sent)


def in_session(count, **fields):
    """Each message's reply, and how many soundings it sent."""
    token, results = "new", []
    for _ in range(count):
        request, tap = Request.of(SHORT | {"text": "x" * 16, "session": token} | fields), Tap()
        (reply,) = transmit_batch(request.setup, [request.read()], [0], tap)
        token = reply.session.token
        results.append((reply, len(tap.soundings)))
    return results


def settled(**fields):
    """A session whose CSI has held for a while, and its last reply."""
    link = semlink.Session(**SHORT | fields)
    return link, [link.transmit(payload=MESSAGE) for _ in range(12)][-1]


@pytest.mark.parametrize(
    ("source", "fields"),
    [
        (bits(128), {}),
        (bits(128), {"csi": "none"}),
        (bits(128), {"count_pilots": False}),
        (bits(1024), {"guard_subcarriers": 40, "snr_db": 0}),
        (bits(1000), {"code": "polar-1/2", "modulation": "qpsk"}),
        (bits(2000), {"csi": "none", "assumed_snr_db": 12}),
        (bits(40_000), {}),
        (bits(40_000), {"max_retransmissions": 0}),
        (bits(40_000), {"channel": "rayleigh", "doppler_hz": 30, "snr_db": 20}),
        (CAT, {"snr_db": -4, "max_channel_uses": 400}),
        (CAT, {"profile": "paper"}),
    ],
)
def test_the_uses_that_are_charged_are_the_slots_that_have_energy(source, fields):
    tap, fields = Listener(), SHORT | fields
    (reply,) = repeat(source, 1, tap, **fields)
    assert not reply.failed and reply.cost.total_uses == reply.cost.pilot_uses + reply.cost.channel_uses
    assert tap.slots_with_energy(setup_for(source, **fields).link.ofdm) == reply.cost.total_uses


@pytest.mark.parametrize(
    "fields", [{"num_tx": 2}, {"channel": "sui5", "snr_db": 0}, {"interference": "band", "sir_db": 0}]
)
@pytest.mark.parametrize("count", [128, 20_000])
def test_no_slot_with_energy_goes_uncharged_where_some_are_left_empty(fields, count):
    tap = Listener()
    (reply,) = repeat(bits(count), 1, tap, **SHORT | fields)
    assert 0 < tap.slots_with_energy(setup_for(bits(count)).link.ofdm) <= reply.cost.total_uses


CODES = [{}, {"code": "nr-ldpc"}, {"code": "polar-1/2"}, {"code": "ldpc-648-1/2"}, {"code": "none"}]
SENDERS = st.one_of(
    st.tuples(
        st.sampled_from([bits(16), bits(128), bits(3000)]),
        st.builds(
            lambda code, retries: code | {"max_retransmissions": retries},
            st.sampled_from(CODES),
            st.sampled_from([0, 4]),
        ),
    ),
    st.tuples(st.just(SMALL), st.sampled_from(CODES).map(lambda code: code | {"scheme": "separate"})),
    st.tuples(st.just(SMALL), st.sampled_from([{"scheme": "picture"}, {"scheme": "analog"}])),
    st.tuples(st.just(CAT), st.sampled_from([{}, {"scheme": "label"}, {"profile": "paper"}])),
)
CHANNELS = [
    {"channel": "awgn"},
    {"channel": "tdl-c", "doppler_hz": 30},
    {"channel": "sui5", "interference": "tone"},
    {"channel": "rayleigh", "csi": "none"},
]
CAPPED = {
    "sender": SENDERS,
    "cap": st.floats(4, 14).map(lambda octaves: int(2**octaves)),
    "antennas": st.sampled_from([(1, 1), (2, 1), (2, 2)]),
    "channel": st.sampled_from(CHANNELS),
    "snr_db": st.sampled_from([10, -3, 25]),
}


def check_cap(sender, cap, antennas, channel, snr_db):
    source, fields = sender
    radio = {"num_tx": antennas[0], "num_rx": antennas[1], "count_pilots": True, "max_channel_uses": cap}
    try:
        replies = repeat(source, 2, **fields, **radio, **channel, snr_db=snr_db)
    except semlink.InvalidInputError as error:  # a paper's frame has a fixed length
        assert fields.get("profile") == "paper" and "more than max_channel_uses" in str(error)
        return
    for reply in replies:
        assert reply.cost.total_uses <= cap
        assert reply.cost.channel_uses or reply.failed


@settings(max_examples=20)
@given(**CAPPED)
def test_the_total_never_exceeds_a_cap(sender, cap, antennas, channel, snr_db):
    check_cap(sender, cap, antennas, channel, snr_db)


@pytest.mark.slow
@settings(max_examples=250)
@given(**CAPPED)
def test_the_total_never_exceeds_a_cap_in_many_more_cases(sender, cap, antennas, channel, snr_db):
    check_cap(sender, cap, antennas, channel, snr_db)


@pytest.mark.parametrize("scheme", ["separate", "picture"])
def test_the_bandwidth_ratio_includes_the_pilots(scheme):
    source, values = Source(CAT.image.resize((96, 96))), 3 * 96 * 96
    fields = {"scheme": scheme, "bandwidth_ratio": "1/12", "channel": "awgn"}
    counted, free = (repeat(source, 1, **fields, count_pilots=count)[0] for count in (True, False))
    assert not counted.failed and counted.cost.pilot_uses < free.cost.pilot_uses
    assert 0.9 / 12 < counted.cost.bandwidth_ratio == counted.cost.total_uses / values <= 1 / 12
    assert counted.cost.bandwidth_ratio_with_pilots == counted.cost.bandwidth_ratio
    assert free.cost.bandwidth_ratio == free.cost.channel_uses / values <= 1 / 12
    assert free.cost.bandwidth_ratio_with_pilots == free.cost.total_uses / values > 1 / 12


@pytest.mark.parametrize("scheme", ["semantic", "analog", "separate"])
def test_the_paper_profiles_keep_their_frames(scheme):
    sent = []
    for count_pilots in (False, True):
        tap = Listener()
        repeat(CAT, 1, tap, scheme=scheme, profile="paper", snr_db=20, count_pilots=count_pilots)
        assert len(tap.sounded) == 1
        sent.append(tap.sounded + [batch.samples for each in tap.sent for batch in each.frame.batches])
    assert len(sent[0]) > 1 and all(np.array_equal(*pair) for pair in zip(*sent, strict=True))


def test_128_bits_at_6_db_take_at_most_300_uses_alone():
    replies = repeat(bits(128), 240, **SHORT)
    assert sum(reply.failed for reply in replies) <= 2
    assert np.mean([reply.cost.total_uses for reply in replies]) <= 300


def test_they_take_at_most_150_each_in_a_session_of_100():
    replies, soundings = zip(*in_session(100), strict=True)
    assert sum(reply.failed for reply in replies) <= 1
    assert np.mean([reply.cost.total_uses for reply in replies]) <= 150
    assert soundings[0] == 1 and any(soundings[50:]) and sum(soundings) <= 20


def test_a_session_sounds_again_after_a_long_wait():
    link, last = settled()
    link.wait(ms=5000)
    reply = link.transmit(payload=MESSAGE)
    assert last.cost.pilot_uses < 50 and reply.payload.ok and reply.cost.pilot_uses > 100


def test_a_session_on_a_moving_channel_keeps_sounding_and_loses_nothing():
    moving, still = (in_session(24, channel="tdl-c", snr_db=10, doppler_hz=hz) for hz in (50, 0))
    assert not any(reply.failed for reply, _ in moving + still)
    assert sum(count > 0 for _, count in moving) >= 20 and sum(count > 0 for _, count in still) <= 10


@pytest.mark.parametrize(("before_db", "after_db"), [(20, 0), (0, 20)])
def test_a_session_survives_a_change_of_snr_and_settles_at_the_new_rate(before_db, after_db):
    link, _ = settled(snr_db=before_db)
    replies = [link.transmit(payload=MESSAGE, snr_db=after_db) for _ in range(40)]
    assert all(reply.payload.base64 == MESSAGE for reply in replies)
    fresh = settled(snr_db=after_db)[1].cost.channel_uses
    assert np.median([reply.cost.channel_uses for reply in replies[-10:]]) == pytest.approx(fresh, rel=0.3)


def test_a_session_that_changes_its_radio_sounds_afresh():
    reply = settled()[0].transmit(payload=MESSAGE, guard_subcarriers=40)
    assert reply.payload.ok and reply.cost.pilot_uses > 100


@pytest.fixture(scope="module")
def token():
    return settled()[1].session.token


def with_csi(token, change):
    head, kept = token.split(".")
    return f"{head}.{base64.urlsafe_b64encode(change(base64.urlsafe_b64decode(kept))).decode()}"


@pytest.mark.parametrize(
    "change",
    [
        lambda kept: kept[:10],
        lambda kept: kept[:-1],
        lambda kept: kept[:-4],
        lambda kept: kept + bytes(4),
        lambda kept: kept[:-4] + np.float32("nan").tobytes(),
        lambda kept: kept[:4] + b"\xff" * 8 + kept[12:],
        lambda kept: kept[:12] + b"\xff" * 8 + kept[20:],
        lambda kept: kept[:20] + b"\xff\xff" + kept[22:],
    ],
    ids=[
        "no-head",
        "a-byte-short",
        "a-value-short",
        "too-long",
        "nan",
        "sounded-later",
        "held-later",
        "length",
    ],
)
def test_a_damaged_token_is_refused(token, change):
    with pytest.raises(semlink.InvalidInputError, match=r"session must be new, or the session\.token"):
        semlink.transmit(payload=MESSAGE, session=with_csi(token, change), **SHORT)


@given(place=st.integers(0, 80) | st.integers(-40, -1), flips=st.integers(1, 255))
def test_a_wrong_byte_in_a_token_is_refused_or_does_no_harm(token, place, flips):
    def change(kept):
        changed = bytearray(kept)
        changed[place] ^= flips
        return changed

    try:
        reply = semlink.transmit(payload=MESSAGE, session=with_csi(token, change), **SHORT)
    except semlink.InvalidInputError as error:
        assert "session" in str(error)
    else:
        assert reply.payload.base64 == MESSAGE


@pytest.mark.slow
@pytest.mark.parametrize("snr_db", [0, 5, 10, 15, 20])
def test_200000_bits_come_within_1_7_db_of_shannon_with_their_pilots(snr_db):
    replies = repeat(bits(200_000), 6, **SHORT | {"snr_db": snr_db})
    assert all(reply.payload.ok for reply in replies)
    rate = 200_000 / np.mean([reply.cost.total_uses for reply in replies])
    assert 0 < snr_db - 10 * math.log10(2**rate - 1) <= 1.7


@pytest.mark.parametrize("fields", [{}, {"csi": "none"}, {"num_tx": 2}])
def test_a_cap_that_the_pilots_alone_exceed_says_so(fields):
    with pytest.raises(semlink.InvalidInputError, match="count_pilots leaves no room for data") as refusal:
        semlink.transmit(payload=MESSAGE, max_channel_uses=10, **SHORT | fields)
    needed, cap = map(int, re.findall(r"\d+", str(refusal.value)))
    assert cap == 10 < needed < 300


def test_a_cap_too_small_for_the_payload_beside_its_pilots_says_so():
    reply = semlink.transmit(payload=bytes(200), max_channel_uses=300, **SHORT)
    room = 300 - reply.cost.pilot_uses
    left = re.search(r"needs at least [\d,]+ channel uses .* may take (\d+) beside its pilots", reply.reason)
    assert reply.failed and not reply.cost.channel_uses and room - 20 <= int(left[1]) <= room


@pytest.mark.parametrize(
    ("size", "fields", "is_lean", "is_interleaved"),
    [
        (16, {}, True, False),
        (16, {"num_tx": 2, "num_rx": 2, "channel": "tdl-c"}, True, False),
        (5000, {"max_retransmissions": 0}, True, True),
        (5000, {"count_pilots": False, "channel": "tdl-c", "doppler_hz": 30}, False, True),
        (5000, {"count_pilots": False, "interference": "tone", "sir_db": 10}, False, True),
        (5000, {"count_pilots": False, "interference": "band", "sir_db": 5}, False, True),
        (
            5000,
            {"count_pilots": False, "interference": "pulse", "sir_db": 5, "max_retransmissions": 0},
            False,
            True,
        ),
    ],
    ids=["lean", "lean-2x2", "lean-and-long", "moving", "tone", "band", "pulse"],
)
@pytest.mark.parametrize("end", [pytest.param("sent", marks=pytest.mark.slow), "received"])
def test_a_recording_decodes(tmp_path, size, fields, is_lean, is_interleaved, end):
    text, tap = "0123456789abcdef" * (size // 16), Tap()
    request = Request.of(SHORT | {"text": text, "snr_db": 10, "record": True} | fields)
    (live,) = transmit_batch(request.setup, [request.read()], [0], tap, brief=False)
    plan = tap.sent[0].frame.batches[0].plans[0]
    assert live.payload.ok and (bool(plan.lean_pilots), plan.interleaved) == (is_lean, is_interleaved)
    recordings.save(getattr(live.recordings, end), tmp_path / end)
    assert semlink.receive(tmp_path / end).payload.base64 == text.encode()
