"""Calls from several threads, and connections that end, against a small server on loopback."""

import io
import select
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpcore
import pytest
from httpcore._backends import sync as backend
from pydantic import BaseModel

from semlink.client import Client
from semlink.core.settings import Settings
from semlink.errors import PeerError
from semlink.service.peers import Peer
from semlink.service.problems import PeerStoppedError


class Empty(BaseModel):
    pass


class Handler(BaseHTTPRequestHandler):
    """Notes each request's connection and size. It closes the connection while `drops` says so."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.requests.append((self.client_address, len(body)))
        self.server.together.wait()
        answer = self.server.answer
        self.close_connection = bool(self.server.drops)
        self.wfile.write(answer[: self.server.drops.pop()] if self.server.drops else answer)

    do_GET = do_POST


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.requests, running.drops = [], []
        running.answer = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}"
        running.together = threading.Barrier(1)
        running.url = f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield running
        running.shutdown()


@pytest.fixture(params=["peer", "client"])
def call(request, server):
    peer = Peer("rx", server.url, Settings(), 600)
    with Client(server.url) as client:
        yield {
            "peer": lambda: peer.call("/receive", Empty(), Empty),
            "client": lambda: client.request("POST", "/receive", files={"data": io.BytesIO(bytes(999))}),
        }[request.param]


def test_a_thread_never_closes_the_connection_of_another(server, call, monkeypatch):
    """The order of events in which a shared pool takes an answer for the end of an idle connection."""
    assigned, may_send, may_read = threading.Event(), threading.Event(), threading.Event()
    send, read = httpcore.HTTPConnection.handle_request, backend.SyncStream.read
    is_readable, main = backend.is_socket_readable, threading.current_thread()

    def late_send(*arguments):
        if threading.current_thread() is not main:
            assigned.set()
            may_send.wait()
        return send(*arguments)

    def late_read(*arguments, **options):
        if threading.current_thread() is not main:
            may_read.wait()
        return read(*arguments, **options)

    def late_check(sock):
        if threading.current_thread() is main and not may_send.is_set():
            may_send.set()
            select.select([sock], [], [], 1)
        return is_readable(sock)

    call()
    monkeypatch.setattr(httpcore.HTTPConnection, "handle_request", late_send)
    monkeypatch.setattr(backend.SyncStream, "read", late_read)
    monkeypatch.setattr(backend, "is_socket_readable", late_check)
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(call)
        assigned.wait()
        try:
            call()
        finally:
            may_send.set()
            may_read.set()
        other.result()
    assert len(server.requests) == 3, "no call had to be sent again"


def test_calls_at_one_time_each_have_a_connection(server, call):
    call()
    server.together = threading.Barrier(3, timeout=30)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: call(), range(3)))
    assert len(server.requests) == 4 and len(set(server.requests)) == 3


def test_a_peer_that_closed_an_idle_connection_and_left_is_unreachable(server):
    peer, closed = Peer("rx", server.url, Settings(), 600), threading.Event()
    server.close_request = lambda connection: (connection.close(), closed.set())
    server.drops.append(len(server.answer))
    peer.call("/receive", Empty(), Empty)
    closed.wait()
    server.shutdown()
    server.socket.close()
    with pytest.raises(PeerError, match="rx is unreachable"):
        peer.call("/receive", Empty(), Empty)


@pytest.mark.parametrize(
    "rest",
    [b"\r\n{}", b"Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n1\r\n}\r\n0\r\n\r\n"],
    ids=["until the end", "chunked"],
)
def test_an_answer_needs_no_stated_length(server, call, rest):
    server.answer = b"HTTP/1.1 200 OK\r\n" + rest
    server.drops.append(len(server.answer))
    call()
    assert len(server.requests) == 1


def test_an_answer_that_is_not_http_is_a_fault_of_the_peer(server, call):
    server.answer = b"meet at noon\r\n\r\n"
    with pytest.raises(PeerError):
        call()


def test_a_refusal_is_read_though_the_body_was_not(server, monkeypatch):
    monkeypatch.setattr(Handler, "do_POST", lambda handler: handler.send_error(413))
    with pytest.raises(PeerError, match="rx answered with status 413"):
        Peer("rx", server.url, Settings(), 600).call("/receive", "a" * (16 << 20), Empty)


def test_calls_in_turn_share_one_connection(server, call):
    for _ in range(3):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(call).result()
    assert len(set(server.requests)) == 1


@pytest.mark.parametrize("bytes_answered", [0, -1])
def test_a_dropped_call_goes_again_whole_on_a_new_connection(server, call, bytes_answered):
    call()
    server.drops.append(bytes_answered)
    call()
    _, (old, size), (new, size_again) = server.requests
    assert old != new and size == size_again > 0


def test_a_call_goes_again_only_once(server, call):
    server.drops += [0, 0, 0]
    with pytest.raises(PeerError) as raised:
        call()
    assert len(server.requests) == 2
    assert isinstance(raised.value, PeerStoppedError) or "does not answer" in str(raised.value)


def test_the_client_reads_a_trial_again_but_never_starts_one_twice(server):
    with Client(server.url) as client:
        server.drops.append(0)
        client.request("GET", "/trials/1")
        server.drops.append(0)
        with pytest.raises(PeerError):
            client.request("POST", "/trials", json={})
    assert len(server.requests) == 3
