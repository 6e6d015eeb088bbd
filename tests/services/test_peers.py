"""Calls between services, on real sockets. The services are toys whose work ends when a test says so."""

import socket
import threading
import time
from collections import Counter
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager, nullcontext

import pytest
import uvicorn
from pydantic import BaseModel
from starlette.datastructures import Headers

from helpers import until
from semlink.client import Client
from semlink.core.cancellation import abandoned_when, stop_if_abandoned
from semlink.core.settings import Settings
from semlink.errors import InvalidInputError, NotFoundError, PeerError, UnavailableError
from semlink.plugins.calls import calling, under_way
from semlink.service import replicas
from semlink.service.addresses import is_loopback, is_this_machine
from semlink.service.app import as_json, create_service
from semlink.service.logs import TRIAL_PREFIX, request_id
from semlink.service.peers import Peer
from semlink.service.problems import PeerDownError, PeerStoppedError
from semlink_lab.stack import free_ports, listen

FIRST, SECOND = "127.0.0.1", "127.0.0.2"


class Job(BaseModel):
    held: bool = False
    fault: str = ""
    plugin: str = ""
    inner_plugin: str = ""
    done_by: str = ""


class Toy:
    """A service that holds a job until `release` is set, or that passes each job on to `peer`."""

    def __init__(self, host, peer, settings):
        self.release, self.begun, self.ended, self.callers = threading.Event(), [], [], []
        app = create_service("toy", "", settings, {}, workers=4)

        async def noting(scope, receive, send):
            if scope["type"] == "http":
                self.callers.append(Headers(scope=scope))
            await app(scope, receive, send)

        self.app = noting

        @app.post("/work")
        def work(job: Job):
            if job.plugin:
                inner = calling(job.inner_plugin, "work") if job.inner_plugin else nullcontext()
                with calling(job.plugin, "work"), inner:
                    self.begun.append(job)
                    self.release.wait(None if job.held else 0)
                return as_json(Job(done_by=host))
            self.begun.append(job)
            try:
                while job.held and not peer and not self.release.wait(0.02):
                    stop_if_abandoned()
                if peer:
                    return as_json(peer.call("/work", job, Job))
                if job.fault:
                    raise {"refused": InvalidInputError, "bug": KeyError}[job.fault]("no good")
                return as_json(Job(done_by=host))
            finally:
                self.ended.append(job)


@contextmanager
def serving(port, host=FIRST, peer=None, **settings):
    toy = Toy(host, peer, Settings(**settings))
    server = uvicorn.Server(uvicorn.Config(toy.app, log_config=None))
    thread = threading.Thread(target=server.run, args=([listen(host, port)],))
    thread.start()
    try:
        until(lambda: server.started)
        yield toy
    finally:
        toy.release.set()
        server.should_exit = True
        thread.join()


@pytest.fixture
def port():
    return free_ports()


@pytest.fixture
def addresses(monkeypatch):
    """What every name resolves to."""
    known = [FIRST, SECOND]
    monkeypatch.setattr(replicas, "resolve", lambda _: list(known))
    monkeypatch.setattr(replicas, "LOOKUP_EVERY_S", 0.05)
    return known


@pytest.fixture
def pool():
    with ThreadPoolExecutor(8) as threads:
        yield threads


def peer_at(port, host=FIRST, name="rx", silence_s=60, max_work_s=600):
    return Peer(name, f"http://{host}:{port}", Settings(peer_timeout_s=silence_s), max_work_s)


def work(peer, **job):
    return peer.call("/work", Job(**job), Job).done_by


def test_only_other_machines_are_called_through_the_proxy(port, monkeypatch):
    with serving(port) as service, serving(port + 1) as proxy:
        for name in ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, f"http://{FIRST}:{port + 1}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        for host in (FIRST, "localhost"):
            with Client(f"http://{host}:{port}", "sesame") as client:
                client.request("GET", "/healthz")
            assert work(peer_at(port, host)) == FIRST
        assert (len(service.callers), proxy.callers) == (4, [])
        with Client("http://elsewhere") as client, pytest.raises(NotFoundError):
            client.request("GET", "/no-such-page")
        assert [headers["host"] for headers in proxy.callers] == ["elsewhere"]


