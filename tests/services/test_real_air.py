"""Motion, interference and counted pilots over real sockets, and the checks on the soundings that they add."""

import httpx
import numpy as np
import pybase64
import pytest

import semlink
from helpers import Tap, as_dict, comparable, random_bits, repeat
from semlink.sources.source import Source

LONG = bytes(range(250)) * 16


@pytest.mark.parametrize(
    "fields",
    [
        {"channel": "tdl-c", "doppler_hz": 30},
        {"channel": "awgn", "interference": "band", "sir_db": 0},
        {"channel": "awgn", "interference": "pulse", "sir_db": 0, "interference_pulse_ms": 0.03},
        {"channel": "sui5", "doppler_hz": 10, "interference": "tone", "num_tx": 2, "num_rx": 2},
    ],
)
def test_a_moving_or_jammed_channel_gives_the_same_numbers_as_in_process(client, fields):
    fields = fields | {"payload": LONG, "snr_db": 10, "seed": 1, "max_retransmissions": 0}
    reply = client.transmit(**fields)
    assert reply.payload.ok and reply.cost.duration_ms > 1.5 * reply.cost.samples / 1e3
    assert bool(reply.link.estimated_doppler_hz) == ("doppler_hz" in fields)
    assert comparable(reply) == comparable(semlink.transmit(**fields))


@pytest.mark.parametrize(
    "fields",
    [
        {},
        pytest.param({"doppler_hz": 20}, marks=pytest.mark.slow),
        pytest.param({"interference": "tone"}, marks=pytest.mark.slow),
    ],
)
def test_a_session_that_counts_pilots_gives_the_same_numbers_as_in_process(client, fields):
    def talk(link):
        replies = [link.transmit(payload=LONG[:16]) for _ in range(6)]
        link.wait(ms=200)
        return [*replies, link.transmit(payload=LONG), link.transmit(payload=LONG[:16])]

    fields = fields | {"channel": "tdl-c", "snr_db": 10, "count_pilots": True, "seed": 1}
    remote, local = talk(client.session(**fields)), talk(semlink.Session(**fields))
    assert all(reply.payload.ok for reply in remote)
    assert list(map(comparable, remote)) == list(map(comparable, local))


@pytest.fixture(scope="module")
def survey():
    """A survey as the channel gets it, and as rx does."""

    class Asked(Tap):
        def sound(self, request):
            self.request = request
            return super().sound(request)

    tap = Asked()
    repeat(Source(payload=random_bits(8000)), 1, tap, doppler_hz=30, max_retransmissions=0)
    assert tap.request.follow_up.is_survey
    return {"channel": tap.request, "rx": tap.soundings[-1]}


def encoded(values, dtype):
    values = np.asarray(values, dtype)
    return {"dtype": dtype, "shape": values.shape, "data": pybase64.b64encode_as_string(values.tobytes())}


def earlier(change):
    return lambda own: {"earlier": encoded(change(own.earlier), "float32")}


@pytest.fixture(scope="module")
def post(stack):
    """The status of a call to a service's /sound."""
    with httpx.Client(timeout=60) as http:
        yield lambda service, body: http.post(stack.url_of(service) + "/sound", json=body).status_code


WRONG_FOLLOW_UPS = {
    "no-gaps": lambda own: {"gaps": []},
    "empty-gaps": lambda own: {"gaps": [0] * len(own.gaps)},
    "negative-gaps": lambda own: {"gaps": [-4] * len(own.gaps)},
    "endless-gaps": lambda own: {"gaps": [10**30] * len(own.gaps)},
    "too-many-gaps": lambda own: {"gaps": [1] * 9},
    "a-check-of-many": lambda own: {"is_survey": False},
    "no-ages": lambda own: {"ages": []},
    "an-age-too-many": lambda own: {"ages": [*own.ages, 5]},
    "negative-ages": lambda own: {"ages": [-1] * len(own.ages)},
    "no-duration": lambda own: {"duration": 0},
    "no-burst": lambda own: {"burst": 0},
    "endless-pause": lambda own: {"pause": 1 << 70},
    "unknown-field": lambda own: {"doppler_hz": 30},
    "no-earlier": lambda own: {"earlier": None},
    "short-rows": earlier(lambda rows: rows[..., :-1]),
    "empty-rows": earlier(lambda rows: rows[..., :0]),
    "flat-rows": earlier(lambda rows: rows[0]),
    "an-item-too-many": earlier(lambda rows: np.vstack([rows, rows])),
    "nan-rows": earlier(lambda rows: rows * np.nan),
    "negative-rows": earlier(lambda rows: -np.ones_like(rows)),
}
ODD_FOLLOW_UPS = {
    "unchanged": lambda own: {},
    "no-age": lambda own: {"ages": [0] * len(own.ages)},
    "very-old": lambda own: {"ages": [(1 << 50) - 1] * len(own.ages)},
    "ages-reversed": lambda own: {"ages": list(range(0, 9000 * len(own.ages), 9000))},
    "one-sample": lambda own: {"duration": 1, "burst": 1, "pause": 0},
    "very-long": lambda own: {"duration": (1 << 50) - 1, "burst": 1, "pause": (1 << 50) - 1},
    "zero-rows": earlier(np.zeros_like),
}


def changed(survey, service, change):
    body = as_dict(survey[service])
    body.get("soundings", body)["follow_up"] |= change(survey["channel"].follow_up)
    return body


@pytest.mark.parametrize("service", ["channel", "rx"])
@pytest.mark.parametrize("name", WRONG_FOLLOW_UPS)
def test_a_malformed_follow_up_gets_4xx(post, survey, service, name):
    assert post(service, changed(survey, service, WRONG_FOLLOW_UPS[name])) in (413, 422)


@pytest.mark.parametrize("service", ["channel", "rx"])
@pytest.mark.parametrize("name", ODD_FOLLOW_UPS)
def test_a_follow_up_at_the_edge_of_its_ranges_gives_no_server_error(post, survey, service, name):
    allowed = (200,) if name == "unchanged" else (200, 422)
    assert post(service, changed(survey, service, ODD_FOLLOW_UPS[name])) in allowed


@pytest.mark.parametrize(
    "change",
    [
        lambda heard: {"silence": None},
        lambda heard: {"silence": encoded(heard.silence[..., :-1], "complex64")},
        lambda heard: {"silence": encoded(heard.silence.repeat(2, axis=1), "complex64")},
        lambda heard: {"silence": encoded(np.zeros(heard.silence.shape), "uint8")},
        lambda heard: {"silence": encoded(heard.silence * np.nan, "complex64")},
        lambda heard: {"samples": encoded(heard.samples[:-1], "complex64")},
        lambda heard: {"num_sounded": 1},
    ],
    ids=["no-silence", "short", "two-antennas", "bits", "nan", "a-sounding-short", "too-thin"],
)
def test_rx_refuses_a_survey_whose_samples_do_not_fit_its_timetable(post, survey, change):
    body = as_dict(survey["rx"])
    body["soundings"] |= change(survey["rx"].soundings)
    assert post("rx", body) == 422


def test_the_channel_refuses_a_thin_survey(post, survey):
    assert post("channel", as_dict(survey["channel"]) | {"num_sounded": 64}) == 422
