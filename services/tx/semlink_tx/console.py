"""The web console: static files, which may load nothing from elsewhere, and the few routes that they need."""

import os
import threading
from pathlib import Path
from typing import Any

import skimage.data
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from semlink.channel.spec import CHANNELS, ChannelFields
from semlink.errors import InvalidInputError
from semlink.media import images
from semlink.models.tasks import task_folders
from semlink.pipeline.fields import read_fields, refused_by_channel, refused_by_scheme, schemas
from semlink.schemes.base.scheme import SCHEMES
from semlink_tx import forms

STATIC = Path(__file__).parent / "static"
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'",
    "Cache-Control": "no-cache",
}


class FreshFiles(StaticFiles):
    """The browser checks each file before it reuses it, so an upgrade never mixes old modules with new."""

    def file_response(self, full_path: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(full_path, *args, **kwargs)
        response.headers.update(HEADERS)
        return response


def catalogue() -> dict[str, Any]:
    """What the console offers. A request may hold a field that both its scheme and its channel list."""
    fields = schemas()
    fields["task"]["enum"] = sorted(task_folders())
    schemes = [
        {
            "scheme": scheme.name,
            "summary": scheme.summary(),
            "profile": scheme.profile,
            "needs_image": scheme.needs_image,
            "takes_payload": scheme.takes_payload,
            "needs_payload": scheme.needs_payload,
            "radio_only": scheme.radio_only,
            "single_carrier": scheme.single_carrier,
            "fields": sorted(fields.keys() - refused_by_scheme(scheme)),
            "defaults": scheme.defaults | scheme.Config().model_dump(mode="json"),
        }
        for scheme in sorted(
            SCHEMES.all().values(),
            key=lambda one: (not one.is_default, not one.needs_image, one.needs_payload),
        )
    ]
    channels = {
        name: {
            "waveform": ChannelFields(channel=name).has_waveform,
            "fields": sorted(fields.keys() - refused_by_channel(name)),
        }
        for name in CHANNELS
    }
    return {"schemes": schemes, "channels": channels, "fields": fields}


def console_routes() -> APIRouter:
    router = APIRouter(include_in_schema=False)
    reading = threading.Lock()  # a large picture takes a gigabyte to decode, so one is read at a time

    def render(form: forms.Form) -> Response:
        image = forms.take_file(form, "image")
        if image is None:
            raise InvalidInputError("a preview needs an image")
        side = images.tiled_side(read_fields(form).get("tiles") or 1)
        with reading:
            pixels = images.render(images.read(image), side)
        return Response(images.to_png(pixels), media_type="image/png")

    @router.get("/")
    async def page() -> HTMLResponse:
        return HTMLResponse((STATIC / "index.html").read_bytes(), headers=HEADERS)

    @router.get("/console/catalogue")
    def offer() -> dict[str, Any]:
        return catalogue()

    @router.get("/console/sample.png")
    def sample() -> Response:
        """Chelsea the cat, by Stefan van der Walt (CC0), which comes with scikit-image."""
        return Response(images.to_png(skimage.data.chelsea()), media_type="image/png")

    @router.post("/transmit/preview")
    async def preview(request: Request) -> Response:
        """The square that tx would send: a browser shows no HEIC or TIFF. The path shares /transmit's size limit."""
        async with forms.open_form(request) as form:
            return await run_in_threadpool(render, form)

    return router


def add_console(app: FastAPI) -> None:
    app.mount("/static", FreshFiles(directory=STATIC))
    app.include_router(console_routes())
