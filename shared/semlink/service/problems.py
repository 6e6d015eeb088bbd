"""Errors as RFC 9457 problem details."""

import errno
import logging
from concurrent.futures import CancelledError
from http import HTTPStatus
from typing import Any

import httpx
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from semlink.errors import DownloadingError, PeerError, SemlinkError, explain
from semlink.service.responses import from_response

MEDIA_TYPE = "application/problem+json"
CLIENT_LEFT = 499
"""nginx's status for a request whose caller has gone. Only the log and the metrics see it."""
GATEWAY_STATUSES = (502, 503, 504)
log = logging.getLogger("semlink")


class PeerDownError(PeerError):
    """A peer cannot be reached, or has gone silent. The same call may succeed later."""

    problem_type = "urn:semlink:peer-down"


class PeerStoppedError(PeerDownError):
    """A peer took a call and ended without answering, perhaps because of that call."""

    problem_type = "urn:semlink:peer-stopped"


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str


PROBLEM_RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"description": meaning, "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
    for status, meaning in (
        ("4XX", "The request is wrong."),
        ("5XX", "A peer is down, a model is missing, or the queue is full."),
    )
}


def problem(
    status: int, detail: str, headers: dict[str, str] | None = None, kind: str = "about:blank"
) -> JSONResponse:
    printable = detail.encode(errors="replace").decode()
    title = "Client Closed Request" if status == CLIENT_LEFT else HTTPStatus(status).phrase
    body = Problem(type=kind, title=title, status=status, detail=printable)
    retry = {"Retry-After": "1"} if status in (502, 503) else {}
    return JSONResponse(body.model_dump(), status, retry | (headers or {}), MEDIA_TYPE)


def reported_by(response: httpx.Response, peer: str) -> SemlinkError:
    """The error in a peer's answer. It keeps its kind when the channel passes on what happened to rx."""
    error = from_response(response, peer)
    if not response.headers.get("content-type", "").startswith(MEDIA_TYPE):  # a load balancer's own page
        return PeerDownError(str(error)) if response.status_code in GATEWAY_STATUSES else error
    kinds = {kind.problem_type: kind for kind in (PeerDownError, PeerStoppedError)}
    return kind(str(error)) if (kind := kinds.get(response.json().get("type"))) else error


def as_problem(error: Exception) -> JSONResponse:
    if isinstance(error.__cause__, SemlinkError) and isinstance(error, HTTPException):
        error = error.__cause__  # FastAPI wraps what reading a body raises
    if isinstance(error, PeerDownError | DownloadingError):
        return problem(error.status, str(error), kind=error.problem_type)
    if isinstance(error, SemlinkError):
        return problem(error.status, str(error))
    if isinstance(error, RequestValidationError):
        if isinstance(error.body, bytes):
            return problem(422, "the body must be JSON, sent with Content-Type: application/json")
        return problem(422, explain(error.errors()))
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail, dict(error.headers or {}))
    if isinstance(error, ClientDisconnect | CancelledError):
        return problem(CLIENT_LEFT, "the client left before it was answered")
    if isinstance(error, MemoryError):
        return problem(503, "the service is out of memory")
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return problem(503, "the disk is full")
    log.error("unexpected failure", exc_info=error)
    return problem(500, "the service failed; its log has the cause")


def handle_errors(app: FastAPI) -> None:
    async def translate(_: Request, error: Exception) -> JSONResponse:
        return as_problem(error)

    refusals = (SemlinkError, RequestValidationError, HTTPException)
    for kind in (*refusals, ClientDisconnect, CancelledError, MemoryError, OSError, Exception):
        app.add_exception_handler(kind, translate)
