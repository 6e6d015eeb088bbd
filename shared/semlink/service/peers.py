"""Calls from one service to another. Each has a timeout, and a failure names the peer."""

from contextlib import closing
from typing import TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from semlink.errors import PeerError, UnavailableError, from_response
from semlink.service.logs import REQUEST_ID_HEADER, request_id
from semlink.settings import Settings

Answer = TypeVar("Answer", bound=BaseModel)
READY_TIMEOUT_S = 2


class Peer:
    def __init__(self, name: str, url: str, settings: Settings, timeout_s: float) -> None:
        self.name, self._url, self._timeout_s = name, url.rstrip("/"), timeout_s
        self._headers = settings.auth_headers() | {"content-type": "application/json"}
        self._transport = httpx.HTTPTransport(trust_env=False)  # a Client would nearly double a call's cost

    def _send(self, method: str, path: str, body: bytes, timeout_s: float) -> httpx.Response:
        request = httpx.Request(
            method,
            self._url + path,
            headers=self._headers | {REQUEST_ID_HEADER: request_id.get()},
            content=body,
            extensions={"timeout": httpx.Timeout(timeout_s, connect=min(timeout_s, 3)).as_dict()},
        )
        with closing(self._transport.handle_request(request)) as response:
            response.read()
        return response

    def call(self, path: str, message: BaseModel, answer: type[Answer]) -> Answer:
        body = message.__pydantic_serializer__.to_json(message, exclude_none=True)
        try:
            response = self._send("POST", path, body, self._timeout_s)
        except httpx.TimeoutException as error:
            raise PeerError(f"{self.name} did not answer in time") from error
        except httpx.RequestError as error:
            raise PeerError(f"{self.name} is unreachable") from error
        if response.status_code != 200:
            raise from_response(response, self.name)
        try:
            return answer.model_validate_json(response.content)
        except ValidationError as error:
            raise PeerError(f"{self.name} gave an answer that this version cannot read") from error

    def check_ready(self, timeout_s: float = READY_TIMEOUT_S) -> None:
        try:
            response = self._send("GET", "/readyz", b"", timeout_s)
        except httpx.RequestError as error:
            raise UnavailableError(f"{self.name} is unreachable") from error
        if response.status_code != 200:
            raise from_response(response, self.name)