def test_the_spellings_of_this_machine():
    assert all(map(is_loopback, ["127.8.0.1", "::1", "[::1]", "::ffff:127.0.0.1", "LocalHost", "localhost."]))
    assert [(is_loopback(h), is_this_machine(h)) for h in ("0.0.0.0", "tx.localhost")] == [(False, True)] * 2
    assert not any(map(is_this_machine, ["10.0.0.1", "tx", "localhost.example.org"]))


def test_calls_go_to_each_replica_in_turn_and_avoid_a_busy_one(port, addresses, pool):
    peer = peer_at(port, "rx")
    with serving(port, FIRST) as first, serving(port, SECOND) as second:
        assert Counter(work(peer) for _ in range(10)) == {FIRST: 5, SECOND: 5}
        assert {headers["host"] for headers in first.callers} == {f"rx:{port}"}
        pool.submit(work, peer, held=True)
        until(lambda: len(first.begun + second.begun) == 11)
        assert {work(peer) for _ in range(4)} == {SECOND if first.begun[-1].held else FIRST}


def test_replicas_that_come_and_go_lose_no_call(port, addresses):
    peer = peer_at(port, "rx")
    addresses[:] = [FIRST]
    with ExitStack() as first, serving(port, SECOND):
        first.enter_context(serving(port, FIRST))
        assert work(peer) == FIRST
        addresses.append(SECOND)
        until(lambda: work(peer) == SECOND)
        first.close()
        assert {work(peer) for _ in range(4)} == {SECOND}
        assert peer.replicas.count() == 1
        peer.check_ready()
        first.enter_context(serving(port, FIRST))
        until(lambda: work(peer) == FIRST)
    with pytest.raises(PeerDownError, match=r"^rx is unreachable$"):
        work(peer)
    with pytest.raises(UnavailableError, match=r"^rx is unreachable$"):
        peer.check_ready()


def test_a_silent_replica_is_given_up_and_then_passed_over(port, addresses):
    peer = peer_at(port, "rx", silence_s=2)
    with listen(FIRST, port):
        with serving(port, SECOND) as second:
            assert [work(peer) for _ in range(4)] == [SECOND] * 4
            assert (len(second.begun), peer.replicas.count()) == (4, 1)
        with pytest.raises(PeerDownError, match=r"^rx did not answer in time$"):
            work(peer_at(port, "rx", silence_s=0.2))


def test_a_resolver_that_hangs_holds_no_call_up(port, monkeypatch):
    peer, mended = peer_at(port, "rx"), threading.Event()
    monkeypatch.setattr(replicas, "LOOKUP_TIMEOUT_S", 0.1)
    monkeypatch.setattr(replicas, "resolve", lambda _: mended.wait() and [])
    with pytest.raises(PeerDownError, match="rx is unreachable"):
        work(peer)
    mended.set()


def test_a_peer_that_dies_in_a_call_is_named_through_the_channel(port, pool):
    with listen(FIRST, port) as rx, serving(port + 1, peer=peer_at(port)):
        calling = pool.submit(work, peer_at(port + 1, name="channel"))
        with rx.accept()[0] as connection:
            connection.recv(1)
            time.sleep(0.5)  # the channel has begun its heartbeats
            rx.close()
            connection.shutdown(socket.SHUT_RDWR)
        with pytest.raises(PeerStoppedError, match=r"^rx stopped before it answered$"):
            calling.result()


def test_a_slow_peer_is_waited_for_and_its_errors_still_arrive(port, pool):
    with serving(port) as rx, serving(port + 1, peer=peer_at(port, silence_s=3)):
        channel = peer_at(port + 1, name="channel", silence_s=3)
        done, refused, failed = (
            pool.submit(work, channel, held=True, fault=f) for f in ("", "refused", "bug")
        )
        until(lambda: len(rx.begun) == 3)
        time.sleep(4)
        rx.release.set()
        assert (done.result(), len(rx.begun)) == (FIRST, 3)
        assert repr(refused.exception()) == "InvalidInputError('no good')"
        assert (
            repr(failed.exception())
            == "PeerError('rx answered 500: the service failed; its log has the cause')"
        )


