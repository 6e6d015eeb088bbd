"""The channel and rx check what they are sent, and no service fails on odd input."""

from dataclasses import replace

import httpx
import numpy as np
import pybase64
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from helpers import CAT, as_dict, random_bits, read_changed, read_frame, tapped
from semlink.errors import InvalidInputError, SemlinkError, TooLargeError
from semlink.link.bursts import MAX_FRAME_SAMPLES, Bursts, RxState
from semlink.link.framing.plan import Plan
from semlink.schemes.base.link_config import LinkConfig
from semlink.service import frames
from semlink.session import receiver
from semlink.session.messages import MAX_BURSTS, Capture, Marking
from semlink.sources.source import Source


def encoded(samples):
    data = pybase64.b64encode_as_string(np.asarray(samples, "<c8").tobytes())
    return {"dtype": "complex64", "shape": [1, 1, np.size(samples)], "data": data}


@pytest.fixture(scope="module")
def propagation():
    return tapped(CAT, profile="paper")[1].sent[0]


@pytest.mark.parametrize("service", ["channel", "rx"])
@pytest.mark.parametrize(
    ("change", "status"),
    [
        (lambda frame: None, 200),
        (lambda frame: frame.update(version=99), 422),
        (lambda frame: frame.update(batches=[]), 422),
        (lambda frame: frame["batches"][0].update(samples=encoded(np.ones(687))), 422),
        (lambda frame: frame["batches"][0]["samples"].update(data="not base64!"), 422),
        (lambda frame: frame["batches"][0].update(samples=encoded(np.full(688, np.nan))), 422),
        (lambda frame: frame["batches"][0].update(samples=encoded(np.full(688, 1e30))), 422),
        (lambda frame: frame["batches"][0].update(samples=encoded(np.ones(MAX_FRAME_SAMPLES + 1))), 413),
        (
            lambda frame: frame["batches"][0]["rx_state"]["measurements"].update(
                shape=[1, 1], data="AAAAAA=="
            ),
            422,
        ),
        (lambda frame: frame["batches"][0]["samples"].update(shape=[1, 1, 689]), 422),
        (lambda frame: frame["batches"][0]["samples"].update(shape=[1, 688]), 422),
        (lambda frame: frame["batches"][0].update(plans=[]), 422),
        (lambda frame: frame["batches"][0]["plans"][0].update(depth=3), 422),
        (lambda frame: frame["batches"][0]["plans"][0].update(scheme=[1]), 422),
        (lambda frame: frame["batches"][0].update(unknown=1), 422),
        (lambda frame: frame["link"].update(fingerprints={"task:stl10": "another"}), 409),
    ],
)
def test_a_wrong_frame_gets_4xx(stack, propagation, service, change, status):
    request = as_dict(propagation)
    change(request["frame"])
    path, body = ("/propagate", request) if service == "channel" else ("/receive", request["frame"])
    assert httpx.post(stack.url_of(service) + path, json=body, timeout=30).status_code == status


@pytest.mark.parametrize(
    ("content_type", "body", "detail"),
    [
        ("application/json", '{"version": 2}', "body.version: Input should be 5"),
        ("application/json; charset=utf-8", "{}", "body.link: Field required"),
        ("application/json", "{", "body.1: JSON decode error"),
        ("text/plain", "{}", "the body must be JSON"),
    ],
)
def test_a_refusal_says_what_is_wrong_with_the_body(stack, content_type, body, detail):
    headers = {"content-type": content_type}
    response = httpx.post(stack.url_of("rx") + "/assemble", content=body, headers=headers)
    assert response.status_code == 422 and detail in response.json()["detail"]


@pytest.mark.parametrize("content_type", ["application/json", "image/png"])
def test_a_png_on_a_json_route_is_refused_and_not_echoed(stack, cat_png, content_type):
    response = httpx.post(
        stack.url_of("rx") + "/receive", content=cat_png, headers={"content-type": content_type}
    )
    assert response.status_code in (400, 422) and len(response.content) < 500


@pytest.mark.parametrize(
    ("service", "path"),
    [
        ("channel", "/sound"),
        ("channel", "/propagate"),
        ("rx", "/sound"),
        ("rx", "/receive"),
        ("rx", "/assemble"),
    ],
)
def test_the_examples_in_the_api_docs_work(stack, service, path):
    operation = httpx.get(stack.url_of(service) + "/openapi.json").json()["paths"][path]["post"]
    (example,) = operation["requestBody"]["content"]["application/json"]["schema"]["examples"]
    assert httpx.post(stack.url_of(service) + path, json=example).status_code == 200


