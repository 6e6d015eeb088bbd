"""Reading another service's refusal."""

import httpx

from semlink.errors import (
    ConflictError,
    DownloadingError,
    InvalidInputError,
    NotFoundError,
    PeerError,
    SemlinkError,
    TooLargeError,
    UnavailableError,
)

RESPOND_ASYNC = "respond-async"
"""A caller that sends this as `Prefer` gets 503 and the progress while a model downloads. Any other waits."""
DOWNLOAD_RETRY_S = 1


def from_response(response: httpx.Response, peer: str) -> SemlinkError:
    """The error that another semlink service reported."""
    if not response.headers.get("content-type", "").startswith("application/problem+json"):
        return PeerError(f"{peer} answered with status {response.status_code}")
    kinds = (InvalidInputError, TooLargeError, NotFoundError, ConflictError, PeerError, UnavailableError)
    detail = str(response.json().get("detail"))
    if response.json().get("type") == DownloadingError.problem_type:
        return DownloadingError(detail)
    kind = next((kind for kind in kinds if kind.status == response.status_code), None)
    return kind(detail) if kind else PeerError(f"{peer} answered {response.status_code}: {detail}")