def test_work_that_never_ends_fails_with_the_cause_and_is_stopped(port):
    with serving(port) as rx:
        with pytest.raises(PeerError, match=r"rx worked on one call for 0\.5 s") as raised:
            work(peer_at(port, max_work_s=0.5), held=True)
        assert not isinstance(raised.value, PeerDownError)
        until(lambda: rx.ended)


def test_abandoned_work_stops_all_down_the_chain(port):
    with serving(port) as rx, serving(port + 1, peer=peer_at(port)) as channel:
        with abandoned_when(lambda: bool(rx.begun)), pytest.raises(CancelledError):
            work(peer_at(port + 1), held=True)
        until(lambda: channel.ended and rx.ended)


def test_trials_leave_a_worker_to_other_callers(port, pool):
    def for_a_trial():
        request_id.set(TRIAL_PREFIX + "1")
        return work(peer, held=True)

    peer = peer_at(port)
    with serving(port) as rx:
        calls = [pool.submit(for_a_trial) for _ in range(6)]
        until(lambda: len(rx.callers) == 6 and len(rx.begun) == 3)
        assert (work(peer), len(rx.begun)) == (FIRST, 4)
        rx.release.set()
        assert [call.result() for call in calls] == [FIRST] * 6


def test_a_slow_plug_in_takes_no_worker_of_others_and_leaves_room_in_the_queue(port, pool):
    peer = peer_at(port)
    with serving(port, max_queued_requests=8) as rx:
        calls = [pool.submit(work, peer, plugin="slow", held=True) for _ in range(7)]
        refused = next(as_completed(calls))
        assert repr(refused.exception()) == "UnavailableError('toy is busy with slow; try again shortly')"
        until(lambda: len(rx.begun) == 4)
        assert work(peer) == work(peer, plugin="quick") == FIRST and len(rx.begun) == 6
        rx.release.set()
        assert [call.result() for call in calls if call is not refused] == [FIRST] * 6
        assert peer.check_ready() == []


def test_calls_that_wait_inside_another_plug_in_all_get_their_turn(port, pool):
    """As when a user's scheme runs a task's own encoder."""
    peer = peer_at(port, max_work_s=60)
    with serving(port) as rx:
        calls = [pool.submit(work, peer, plugin="outer", inner_plugin="inner", held=True) for _ in range(8)]
        until(lambda: Counter(call.plugin for call in under_way())["outer"] == 8 and len(rx.begun) == 4)
        rx.release.set()
        assert [call.result() for call in calls] == [FIRST] * 8


def test_a_plug_in_that_returns_late_is_served_again_without_a_restart(port, pool):
    def leaving():
        with abandoned_when(lambda: len(rx.begun) == 4), pytest.raises(CancelledError):
            work(peer, plugin="slow", held=True)

    peer = peer_at(port)
    with serving(port, peer_timeout_s=600) as rx:
        for call in [pool.submit(leaving) for _ in range(4)]:
            call.result()
        with pytest.raises(UnavailableError, match=r"^slow has been in work for \d+ s on all its 4 workers"):
            work(peer, plugin="slow")
        rx.release.set()
        until(lambda: peer.check_ready() == [])
        assert work(peer, plugin="slow") == FIRST


def test_a_plug_in_that_passes_the_limit_is_named_and_the_service_is_not_ready(port, pool):
    peer = peer_at(port)
    with serving(port, max_wait_s=0.5):
        with pytest.raises(
            InvalidInputError, match=r"^slow has been in work .* SEMLINK_MAX_WAIT_S allows it 0\.5 s$"
        ):
            work(peer, plugin="slow", held=True)
        later = [pool.submit(work, peer, plugin="slow", held=True) for _ in range(6)]
        assert all("slow has been in work" in str(call.exception()) for call in later)
        with pytest.raises(UnavailableError, match="toy is starting again, because slow has been in work"):
            peer.check_ready()
