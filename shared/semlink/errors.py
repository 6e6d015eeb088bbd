"""Every error that semlink raises on purpose. A frame that the channel destroys is a result, not an error."""

from collections.abc import Mapping, Sequence
from typing import Any

import httpx


class SemlinkError(Exception):
    """A failure whose message is fit to show to the user. `status` is its HTTP status."""

    status = 500


class InvalidInputError(SemlinkError, ValueError):
    """A field, file or frame breaks a rule."""

    status = 422


class TooLargeError(InvalidInputError):
    """An input is past a stated limit."""

    status = 413


class NotFoundError(SemlinkError):
    """No such trial or data set."""

    status = 404


class ConflictError(SemlinkError):
    """Two parties disagree, such as tx and rx holding different bundles of one task."""

    status = 409


class PeerError(SemlinkError):
    """Another service is down, slow, or answered nonsense."""

    status = 502


class UnavailableError(SemlinkError):
    """The work cannot be done now, and a retry may succeed: overload, a missing model, a full disk."""

    status = 503


def explain(faults: Sequence[Mapping[str, Any]]) -> str:
    """Pydantic's validation errors as one line that names the fields, and never repeats their values."""
    lines = []
    for fault in faults[:5]:
        place = ".".join(str(part)[:40] for part in fault["loc"])
        rule = "is not a known field" if fault["type"] == "extra_forbidden" else fault["msg"]
        lines.append(f"{place}: {rule.removeprefix('Value error, ')}" if place else rule)
    return "; ".join(lines)


def from_response(response: httpx.Response, peer: str) -> SemlinkError:
    """The error that another semlink service reported."""
    if not response.headers.get("content-type", "").startswith("application/problem+json"):
        return PeerError(f"{peer} answered with status {response.status_code}")
    kinds = (InvalidInputError, TooLargeError, NotFoundError, ConflictError, PeerError, UnavailableError)
    detail = str(response.json().get("detail"))
    kind = next((kind for kind in kinds if kind.status == response.status_code), None)
    return kind(detail) if kind else PeerError(f"{peer} answered {response.status_code}: {detail}")
