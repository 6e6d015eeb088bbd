"""A typed client for a running stack."""

from pathlib import Path
from typing import Any, Self

import httpx
from pydantic import HttpUrl, ValidationError

from semlink.addresses import is_this_machine
from semlink.errors import InvalidInputError, PeerError, from_response
from semlink.media import images
from semlink.settings import Settings
from semlink.wire.recordings import file_pair
from semlink.wire.reply import Reply


class Client:
    """Talks to tx at `url`, or at SEMLINK_URL. A refusal raises the matching `SemlinkError`."""

    def __init__(self, url: str | None = None, api_key: str | None = None, timeout_s: float = 600) -> None:
        settings = Settings()
        self.url = url or settings.url
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else settings.auth_headers()
        timeout = httpx.Timeout(timeout_s, connect=5)
        try:
            host = HttpUrl(self.url).host or ""
        except ValidationError as error:
            raise InvalidInputError(f"{self.url} is not an address such as http://127.0.0.1:8000") from error
        direct = httpx.HTTPTransport() if is_this_machine(host) else None  # so HTTP_PROXY does not apply
        self._http = httpx.Client(base_url=self.url, headers=headers, timeout=timeout, transport=direct)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def request(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        """Any call, with httpx's arguments."""
        try:
            response = self._http.request(method, path, **arguments)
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
        file = None if image is None else images.as_file(image)
        given = fields | {"text": text or "", "bits": bits}
        try:
            parts: dict[str, Any] = {
                name: (None, str(value).encode()) for name, value in given.items() if value is not None
            }
        except UnicodeEncodeError as error:
            raise InvalidInputError("the text is not valid Unicode; send its bytes as payload") from error
        parts |= {
            name: (name, data) for name, data in (("image", file), ("payload", payload)) if data is not None
        }
        return Reply.model_validate_json(self.request("POST", "/transmit", files=parts).content)

    def receive(self, recording: Path | str) -> Reply:
        """POST /receive, for the SigMF recording at this path."""
        meta, data = file_pair(Path(recording))
        files = {"meta": (meta.name, meta.read_bytes()), "data": (data.name, data.read_bytes())}
        return Reply.model_validate_json(self.request("POST", "/receive", files=files).content)