@pytest.mark.slow
@pytest.mark.parametrize("service", ["tx", "channel", "rx"])
def test_requests_made_from_the_schema_give_no_server_error(stack, service):
    schema = schemathesis.openapi.from_url(stack.url_of(service) + "/openapi.json")
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) > 3
    for operation in operations:

        @settings(max_examples=12, suppress_health_check=list(HealthCheck))
        @given(operation.as_strategy())
        def call(case):
            assert case.call(timeout=30).status_code < 500

        call()


FRAMES = [
    tapped(source, **fields)[1].at_rx[-1]
    for source, fields in [
        (CAT, {}),
        (CAT, {"allocator": "eam", "csi": "perfect"}),
        (CAT, {"allocator": "eam", "importance": "per-image"}),
        (CAT, {"allocator": "eam", "channel": "bsc"}),
        (CAT, {"scheme": "analog", "profile": "paper"}),
        (CAT, {"scheme": "label", "num_tx": 2}),
        (CAT, {"scheme": "label", "num_tx": 2, "precoding": "alamouti"}),
        (CAT, {"scheme": "analog", "num_tx": 3, "num_rx": 2, "num_streams": 2}),
        (Source(payload=random_bits(3000)), {"num_tx": 2, "num_rx": 4, "csi": "none", "num_streams": 2}),
        (Source(payload=random_bits(300)), {}),
    ]
]
VALUES = [
    None,
    1,
    2,
    136,
    600,
    4096,
    True,
    "paper",
    "tuned",
    "auto",
    "none",
    "perfect",
    "bits",
    "bpsk",
    "256qam",
]
VALUES += [
    "polar-1/32",
    "neural",
    "layered",
    "per-image",
    "ls",
    "semantic",
    "carrier",
    "analog",
    "separate",
    "label",
]


@settings(max_examples=500)
@given(
    st.sampled_from(FRAMES),
    st.sampled_from([*LinkConfig.model_fields, *vars(Plan())]),
    st.sampled_from(VALUES) | st.binary(max_size=20).map(pybase64.b64encode_as_string),
    st.sampled_from([0, 1e-30, 1, 1e5]),
)
def test_rx_answers_or_refuses_a_frame_with_any_field_changed(frame, name, value, gain):
    (batch,) = frame.batches
    if frame.link.medium == "waveform":
        frame = replace(frame, batches=[replace(batch, samples=batch.samples * np.float32(gain))])
    fields = as_dict(frame)
    (fields["batches"][0]["plans"][0] if name in vars(Plan()) else fields["link"])[name] = value
    try:
        assert len(read_changed(read_frame(fields))) == 1
    except SemlinkError as error:
        assert 400 <= error.status < 500
    except ValidationError as error:
        assert error.title == "Frame"


@pytest.mark.parametrize(
    ("fields", "shape"),
    [({}, (2, 1)), ({}, (1, 9)), ({"channel": "bsc"}, (1, 1))],
    ids=["bursts", "channels", "bsc"],
)
def test_a_capture_is_one_burst_of_samples_on_up_to_eight_channels(fields, shape):
    frame = tapped(Source(payload=random_bits(300)), **fields)[1].at_rx[0]
    (one,), count = frame.batches, shape[0]
    samples = np.tile(one.samples, (*shape, 1))
    burst = Bursts(samples, one.plans * count, RxState(one.rx_state.reports * count), one.held * count)
    with pytest.raises(InvalidInputError, match="one burst"):
        receiver.receive_captured(Capture(frame.link, burst))


def test_a_frame_of_very_many_short_bursts_is_too_large():
    (request,) = tapped(Source(payload=random_bits(300)), channel="bsc")[1].sent
    (one,), count = request.frame.batches, MAX_BURSTS // 2 + 1
    bits = np.ones((count, 1, 1), np.uint8)
    batch = Bursts(bits, one.plans * count, RxState(one.rx_state.reports * count), one.held * count)
    frame = replace(request.frame, batches=[batch] * 2)
    with pytest.raises(TooLargeError, match="bursts"):
        frames.check_frame(frame)
    with pytest.raises(TooLargeError, match="bursts"):
        frames.check_propagation(replace(request, frame=frame, keys=[request.keys[0] * count] * 2))


def test_the_channel_makes_no_more_markers_than_a_recording_holds():
    fields = {"num_subcarriers": 4096, "guard_subcarriers": 2044, "cyclic_prefix": 0, "channel": "awgn"}
    (request,) = tapped(Source(payload=random_bits(8)), **fields)[1].sent
    batch, count = request.frame.batches[0], 500
    frame = replace(request.frame, batches=[replace(batch, samples=batch.samples[..., : 2 * 4096])] * count)
    frames.check_propagation(request := replace(request, frame=frame, keys=request.keys * count))
    with pytest.raises(InvalidInputError, match="record=true holds"):
        frames.check_propagation(replace(request, markings=[[Marking(0, 0, 0)]] * count))
