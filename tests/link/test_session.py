"""A session sends one message after another over a fade that goes on."""

import doctest
from importlib import import_module

import httpx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import j0

import semlink
from helpers import Tap, as_dict, comparable, random_bits
from semlink.client import Client
from semlink.session.request import Request
from semlink.session.transmission import transmit_batch
from semlink.sources.source import Source

MOVING = {"channel": "tdl-c", "doppler_hz": 20, "snr_db": 15, "seed": 1}
PAYLOAD = Source(payload=random_bits(8))


def talk(link):
    replies = [link.transmit(text="one"), link.transmit(array=np.arange(12.0))]
    link.wait(ms=10)
    return [*replies, link.transmit(payload=bytes(300), snr_db=5)]


def test_the_example_in_the_docstring_runs():
    assert doctest.testmod(import_module("semlink.api.session")) == (0, 3)


def test_a_lone_transmission_is_a_session_of_one():
    first, alone = semlink.Session(**MOVING).transmit(text="one"), semlink.transmit(text="one", **MOVING)
    assert alone.session is None and comparable(first) | {"session": None} == comparable(alone)


def test_the_clock_counts_samples_pauses_and_waits():
    with semlink.Session(**MOVING, feedback_delay_ms=2, max_retransmissions=0, code="polar-1/2") as link:
        link.wait(ms=3)
        link.wait(ms=0.5)
        reply = link.transmit(text="one")
        assert (reply.session.message, reply.session.start_ms) == (0, 3.5)
        assert link.time_ms == reply.session.end_ms == pytest.approx(3.5 + reply.cost.samples / 1000 + 2 * 2)
        assert link.transmit(text="two").session.start_ms == reply.session.end_ms


def test_a_message_at_capacity_takes_its_air_time():
    reply = semlink.Session(channel="awgn", snr_db=0, code="capacity").transmit(payload=bytes(3200))
    assert reply.session.end_ms == pytest.approx(0.344 * (2 + 101) + 1)


def test_a_still_fade_stays_and_each_message_meets_other_noise():
    link = semlink.Session(channel="sui5", probe=True)
    first, second = link.transmit(text="same"), link.transmit(text="same")
    assert first.seed == second.seed and first.probe.gain_db == second.probe.gain_db
    assert first.probe.estimated_gain_db != second.probe.estimated_gain_db


@pytest.mark.slow
@pytest.mark.parametrize("wait_ms", [2, 12, 25])
def test_the_fade_ages_between_messages_as_clarkes_model_says(wait_ms):
    class Truth(Tap):
        def propagate(self, request):
            (outcome,) = super().propagate(request)
            self.gains, self.start = outcome.response[:, 0, 0, 0, 0], request.keys[0][0].start
            return [outcome]

    fields = {
        "text": "x",
        "channel": "rayleigh",
        "doppler_hz": 20,
        "seed": 1,
        "csi": "none",
        "max_retransmissions": 0,
    }
    token, taps = semlink.transmit(**fields, session="new").session.token, (Truth(), Truth())
    for tap, session in zip(taps, ({}, {"session": token, "wait_ms": wait_ms}), strict=True):
        request = Request.of(fields | session)
        transmit_batch(request.setup, [request.read()] * 600, range(600), tap)
    before, after = taps
    correlation = np.vdot(before.gains, after.gains) / np.vdot(before.gains, before.gains)
    assert after.start > 1000 * wait_ms
    assert correlation == pytest.approx(j0(2 * np.pi * 20 * after.start / 1e6), abs=0.1)


def test_rx_is_told_nothing_of_the_session():
    token = semlink.transmit(text="x", session="new", **MOVING).session.token
    request, tap = Request.of(MOVING | {"text": "x", "session": token, "wait_ms": 123.456}), Tap()
    transmit_batch(request.setup, [request.read()], [0], tap)
    told = str([as_dict(tap.soundings[0]), as_dict(tap.at_rx[0])])
    assert token not in told and str(tap.sent[0].keys[0][0].start) not in told and "seed" not in told


def test_a_later_message_can_be_recorded():
    link = semlink.Session(channel="sui5", snr_db=20, cfo_hz=500, seed=1)
    link.transmit(text="one")
    link.wait(ms=86_400_000)
    assert (
        semlink.receive(link.transmit(text="two", record=True).recordings.received).payload.base64 == b"two"
    )


def test_http_gives_the_same_and_a_refusal_leaves_the_session_as_it_was(client):
    local, remote = talk(semlink.Session(**MOVING)), client.session(**MOVING)
    with pytest.raises(semlink.InvalidInputError):
        remote.transmit(text="one", scheme="picture")
    assert list(map(comparable, talk(remote))) == list(map(comparable, local))


def test_curl_can_go_on_with_a_session_that_another_process_began(url):
    first, *_ = talk(link := semlink.Session(**MOVING))
    token = link.transmit(text="four").session.token
    form = {
        "text": "five",
        "channel": "TDL-C",
        "doppler_hz": "20.0",
        "snr_db": 15,
        "session": token,
        "wait_ms": "",
    }
    reply = semlink.Reply.model_validate_json(httpx.post(f"{url}/transmit", data=form).content)
    assert comparable(reply) == comparable(link.transmit(text="five")) and reply.seed == first.seed


@pytest.mark.slow
def test_a_session_outlives_every_service(new_stack):
    local = semlink.Session(**MOVING)
    with new_stack() as stack, Client(stack.url) as client:
        remote = client.session(**MOVING)
        assert comparable(remote.transmit(text="one")) == comparable(local.transmit(text="one"))
        for service in ("tx", "channel", "rx"):
            with stack.processes[service] as process:
                process.kill()
            stack.start(service)
        stack.wait_ready()
        assert comparable(remote.transmit(text="two")) == comparable(local.transmit(text="two"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"doppler_hz": 5}, "keeps one fade"),
        ({"num_rx": 2}, "keeps one fade"),
        ({"numerology": "802.11a"}, "keeps one fade"),
        ({"seed": 2}, "the session has seed=1"),
        ({"wait_ms": 1}, "sets wait_ms itself"),
    ],
    ids=str,
)
def test_what_makes_the_fade_cannot_change(change, cause):
    link = semlink.Session(**MOVING)
    link.transmit(text="one")
    with pytest.raises(semlink.InvalidInputError, match=cause):
        link.transmit(text="two", **change)


@pytest.mark.parametrize("ms", [-1, float("nan"), float("inf"), "soon"])
def test_a_wait_must_be_a_time(ms):
    with pytest.raises(semlink.InvalidInputError, match="wait_ms"):
        semlink.Session().wait(ms=ms)


def test_other_mistakes_are_named():
    with pytest.raises(semlink.InvalidInputError, match="snr: is not a known field"):
        semlink.Session(snr=3)
    with pytest.raises(semlink.InvalidInputError, match="needs a session"):
        semlink.transmit(text="x", wait_ms=1)
    with pytest.raises(semlink.InvalidInputError, match="hours"):
        semlink.transmit(text="x", session="new", wait_ms=1e300)
    with pytest.raises(semlink.InvalidInputError, match="session"):
        semlink.sweep(fields={"payload_bits": 8, "session": "new"}, frames=1)


@given(
    st.text(min_size=4).filter(lambda text: len(text.strip()) > 3)
    | st.binary(min_size=24, max_size=24).map(lambda rest: "01" + rest.hex())
)
def test_a_token_that_no_reply_gave_is_refused(token):
    with pytest.raises(semlink.InvalidInputError, match="session"):
        semlink.transmit(text="x", session=token)
