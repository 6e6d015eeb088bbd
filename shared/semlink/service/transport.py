"""The HTTP/1.1 client for calls between the services. httpx's would take longer than a short frame's own work."""

import socket
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import httptools
import httpx

CONNECT_TIMEOUT_S = 3
IDLE_S = 5
"""A connection is not used again after so long, so that no server or proxy closes it as a call begins."""
READ_BYTES = 1 << 16


class Answer:
    """A response, as it is parsed. httptools calls the `on_` methods."""

    def __init__(self) -> None:
        self.status, self.headers = 0, dict[bytes, bytes]()
        self.chunks: list[bytes] = []
        self.complete = self.keep_alive = False
        self._parser = httptools.HttpResponseParser(self)

    @property
    def media_type(self) -> str:
        return self.headers.get(b"content-type", b"").decode("latin-1")

    def feed(self, data: bytes) -> None:
        """No data is the end of the connection, which ends only a body that has no stated length."""
        if data:
            self._parser.feed_data(data)
        elif self.status and not self.headers.keys() & {b"content-length", b"transfer-encoding"}:
            self.on_message_complete()
        else:
            raise ConnectionResetError

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.lower()] = value

    def on_headers_complete(self) -> None:
        self.status, self.keep_alive = self._parser.get_status_code(), self._parser.should_keep_alive()

    def on_body(self, chunk: bytes) -> None:
        self.chunks.append(chunk)

    def on_message_complete(self) -> None:
        self.complete = True
        del self._parser  # the two refer to each other, so a large body would wait for the garbage collector


class Transport:
    """One connection to each replica, for one call at a time. It raises httpx's errors."""

    def __init__(self, url: httpx.URL, tls: ssl.SSLContext | None) -> None:
        self._host, self._port, self._tls = url.host, url.port or (443 if tls else 80), tls
        self._idle: dict[str, tuple[socket.socket, float]] = {}
        """By address, with the time at which each expires."""

    def __del__(self) -> None:
        self.close()

    def ask(self, address: str, request: bytes, silence_s: float, waiting: Callable[[], None]) -> Answer:
        """`waiting` is called after each piece of an unfinished answer, and may raise to end the call."""
        connection, answer = self._reuse(address) or self._connect(address, silence_s), Answer()
        try:
            connection.settimeout(silence_s)
            with _raising(httpx.WriteTimeout, httpx.WriteError):
                sent_whole = _send(connection, request)
            while not answer.complete:
                with _raising(httpx.ReadTimeout, httpx.ReadError):
                    answer.feed(connection.recv(READ_BYTES))
                if not answer.complete:
                    waiting()
        except BaseException:
            connection.close()  # by which the peer learns that its caller has left
            raise
        if sent_whole and answer.keep_alive:
            self._idle[address] = connection, time.monotonic() + IDLE_S
        else:
            connection.close()
        return answer

    def close(self) -> None:
        while self._idle:
            self._idle.popitem()[1][0].close()

    def _reuse(self, address: str) -> socket.socket | None:
        now = time.monotonic()
        for expired in [each for each, (_, expiry) in self._idle.items() if now > expiry]:
            self._idle.pop(expired)[0].close()
        if address not in self._idle:
            return None
        connection = self._idle.pop(address)[0]
        try:
            connection.setblocking(False)
            connection.recv(1)  # an idle connection has nothing to read but its end
        except (BlockingIOError, ssl.SSLWantReadError):
            return connection
        except OSError:
            pass
        connection.close()
        return None

    def _connect(self, address: str, silence_s: float) -> socket.socket:
        with _raising(httpx.ConnectTimeout, httpx.ConnectError):
            connection = socket.create_connection((address, self._port), min(silence_s, CONNECT_TIMEOUT_S))
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            return self._tls.wrap_socket(connection, server_hostname=self._host) if self._tls else connection


def _send(connection: socket.socket, request: bytes) -> bool:
    """Whether all of it went. A server may refuse a request, and close, before it has read the body."""
    left = memoryview(request)
    with suppress(ConnectionError, ssl.SSLError):
        while left:  # `sendall` would limit the whole time, not the silence
            left = left[connection.send(left) :]
    return not left


@contextmanager
def _raising(on_timeout: type[httpx.TransportError], otherwise: type[httpx.TransportError]) -> Iterator[None]:
    try:
        yield
    except TimeoutError as error:
        raise on_timeout(str(error)) from error
    except (OSError, httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
        raise otherwise(str(error)) from error
