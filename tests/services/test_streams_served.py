"""Several streams over real sockets, and the checks on the frames that carry them."""

from functools import cache

import httpx
import numpy as np
import pytest

import semlink
from helpers import CAT, as_dict, comparable, random_bits, setup_for, tapped
from semlink.sources.source import Source

SHORT, LONG = (np.random.default_rng(0).bytes(count) for count in (2000, 25_000))
FADING = {"channel": "tdl-c", "snr_db": 15, "seed": 1}
NO_CSI = {"csi": "none", "assumed_snr_db": 12}
PLAIN = {"waveform": "none", "channel": "rayleigh", "fading": "fast"}
SIZES = [2, 4, pytest.param(8, marks=pytest.mark.slow)]


def square(count):
    return FADING | {"num_tx": count, "num_rx": count}


def same_both_ways(client, **fields):
    reply = client.transmit(**fields)
    assert comparable(reply) == comparable(semlink.transmit(**fields))
    return reply


@pytest.mark.parametrize("count", SIZES)
@pytest.mark.parametrize(
    "fields",
    [{"probe": True}, {"doppler_hz": 20}, PLAIN, PLAIN | {"fading": "block", "csi": "perfect"}],
    ids=str,
)
def test_a_payload_gives_the_same_numbers_as_in_process(client, count, fields):
    reply = same_both_ways(client, payload=SHORT, **square(count) | fields)
    assert reply.payload.base64 == SHORT and reply.link.num_streams > 1


@pytest.mark.parametrize("count", SIZES)
def test_a_payload_in_layers_gives_the_same_numbers_as_in_process(client, count):
    fields = square(count) | NO_CSI
    reply = client.transmit(payload=LONG, **fields)
    local, tap = tapped(Source(payload=np.unpackbits(np.frombuffer(LONG, np.uint8))), **fields)
    assert tap.at_rx[0].batches[0].plans[0].layered
    assert reply.payload.base64 == LONG and (reply.link, reply.cost) == (local.link, local.cost)


@pytest.mark.parametrize("count", SIZES)
def test_a_picture_gives_the_same_numbers_as_in_process(client, count):
    fields = square(count) | {"scheme": "picture", "max_side": 96, "num_streams": count}
    assert not same_both_ways(client, image=CAT.image, **fields).failed


@pytest.mark.parametrize("count", SIZES)
def test_a_session_gives_the_same_numbers_as_in_process(client, count):
    def talk(link):
        return [link.transmit(payload=payload) for payload in (SHORT, SHORT[:16], SHORT)]

    fields = square(count) | {"count_pilots": True}
    remote, local = talk(client.session(**fields)), talk(semlink.Session(**fields))
    assert all(reply.payload.ok for reply in remote) and remote[-1].link.num_streams > 1
    assert list(map(comparable, remote)) == list(map(comparable, local))


@pytest.fixture(scope="module")
def http():
    with httpx.Client(timeout=60) as connected:
        yield connected


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"num_tx": 9}, "num_tx"),
        ({"num_rx": 0}, "num_rx"),
        ({"num_streams": 5}, "num_streams can be at most 4"),
        ({"num_streams": 2.5}, "num_streams"),
        ({"precoding": "alamouti"}, "two antennas"),
        ({"antenna_correlation": "nan"}, "antenna_correlation"),
    ],
    ids=str,
)
def test_a_wrong_field_gets_422_with_its_cause(http, url, fields, cause):
    response = http.post(url + "/transmit", data={"text": "hello"} | square(4) | fields)
    assert response.status_code == 422 and cause in response.json()["detail"]


BURSTS = {
    "packets": (Source(payload=random_bits(4000)), {"num_streams": 3}),
    "layers": (Source(payload=random_bits(200_000)), NO_CSI | {"num_streams": 3}),
    "symbols": (CAT, {"scheme": "analog", "num_streams": 3}),
}
BURSTS |= {f"plain {name}": (source, fields | PLAIN) for name, (source, fields) in BURSTS.items()}


@cache
def propagation(name):
    source, fields = BURSTS[name]
    return tapped(source, **square(4) | fields)[1].sent[0]


def status_with(http, stack, name, link=(), **plan):
    """The channel's answer to a frame with these changes, which it hands on to rx."""
    request = as_dict(propagation(name))
    request["frame"]["link"] |= link
    request["frame"]["batches"][0]["plans"][0] |= plan
    return http.post(stack.url_of("channel") + "/propagate", json=request).status_code


@pytest.mark.parametrize("name", BURSTS)
def test_a_frame_whose_streams_do_not_fit_its_antennas_gets_422(http, stack, name):
    assert status_with(http, stack, name) == 200
    for num_streams in (None, 0, 5, 9):
        assert status_with(http, stack, name, num_streams=num_streams) == 422, num_streams
    for link in (
        {"num_tx": 9},
        {"num_tx": 2},
        {"num_rx": 2},
        {"num_streams": "5"},
        {"precoding": "alamouti"},
    ):
        assert status_with(http, stack, name, link) == 422, link


@pytest.mark.parametrize("name", ["symbols", "plain symbols"])
@pytest.mark.parametrize(
    ("num_slots", "num_uses"), [(0, 0), (1, 2), (400, 100), (1 << 22, 1 << 22), (1 << 23, 1)]
)
def test_a_spread_that_does_not_fit_its_burst_gets_422(http, stack, name, num_slots, num_uses):
    assert status_with(http, stack, name, spread={"num_slots": num_slots, "num_uses": num_uses}) == 422


@pytest.mark.parametrize("name", BURSTS)
def test_a_plan_that_is_not_the_bursts_own_gives_no_server_error(http, stack, name):
    """rx cannot always tell, and then reads noise."""
    changes = [{"num_streams": count} for count in (1, 2, 4)] + [{"layered": True}, {"layered": False}]
    changes += [{"spread": spread} for spread in (None, {"num_slots": 1, "num_uses": 1})]
    for change in changes:
        assert status_with(http, stack, name, **change) in (200, 422), change


def test_an_equaliser_is_honoured_where_auto_takes_alamoutis_code():
    link = setup_for(CAT, scheme="jscc", num_tx=2, csi="none", equaliser="mmse").link
    assert (link.precoding, link.equaliser) == ("alamouti", "mmse")


def test_the_summary_names_the_streams_of_a_transmission_and_of_its_capture(client):
    live = client.transmit(payload=SHORT, record=True, num_streams=3, **square(4))
    assert all(", 3 streams" in str(reply) for reply in (live, client.receive(live.recordings.received)))
    assert "stream" not in str(client.transmit(payload=SHORT))
