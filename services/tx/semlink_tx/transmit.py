"""/transmit and /receive: one transmission, live or from a recording."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, create_model
from starlette.datastructures import UploadFile

from semlink.capture.files import CaptureFiles
from semlink.capture.opening import CaptureFields
from semlink.core.cancellation import stop_if_abandoned
from semlink.core.reply import Reply
from semlink.errors import DownloadingError, TooLargeError, validated
from semlink.models import checkpoints
from semlink.schemes.base.link_config import LinkConfig
from semlink.service.app import as_json
from semlink.service.bulkheads import leave_bulkhead
from semlink.service.logs import request_id
from semlink.service.responses import DOWNLOAD_RETRY_S, RESPOND_ASYNC
from semlink.session import measuring, transmission
from semlink.session.captured import receive_capture
from semlink.session.request import Request as SourceRequest
from semlink.session.request import read_source
from semlink.session.sender import Sender
from semlink.session.tokens import SessionFields
from semlink.sources.inputs import max_source_bytes, ranked
from semlink.sources.source import Source
from semlink_tx import forms
from semlink_tx.metrics import LinkMetrics
from semlink_tx.route import HttpRoute


def _blank(owner: type[BaseModel]) -> dict[str, Any]:
    """The schemas of its optional fields, empty at first."""
    schemas = owner.model_json_schema()["properties"]
    return {
        name: {
            "type": schema.get("anyOf", [schema])[0]["type"],
            "description": schema["description"],
            "example": "",
        }
        for name, schema in schemas.items()
    }


TRANSMIT_FORM = forms.form_body(
    {}, forms.input_schemas({"text": "meet at noon"}) | forms.option_schemas() | _blank(SessionFields)
)
CAPTURE_FILES = {
    "data": "The .sigmf-data file, a .wav file of I and Q, or raw samples.",
    "meta": "The .sigmf-meta file.",
    "archive": "A .sigmf archive, in place of data and meta.",
    "sent": "The .sigmf-meta file that semlink wrote, or its archive, if meta is a radio's own, or there is none.",
}
RECEIVE_FORM = forms.form_body(CAPTURE_FILES, forms.input_schemas({}) | _blank(CaptureFields))


def _documented_reply() -> type[Reply]:
    """The reply for OpenAPI, with the part of every kind of source."""
    kinds = (kind for kind in ranked() if kind.name not in Reply.model_fields)
    parts: dict[str, Any] = {kind.name: (kind.Part | None, None) for kind in kinds}
    return create_model("Reply", __base__=Reply, __doc__=Reply.__doc__, **parts)


async def _answer(request: Request, work: Callable[[forms.Form], Response]) -> Response:
    """Run `work` on the form. While tx or rx downloads a model, wait without a worker, and try again."""
    async with forms.open_form(request) as form:
        while True:
            try:
                return await run_in_threadpool(work, forms.rewound(form))
            except DownloadingError:
                if RESPOND_ASYNC in request.headers.get("prefer", ""):
                    raise
            leave_bulkhead()
            await asyncio.sleep(DOWNLOAD_RETRY_S)
            stop_if_abandoned()


def transmit_routes(route: HttpRoute, metrics: LinkMetrics, max_requests: int) -> APIRouter:
    router, documented = APIRouter(tags=["link"]), _documented_reply()
    soundings = ThreadPoolExecutor(max_requests, "sounding")  # so that none waits behind one that hangs
    reading = threading.Lock()  # a large picture takes 400 MB to decode, so one is read at a time

    def send(form: forms.Form) -> Response:
        request = SourceRequest.of(forms.take_inputs(form) | form)
        # Before any work, which would be done again at each try while a metric's model downloads.
        checkpoints.fetch_hashed(measuring.fingerprints(request.setup.metrics).values())
        sender = Sender(request.setup, route, [0])
        sounding = soundings.submit(contextvars.copy_context().run, sender.sound)
        with sender.timed("reading"), reading:
            stop_if_abandoned()  # it may have waited long for its turn
            source = request.read()
        replies = transmission.run(sender, [source], sounded=sounding.result, reply_id=request_id.get())
        metrics.record(replies)
        return as_json(replies[0])

    def decode(form: forms.Form) -> Response:
        uploads = {
            name: file for name in CAPTURE_FILES if (file := forms.take_upload(form, name)) is not None
        }
        data_name = uploads["data"].filename or "" if "data" in uploads else ""
        files = CaptureFiles(**{name: upload.file for name, upload in uploads.items()}, data_name=data_name)
        if any(
            isinstance(file, UploadFile) and (file.size or 0) > max_source_bytes() for file in form.values()
        ):
            raise TooLargeError(f"a source is at most {max_source_bytes() >> 20} MB")
        inputs = forms.take_inputs(form)
        fields = validated(CaptureFields, {name: value for name, value in form.items() if value != ""})

        def read(link: LinkConfig) -> Source:
            with reading:
                return read_source(inputs, link)

        reply = receive_capture(files, fields, read, route, request_id.get())
        return as_json(reply)

    @router.post("/transmit", response_model=documented, openapi_extra=TRANSMIT_FORM)
    async def transmit(request: Request) -> Response:
        """Send a source, a payload or both through the channel to rx, and score what arrives.

        A frame that the channel destroys is a result: status 200, with `failed` set.
        """
        return await _answer(request, send)

    @router.post("/receive", response_model=documented, openapi_extra=RECEIVE_FORM)
    async def receive(request: Request) -> Response:
        """Find and decode a transmission that `record=true` made, after any channel of your own.

        Given its source, score the result. A capture in which nothing is found is a result, with `failed` set.
        """
        return await _answer(request, decode)

    return router
