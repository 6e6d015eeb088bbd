"""A typed client for a running stack."""

import os
import time
from collections.abc import Callable
from typing import IO, Any, Self

import httpx
from pydantic import HttpUrl, ValidationError
from pydantic_core import to_json

from semlink.capture.files import CaptureInput, opened
from semlink.core.reply import Reply
from semlink.core.settings import current_settings
from semlink.core.status_line import status_line
from semlink.errors import DownloadingError, InvalidInputError, PeerError
from semlink.service.addresses import is_this_machine
from semlink.service.connections import Connections
from semlink.service.responses import DOWNLOAD_RETRY_S, RESPOND_ASYNC, from_response
from semlink.session.conversation import Conversation
from semlink.sources.image import images
from semlink.sources.inputs import input_kinds, is_given
from semlink.sources.kind import KINDS, as_utf8, read_start

STATELESS_PATHS = ("/transmit", "/receive")
"""A POST to these changes nothing at tx, so it can be sent again."""


class Client:
    """Talks to tx at `url`, or at SEMLINK_URL. A refusal raises the matching `SemlinkError`.

    Threads may share one client.
    """

    def __init__(self, url: str | None = None, api_key: str | None = None, timeout_s: float = 600) -> None:
        settings = current_settings()
        self.url = url or settings.url
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else settings.auth_headers()
        timeout = httpx.Timeout(timeout_s, connect=5)
        try:
            host = HttpUrl(self.url).host or ""
        except ValidationError as error:
            raise InvalidInputError(f"{self.url} is not an address such as http://127.0.0.1:8000") from error
        tls = httpx.create_ssl_context()

        def new_client() -> httpx.Client:
            # HTTP_PROXY does not apply to a transport that is given.
            direct = httpx.HTTPTransport(verify=tls) if is_this_machine(host) else None
            return httpx.Client(
                base_url=self.url, headers=headers, timeout=timeout, verify=tls, transport=direct
            )

        self._connections = Connections(new_client)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connections.close()

    def request(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        """Any call, with httpx's arguments."""
        idempotent = method.upper() == "GET" or path in STATELESS_PATHS
        return self._call(lambda http: http.request(method, path, **arguments), idempotent)

    def download(self, path: str, file: IO[bytes]) -> None:
        """GET an answer of any size into an empty file."""

        def get(http: httpx.Client) -> httpx.Response:
            with http.stream("GET", path) as response:
                if response.is_error:
                    response.read()
                else:
                    file.writelines(response.iter_bytes())
                return response

        self._call(get, idempotent=False)  # as some of it may have been written

    def _call(self, send: Callable[[httpx.Client], httpx.Response], idempotent: bool) -> httpx.Response:
        try:
            response = self._connections.call(send, idempotent)
        except httpx.TransportError as error:
            raise PeerError(f"tx at {self.url} does not answer ({error}); `semlink up` starts it") from error
        if response.is_error:
            raise from_response(response, "tx")
        return response

    def transmit(
        self,
        image: images.ImageInput | None = None,
        *,
        payload: bytes | None = None,
        text: str | None = None,
        bits: str | None = None,
        array: Any = None,
        audio: Any = None,
        **fields: Any,
    ) -> Reply:
        """POST /transmit. It takes what `semlink.transmit` takes, and gives the same reply."""
        parts = form_parts(
            {"image": image, "payload": payload, "text": text, "bits": bits, "array": array, "audio": audio}
            | fields
        )
        return self._reply_to("/transmit", parts)

    def session(self, **fields: Any) -> Conversation:
        """As `semlink.Session`. The services keep nothing of it, so it outlives a restart and any replica."""
        return Conversation(self.transmit, fields)

    def receive(
        self,
        recording: CaptureInput,
        image: images.ImageInput | None = None,
        *,
        payload: bytes | None = None,
        text: str | None = None,
        bits: str | None = None,
        array: Any = None,
        audio: Any = None,
        sent: CaptureInput | None = None,
        **fields: Any,
    ) -> Reply:
        """POST /receive. It takes what `semlink.receive` takes, and gives the same reply."""
        parts = form_parts(
            {"image": image, "payload": payload, "text": text, "bits": bits, "array": array, "audio": audio}
            | fields
        )
        with opened(recording, sent) as files:
            for name in ("meta", "sent", "archive", "data"):
                if file := getattr(files, name):
                    parts[name] = (files.data_name if name == "data" and files.data_name else name, file)
            return self._reply_to("/receive", parts)

    def _reply_to(self, path: str, parts: dict[str, Any]) -> Reply:
        """POST the form. While the stack downloads a model, show its progress and ask again."""
        with status_line() as show:
            while True:
                try:
                    response = self.request("POST", path, files=parts, headers={"Prefer": RESPOND_ASYNC})
                    return read_reply(response.content)
                except DownloadingError as progress:
                    show(f"the stack is {progress}")
                time.sleep(DOWNLOAD_RETRY_S)


def form_parts(given: dict[str, Any]) -> dict[str, Any]:
    """A request's inputs and fields, for httpx. A path or bytes is a file, also for a kind that only tx knows."""
    kinds = input_kinds()
    parts: dict[str, Any] = {"text": (None, b"")}  # with no part at all, httpx would send no form
    for name, value in given.items():
        if (kind := kinds.get(name)) and not is_given(kind, name, value):
            continue
        if kind and kind.inputs[name].is_text:
            parts[name] = (None, as_utf8(value, name))
        elif kind:
            with kind.blamed("as_file"):
                parts[name] = (name, kind.as_file(value))
        elif isinstance(value, bytes | os.PathLike):
            parts[name] = (name, value if isinstance(value, bytes) else read_start(value, name))
        elif value is not None:
            parts[name] = (None, as_utf8(str(value), name))
    return parts


def read_reply(content: bytes) -> Reply:
    """The part of each kind of source that is registered here gets its own class."""
    reply = Reply.model_validate_json(content)
    parts = reply.model_extra or {}
    for name, kind in KINDS.all().items():
        if parts.get(name) is not None:
            parts[name] = kind.Part.model_validate_json(to_json(parts[name]))
    return reply
