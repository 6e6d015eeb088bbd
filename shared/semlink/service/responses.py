"""Reading another service's refusal."""

import httpx

from semlink.errors import (
    ConflictError,
    InvalidInputError,
    NotFoundError,
    PeerError,
    SemlinkError,
    TooLargeError,
    UnavailableError,
)


def from_response(response: httpx.Response, peer: str) -> SemlinkError:
    """The error that another semlink service reported."""
    if not response.headers.get("content-type", "").startswith("application/problem+json"):
        return PeerError(f"{peer} answered with status {response.status_code}")
    kinds = (InvalidInputError, TooLargeError, NotFoundError, ConflictError, PeerError, UnavailableError)
    detail = str(response.json().get("detail"))
    kind = next((kind for kind in kinds if kind.status == response.status_code), None)
    return kind(detail) if kind else PeerError(f"{peer} answered {response.status_code}: {detail}")
