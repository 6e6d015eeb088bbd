"""Reading the forms of /transmit and /receive, and describing them in OpenAPI."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from semlink.errors import InvalidInputError, TooLargeError
from semlink.session.fields import schemas as field_schemas
from semlink.sources.bits.kind import MAX_PAYLOAD_BYTES
from semlink.sources.inputs import input_kinds
from semlink.sources.kind import USUAL_MAX_BYTES

MULTIPART, URL_ENCODED = "multipart/form-data", "application/x-www-form-urlencoded"
MAX_FIELDS = 100
MAX_FIELD_BYTES = 20 * MAX_PAYLOAD_BYTES
"""Room for the largest payload as a bit string, with a space after every bit."""
MAX_FORM_BYTES = USUAL_MAX_BYTES + (2 << 20)
"""The limit on a form's parts together. A capture or a clip has a larger limit of its own, and is not counted."""
Form = dict[str, str | UploadFile]


@asynccontextmanager
async def open_form(request: Request) -> AsyncIterator[Form]:
    """The form's fields. A file input that a browser left empty is not among them."""
    kind = request.headers.get("content-type", "").lower()
    if not kind.startswith((MULTIPART, URL_ENCODED)):
        raise InvalidInputError(f"{request.url.path} takes a form, as curl -F sends it")
    if request.query_params:
        raise InvalidInputError(f"{request.url.path} takes its fields in the form, not in the query")
    if kind.startswith(URL_ENCODED):
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            _check_size(len(body))
        yield _each_once(await run_in_threadpool(_parse_url_encoded, bytes(body)))
        return
    parser = _BoundedParser(
        request.headers, request.stream(), max_files=8, max_fields=MAX_FIELDS, max_part_size=MAX_FIELD_BYTES
    )
    try:
        form = await parser.parse()
    except MultiPartException as error:
        raise HTTPException(400, error.message) from error
    try:
        yield _each_once(form.multi_items())
    finally:
        await form.close()


class _Utf8Parser(MultiPartParser):
    """Starlette would read a field that is not UTF-8 as Latin-1, and tx would then send other text.

    Such text is longer in UTF-8 than the bytes that came, which is how it is found.
    """

    part_bytes = 0

    def on_part_data(self, data: bytes, start: int, end: int) -> None:
        self.part_bytes += end - start
        super().on_part_data(data, start, end)

    def on_part_end(self) -> None:
        super().on_part_end()
        name, value = self.items[-1]
        if isinstance(value, str) and len(value.encode()) != self.part_bytes:
            raise InvalidInputError(f"{name[:40]} is not UTF-8")
        self.part_bytes = 0


class _BoundedParser(_Utf8Parser):
    """Enforces MAX_FORM_BYTES, since the route's own limit is large enough for a clip or a capture."""

    form_bytes = 0

    def on_part_data(self, data: bytes, start: int, end: int) -> None:
        if self._current_part.file is None or _is_small_source(self._current_part.field_name):
            self.form_bytes += end - start
            _check_size(self.form_bytes)
        super().on_part_data(data, start, end)


def _is_small_source(name: str) -> bool:
    """True for an image, an array or a payload. False for a clip, and for a capture's files, which stay on disk."""
    return name in (kinds := input_kinds()) and kinds[name].max_bytes <= USUAL_MAX_BYTES


def _check_size(num_bytes: int) -> None:
    if num_bytes > MAX_FORM_BYTES:
        raise TooLargeError(
            f"the request is larger than {MAX_FORM_BYTES >> 20} MB, which only a clip or a capture may be"
        )


def _parse_url_encoded(body: bytes) -> list[tuple[str, str]]:
    """Starlette would read the raw UTF-8 that curl -d sends as Latin-1."""
    try:
        return parse_qsl(body.decode(), keep_blank_values=True, errors="strict", max_num_fields=MAX_FIELDS)
    except ValueError as error:
        raise InvalidInputError(f"a form must be UTF-8, with at most {MAX_FIELDS} fields") from error


def _each_once(items: Iterable[tuple[str, str | UploadFile]]) -> Form:
    fields: Form = {}
    for name, value in items:
        if name in fields:
            raise InvalidInputError(f"{name[:40]} is given more than once")
        fields[name] = value if isinstance(value, str) or value.filename or value.size else ""
    return fields


def rewound(form: Form) -> Form:
    """A copy with each file at its start, so that the request can be tried again."""
    for value in form.values():
        if isinstance(value, UploadFile):
            value.file.seek(0)
    return dict(form)


def take_upload(form: Form, name: str) -> UploadFile | None:
    """A file that may be too large for memory."""
    value = form.pop(name, "")
    if isinstance(value, UploadFile):
        return value
    if value:
        raise InvalidInputError(f"{name} must be a file, as in curl -F {name}=@FILE")
    return None


def take_text(form: Form, name: str) -> str | None:
    value = form.pop(name, "")
    try:
        return value.file.read().decode("utf-8-sig") if isinstance(value, UploadFile) else value or None
    except UnicodeDecodeError as error:
        raise InvalidInputError(f"the file given as {name} is not UTF-8; send it as payload") from error


def take_inputs(form: Form) -> dict[str, bytes | str]:
    """The sources that the form brings: a file's bytes, or text."""
    taken = {
        name: take_text(form, name)
        if kind.inputs[name].is_text
        else _take_source_file(form, name, kind.max_bytes)
        for name, kind in input_kinds().items()
    }
    return {name: value for name, value in taken.items() if value is not None}


def _take_source_file(form: Form, name: str, max_bytes: int) -> bytes | None:
    """One that is too large is cut off just past the limit, for its kind to refuse."""
    upload = take_upload(form, name)
    return None if upload is None else upload.file.read(max_bytes + 1)


def input_schemas(examples: dict[str, str]) -> dict[str, Any]:
    """The inputs of every kind of source, for OpenAPI."""
    inputs = {name: kind.inputs[name] for name, kind in input_kinds().items()}
    return {
        name: {"type": "string", "description": given.description}
        | ({"example": examples.get(name, "")} if given.is_text else {"format": "binary"})
        for name, given in inputs.items()
    }


def form_body(files: dict[str, str], fields: dict[str, Any] | None = None) -> dict[str, Any]:
    """An OpenAPI request body, from the files' descriptions and the other fields' schemas."""
    uploads = {
        name: {"type": "string", "format": "binary", "description": text} for name, text in files.items()
    }
    schema = {"type": "object", "properties": uploads | (fields or {}), "additionalProperties": False}
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}}


def option_schemas() -> dict[str, Any]:
    """The fields of /transmit, blank at first: a docs page that sent every default would get 422."""
    schemas = {}
    for name, schema in field_schemas().items():
        default = schema.pop("default")
        note = "" if default is None else f" Default: {default}."
        schemas[name] = schema | {
            "description": (schema.get("description", "") + note).strip(),
            "example": "",
        }
    return schemas
