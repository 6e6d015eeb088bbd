"""Errors as RFC 9457 problem details."""

import errno
import logging
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from semlink.errors import SemlinkError, explain

MEDIA_TYPE = "application/problem+json"
log = logging.getLogger("semlink")


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str


PROBLEM_RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"description": meaning, "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
    for status, meaning in (
        ("4XX", "The request is wrong."),
        ("5XX", "A peer is down, or the queue is full."),
    )
}


def problem(status: int, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
    printable = detail.encode(errors="replace").decode()
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=printable)
    retry = {"Retry-After": "1"} if status in (502, 503) else {}
    return JSONResponse(body.model_dump(), status, retry | (headers or {}), MEDIA_TYPE)


async def _translate(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error.__cause__, SemlinkError) and isinstance(error, HTTPException):
        error = error.__cause__  # FastAPI wraps what reading a body raises
    if isinstance(error, SemlinkError):
        return problem(error.status, str(error))
    if isinstance(error, RequestValidationError):
        if isinstance(error.body, bytes):
            return problem(422, "the body must be JSON, sent with Content-Type: application/json")
        return problem(422, explain(error.errors()))
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail, dict(error.headers or {}))
    if isinstance(error, ClientDisconnect):
        return problem(400, "the client left before its request was complete")
    if isinstance(error, MemoryError):
        return problem(503, "the service is out of memory")
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return problem(503, "the disk is full")
    log.error("unexpected failure", exc_info=error)
    return problem(500, "the service failed; its log has the cause")


def handle_errors(app: FastAPI) -> None:
    expected = (SemlinkError, RequestValidationError, HTTPException, ClientDisconnect, MemoryError, OSError)
    for kind in (*expected, Exception):
        app.add_exception_handler(kind, _translate)
