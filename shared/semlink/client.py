"""A typed client for a running stack."""

from typing import Any, Self

import httpx
from pydantic import HttpUrl, ValidationError

from semlink.capture.files import CaptureInput, opened
from semlink.core.reply import Reply
from semlink.core.settings import current_settings
from semlink.errors import InvalidInputError, PeerError
from semlink.service.addresses import is_this_machine
from semlink.service.connections import Connections
from semlink.service.responses import from_response
from semlink.sources.image import images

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
        try:
            response = self._connections.call(
                lambda http: http.request(method, path, **arguments), idempotent
            )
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
        **fields: Any,
    ) -> Reply:
        """POST /transmit. It takes what `semlink.transmit` takes, and gives the same reply."""
        parts = _form(image, payload, text, bits, fields)
        return Reply.model_validate_json(self.request("POST", "/transmit", files=parts).content)

    def receive(
        self,
        recording: CaptureInput,
        image: images.ImageInput | None = None,
        *,
        payload: bytes | None = None,
        text: str | None = None,
        bits: str | None = None,
        sent: CaptureInput | None = None,
        **fields: Any,
    ) -> Reply:
        """POST /receive. It takes what `semlink.receive` takes, and gives the same reply."""
        parts = _form(image, payload, text, bits, fields)
        with opened(recording, sent) as files:
            for name in ("meta", "sent", "archive", "data"):
                if file := getattr(files, name):
                    parts[name] = (files.data_name if name == "data" and files.data_name else name, file)
            return Reply.model_validate_json(self.request("POST", "/receive", files=parts).content)


def _form(
    image: images.ImageInput | None,
    payload: bytes | None,
    text: str | None,
    bits: str | None,
    fields: dict[str, Any],
) -> dict[str, Any]:
    file = None if image is None else images.as_file(image)
    given = fields | {"text": text or "", "bits": bits}
    try:
        parts: dict[str, Any] = {
            name: (None, str(value).encode()) for name, value in given.items() if value is not None
        }
    except UnicodeEncodeError as error:
        raise InvalidInputError("the text is not valid Unicode; send its bytes as payload") from error
    return parts | {
        name: (name, data) for name, data in (("image", file), ("payload", payload)) if data is not None
    }
