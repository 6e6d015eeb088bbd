"""A stack with a key and a short timeout, whose services are killed, paused, slowed and started again."""

import json
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import httpx
import pytest

from helpers import CAT, as_dict, tapped, until
from semlink.client import Client
from semlink.errors import PeerError

KEY = {"authorization": "Bearer sesame"}
HEAVY_BITS = 2048
"""With an image, this payload fills 16 tiles, on which rx spends seconds."""
HEAVY = {"tiles": 16, "channel": "ideal"}


@pytest.fixture(scope="module")
def guarded(new_stack):
    with new_stack(threads=1, api_key="sesame", peer_timeout_s=4, max_queued_requests=4) as running:
        yield running


def send(stack, **fields):
    return httpx.post(f"{stack.url}/transmit", data={"text": "a secret"} | fields, headers=KEY, timeout=60)


@pytest.mark.slow
@pytest.mark.parametrize("service", ["tx", "channel", "rx"])
def test_the_key_guards_all_but_health_checks_and_static_pages(guarded, service):
    with httpx.Client(base_url=guarded.url_of(service)) as http:
        for path, methods in http.get("/openapi.json").json()["paths"].items():
            for method in methods:
                expected = 200 if path in ("/healthz", "/readyz") else 401
                assert (
                    http.request(method, path, headers={"authorization": "Bearer guess"}).status_code
                    == expected
                )
        assert http.get("/docs").status_code == http.get("/metrics", headers=KEY).status_code == 200
        for typed, status in {"bearer sesame": 200, "BEARER  sesame": 200, "bearer SESAME": 401}.items():
            assert http.get("/metrics", headers={"authorization": typed}).status_code == status


def test_another_origin_and_a_strangers_host_name_are_refused(stack):
    def status(**headers):
        return httpx.post(f"{stack.url}/transmit", data={"text": "x"}, headers=headers).status_code

    assert status(origin=stack.url) == status(host="localhost:8000") == 200
    assert status(origin="http://example.org") == status(origin="null") == 403
    assert status(host="example.org", origin="http://example.org") == 403


@pytest.mark.slow
def test_one_request_id_is_in_all_three_logs_and_no_payload_is(guarded):
    request_id = send(guarded).json()["id"]
    guarded.wait_ready()
    text = (guarded.folder / "log").read_text()
    lines = [json.loads(line) for line in text.splitlines()]
    assert {line["service"] for line in lines if line["request_id"] == request_id} == {"tx", "channel", "rx"}
    assert "a secret" not in text and "sesame" not in text


@pytest.mark.slow
@pytest.mark.parametrize("service", ["channel", "rx"])
def test_a_paused_peer_is_named_and_a_full_queue_gives_503(guarded, service):
    guarded.processes[service].send_signal(signal.SIGSTOP)
    try:
        with ThreadPoolExecutor(6) as pool:
            responses = list(pool.map(lambda _: send(guarded), range(6)))
    finally:
        guarded.processes[service].send_signal(signal.SIGCONT)
    assert sorted(response.status_code for response in responses) == [502] * 4 + [503] * 2
    for response in responses:
        assert response.json()["detail"].startswith(
            "tx is busy" if response.status_code == 503 else f"{service} did not"
        )
        assert response.headers["retry-after"]
    guarded.wait_ready()
    assert send(guarded).status_code == 200


@contextmanager
def held_to_a_third(stack):
    """Pause the services for two thirds of the time. With one thread each, they then have a third of a core."""
    ended = threading.Event()

    def throttle():
        while not ended.is_set():
            for signal_number, seconds in ((signal.SIGSTOP, 0.06), (signal.SIGCONT, 0.03)):
                for process in stack.processes.values():
                    process.send_signal(signal_number)
                time.sleep(seconds)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(throttle)
        try:
            yield
        finally:
            ended.set()


def statuses(stack, request_id, service, route):
    lines = map(json.loads, (stack.folder / "log").read_text().splitlines())
    wanted = (request_id, service, route)
    return [
        line["status"] for line in lines if (line["request_id"], line["service"], line.get("route")) == wanted
    ]


@pytest.mark.slow
def test_slow_services_finish_a_trial_and_answer_transmit_meanwhile(guarded, cat_png):
    def state():
        assert send(guarded).status_code == 200
        time.sleep(1)
        return client.request("GET", f"/trials/{trial_id}").json()["state"]

    with Client(guarded.url, "sesame") as client, held_to_a_third(guarded):
        dataset = client.request("POST", "/datasets", files={"files": ("cat.png", cat_png)}).json()["name"]
        spec = {"dataset": dataset, "frames": 1, "fields": {"payload_bits": HEAVY_BITS, **HEAVY}}
        trial_id = client.request("POST", "/trials", json=spec).json()["id"]
        until(lambda: state() in ("done", "failed"))
        assert state() == "done"


@pytest.mark.slow
def test_slow_services_drop_the_work_of_a_client_that_left(guarded, cat_png):
    form = {"data": {"bits": "01" * (HEAVY_BITS // 2), **HEAVY}, "files": {"image": cat_png}}
    request = httpx.Request("POST", guarded.url, headers=KEY | {"x-request-id": "left"}, **form)
    with held_to_a_third(guarded):
        with closing(HTTPConnection(*guarded.addresses["tx"])) as connection:
            connection.request("POST", "/transmit", request.read(), dict(request.headers))
            until(lambda: len(statuses(guarded, "left", "channel", "/propagate")) == 1)
        assert until(lambda: statuses(guarded, "left", "tx", "/transmit")) == [499]
    assert send(guarded).status_code == 200
    assert 200 not in statuses(guarded, "left", "rx", "/assemble")


@pytest.mark.slow
@pytest.mark.parametrize("service", ["channel", "rx"])
def test_a_killed_peer_is_named_and_service_resumes_with_the_same_answers(guarded, service):
    reply, tap = tapped(CAT)
    with guarded.processes[service] as process:
        process.kill()
    for response in (send(guarded), httpx.get(f"{guarded.url}/readyz")):
        assert response.status_code in (502, 503) and response.json()["detail"] == f"{service} is unreachable"
    assert httpx.get(f"{guarded.url}/healthz").status_code == 200
    guarded.start(service)
    guarded.wait_ready()
    # The first thing that a fresh rx sees is a captured data frame.
    replayed = httpx.post(guarded.url_of("rx") + "/receive", json=as_dict(tap.at_rx[0]), headers=KEY)
    assert replayed.json()[0]["readouts"][0]["decoded"]["top"] == reply.prediction.model_dump()["top"]
    assert send(guarded).status_code == 200


@pytest.mark.slow
def test_sigterm_finishes_the_request_under_way(guarded):
    def soundings():
        return (guarded.folder / "log").read_text().count("/sound")

    before = soundings()
    with Client(guarded.url, "sesame") as client, ThreadPoolExecutor(1) as pool:
        sending = pool.submit(client.transmit, payload=bytes(1 << 19), channel="awgn", snr_db=5)
        while soundings() == before and not sending.done():
            time.sleep(0.01)
        guarded.processes["tx"].terminate()
        assert sending.result().payload.ok
        guarded.processes["tx"].wait(30)
        with pytest.raises(PeerError, match="semlink up"):
            client.transmit(text="x")
