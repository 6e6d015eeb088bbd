"""/transmit and /receive: one transmission, live or from a recording."""

import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from semlink.cancellation import stop_if_abandoned
from semlink.errors import InvalidInputError
from semlink.link.sender import Sender
from semlink.media import images
from semlink.media.source import Source, read_payload
from semlink.pipeline import scoring, transmitter
from semlink.pipeline.ends import open_end
from semlink.pipeline.router import resolve
from semlink.service.app import as_json
from semlink.service.logs import request_id
from semlink.wire import recordings
from semlink.wire.reply import Reply
from semlink_tx import forms
from semlink_tx.metrics import LinkMetrics
from semlink_tx.route import HttpRoute

WORKERS = 6
TRANSMIT_FORM = forms.form_body(
    {"image": f"A picture: {', '.join(images.FORMATS)}.", "payload": "Any file, up to 1 MiB."},
    {
        "text": {"type": "string", "description": "A payload, sent as UTF-8.", "example": "meet at noon"},
        "bits": {"type": "string", "description": "A payload, as 0 and 1.", "example": ""},
        **forms.option_schemas(),
    },
)
RECEIVE_FORM = forms.form_body({"meta": "The .sigmf-meta file.", "data": "The .sigmf-data file."})


def transmit_routes(route: HttpRoute, metrics: LinkMetrics) -> APIRouter:
    router = APIRouter(tags=["link"])
    soundings = ThreadPoolExecutor(WORKERS, "sounding")
    reading = threading.Lock()  # a large picture takes 400 MB to decode, so one is read at a time

    def send(form: forms.Form) -> Response:
        image = forms.take_file(form, "image")
        payload = read_payload(
            forms.take_file(form, "payload"), forms.take_text(form, "text"), forms.take_text(form, "bits")
        )
        setup = resolve(form, image is not None, payload is not None)
        sender = Sender(setup, route, [0], request_id.get())
        sounding = soundings.submit(contextvars.copy_context().run, sender.sound)
        with sender.timed("reading"), reading:
            stop_if_abandoned()  # it may have waited long for its turn
            source = Source(None if image is None else images.read(image, setup.link.max_side), payload)
        replies = transmitter.run(sender, [source], sounded=sounding.result)
        metrics.record(replies)
        return as_json(replies[0], exclude_none=False)

    def decode(form: forms.Form) -> Response:
        meta, data = forms.take_file(form, "meta"), forms.take_file(form, "data")
        if meta is None or data is None or form:
            raise InvalidInputError(
                "/receive takes a SigMF recording as the two files meta and data, and no more"
            )
        capture = recordings.read_capture(meta, data)
        reply = scoring.describe(request_id.get(), open_end(capture.link, "tx"), route.capture(capture))
        return as_json(reply, exclude_none=False)

    @router.post("/transmit", response_model=Reply, openapi_extra=TRANSMIT_FORM)
    async def transmit(request: Request) -> Response:
        """Send an image, a payload or both through the channel to rx, and score what arrives.

        A frame that the channel destroys is a result: status 200, with `failed` set.
        """
        async with forms.open_form(request) as form:
            return await run_in_threadpool(send, form)

    @router.post("/receive", response_model=Reply, openapi_extra=RECEIVE_FORM)
    async def receive(request: Request) -> Response:
        """Decode a SigMF recording that `record=true` made, after any channel of your own."""
        async with forms.open_form(request) as form:
            return await run_in_threadpool(decode, form)

    return router
