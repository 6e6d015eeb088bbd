"""Calls from one service to another: never through a proxy, to any replica that works, and a failure names the peer."""

import time
from http import HTTPStatus
from typing import TypeVar

import httpx
from pydantic import ValidationError

from semlink.core.cancellation import stop_if_abandoned
from semlink.core.settings import Settings
from semlink.errors import PeerError, SemlinkError, UnavailableError
from semlink.service.connections import DROPPED, Connections
from semlink.service.frames import from_json, to_json
from semlink.service.heartbeat import PREFER_HEARTBEAT, without_heartbeats
from semlink.service.logs import REQUEST_ID_HEADER, request_id
from semlink.service.problems import PeerDownError, PeerStoppedError, reported_by
from semlink.service.readiness import Readiness
from semlink.service.replicas import Replicas
from semlink.service.transport import Transport

Answer = TypeVar("Answer")
READY_TIMEOUT_S = 2


class Peer:
    """A peer is down once it is silent for SEMLINK_PEER_TIMEOUT_S. While it works, it has `max_work_s`."""

    def __init__(self, name: str, url: str, settings: Settings, max_work_s: float) -> None:
        self.name, parts = name, httpx.URL(url)
        self._silence_s, self._max_work_s = settings.peer_timeout_s, max_work_s
        self._prefix = parts.raw_path.decode().partition("?")[0].rstrip("/")
        headers = settings.auth_headers() | PREFER_HEARTBEAT
        headers |= {"host": parts.netloc.decode(), "content-type": "application/json"}
        self._headers = "".join(f"{header}: {value}\r\n" for header, value in headers.items())
        tls = httpx.create_ssl_context(trust_env=False) if parts.scheme == "https" else None
        self._connections = Connections(lambda: Transport(parts, tls))
        self.replicas = Replicas(parts.host, self._is_alive)

    def call(self, path: str, message: object, answer: type[Answer]) -> Answer:
        body = to_json(message)
        return self._parse(self._ask_any("POST", path, body, self._silence_s), answer)

    def check_ready(self, timeout_s: float = READY_TIMEOUT_S) -> list[str]:
        """Raise unless one replica at least is ready. Returns what it says of its stalled plug-ins."""
        try:
            return self._parse(self._ask_any("GET", "/readyz", b"", timeout_s), Readiness).stalled
        except PeerDownError as error:
            raise UnavailableError(str(error)) from error

    def _parse(self, content: bytes, answer: type[Answer]) -> Answer:
        try:
            return from_json(content, answer)
        except ValidationError as error:
            raise PeerError(f"{self.name} gave an answer that this version cannot read") from error

    def _ask_any(self, method: str, path: str, body: bytes, silence_s: float) -> bytes:
        """Replicas keep no state, so one that is down or busy leaves its call to the next."""
        faults: dict[str, SemlinkError] = {}
        while True:
            stop_if_abandoned()
            with self.replicas.choose(tried=faults) as address:
                if address is None:
                    raise next(iter(faults.values()), PeerDownError(f"{self.name} is unreachable"))
                try:
                    status, media_type, content = self._ask(address, method, path, body, silence_s)
                except PeerDownError as error:
                    self.replicas.note(address, answered=False)
                    faults[address] = error
                    continue
            self.replicas.note(address, answered=True)
            if status == HTTPStatus.OK:
                return content
            refusal = httpx.Response(status, headers={"content-type": media_type}, content=content)
            faults[address] = reported_by(refusal, self.name)
            if status != HTTPStatus.SERVICE_UNAVAILABLE:
                raise faults[address]

    def _ask(
        self, address: str, method: str, path: str, body: bytes, silence_s: float
    ) -> tuple[int, str, bytes]:
        head = (
            f"{method} {self._prefix}{path} HTTP/1.1\r\n{self._headers}"
            f"{REQUEST_ID_HEADER}: {request_id.get()}\r\ncontent-length: {len(body)}\r\n\r\n"
        )
        deadline = time.monotonic() + self._max_work_s

        def waiting() -> None:
            stop_if_abandoned()
            if time.monotonic() > deadline:
                raise TimeoutError

        def send(transport: Transport) -> tuple[int, str, bytes]:
            return without_heartbeats(transport.ask(address, head.encode() + body, silence_s, waiting))

        try:
            return self._connections.call(send, idempotent=True)  # a peer keeps no state
        except (httpx.ReadTimeout, httpx.WriteTimeout) as error:
            raise PeerDownError(f"{self.name} did not answer in time") from error
        except DROPPED as error:
            raise PeerStoppedError(f"{self.name} stopped before it answered") from error
        except httpx.RequestError as error:
            raise PeerDownError(f"{self.name} is unreachable") from error
        except TimeoutError as error:
            raise PeerError(
                f"{self.name} worked on one call for {self._max_work_s:g} s; SEMLINK_MAX_WAIT_S allows it more"
            ) from error

    def _is_alive(self, address: str) -> bool:
        try:
            return self._ask(address, "GET", "/healthz", b"", READY_TIMEOUT_S)[0] == HTTPStatus.OK
        except PeerError:
            return False
