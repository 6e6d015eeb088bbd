"""Calls from one service to another: never through a proxy, to any replica that works, and a failure names the peer."""

import time
from contextlib import closing
from http import HTTPStatus
from typing import TypeVar

import httpx
from pydantic import ValidationError

from semlink.core.cancellation import stop_if_abandoned
from semlink.core.settings import Settings
from semlink.errors import PeerError, SemlinkError, UnavailableError
from semlink.service.connections import DROPPED, Connections
from semlink.service.frames import from_json, to_json
from semlink.service.heartbeat import PREFER_HEARTBEAT, read_answer
from semlink.service.logs import REQUEST_ID_HEADER, request_id
from semlink.service.problems import PeerDownError, PeerStoppedError, reported_by
from semlink.service.readiness import Readiness
from semlink.service.replicas import Replicas

Answer = TypeVar("Answer")
CONNECT_TIMEOUT_S = 3
READY_TIMEOUT_S = 2


class Peer:
    """A peer is down once it is silent for SEMLINK_PEER_TIMEOUT_S. While it works, it has `max_work_s`."""

    def __init__(self, name: str, url: str, settings: Settings, max_work_s: float) -> None:
        self.name, self._url = name, httpx.URL(url)
        self._silence_s, self._max_work_s = settings.peer_timeout_s, max_work_s
        self._headers = settings.auth_headers() | PREFER_HEARTBEAT
        self._headers |= {"host": self._url.netloc.decode(), "content-type": "application/json"}
        tls = httpx.create_ssl_context(trust_env=False)  # slow to make, so the transports share it
        # A Client in place of a transport would nearly double a call's cost.
        self._connections = Connections(lambda: httpx.HTTPTransport(verify=tls))
        self.replicas = Replicas(self._url.host, self._is_alive)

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
                    response = self._ask(address, method, path, body, silence_s)
                except PeerDownError as error:
                    self.replicas.note(address, answered=False)
                    faults[address] = error
                    continue
            self.replicas.note(address, answered=True)
            if response.status_code == HTTPStatus.OK:
                return response.content
            faults[address] = reported_by(response, self.name)
            if response.status_code != HTTPStatus.SERVICE_UNAVAILABLE:
                raise faults[address]

    def _ask(self, address: str, method: str, path: str, body: bytes, silence_s: float) -> httpx.Response:
        timeout = httpx.Timeout(silence_s, connect=min(silence_s, CONNECT_TIMEOUT_S))
        request = httpx.Request(
            method,
            self._url.copy_with(host=address, path=self._url.path.rstrip("/") + path),
            headers=self._headers | {REQUEST_ID_HEADER: request_id.get()},
            content=body,
            extensions={"timeout": timeout.as_dict(), "sni_hostname": self._url.host},
        )
        deadline = time.monotonic() + self._max_work_s

        def send(transport: httpx.HTTPTransport) -> httpx.Response:
            with closing(transport.handle_request(request)) as response:
                return read_answer(response, deadline)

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
            return self._ask(address, "GET", "/healthz", b"", READY_TIMEOUT_S).is_success
        except PeerError:
            return False
