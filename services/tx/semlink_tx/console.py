"""The web console: static files, which may load nothing from elsewhere, and the few routes that they need."""

import os
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import skimage.data
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from semlink.core.arrays import Array
from semlink.errors import InvalidInputError
from semlink.session.ends import open_end
from semlink.session.request import Request as SourceRequest
from semlink.sources.audio import files as audio_files
from semlink.sources.audio.kind import DEFAULT_RATE_HZ, AudioKind
from semlink.sources.image import images
from semlink.sources.image.tasks import load_task
from semlink_tx import forms
from semlink_tx.catalogue import catalogue

STATIC = Path(__file__).parent / "static"
THUMBNAIL_SIDE = 192
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; media-src blob:; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-cache",
}


class FreshFiles(StaticFiles):
    """The browser checks each file before it reuses it, so an upgrade never mixes old modules with new."""

    def file_response(self, full_path: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(full_path, *args, **kwargs)
        response.headers.update(HEADERS)
        return response


def thumbnail(image: bytes) -> Array:
    return np.asarray(images.read(image, THUMBNAIL_SIDE))


def sent_picture(given: Mapping[str, Any]) -> Array:
    """What a transmission takes of a picture: the scheme's reference, or the task's square."""
    request = SourceRequest.of(given)
    source, end = request.read(), open_end(request.setup.link, "tx")
    return end.reference(source) if end.rebuilds_source else source.square()


def sent_clip(given: Mapping[str, Any]) -> bytes:
    """What a transmission takes of a clip, as a WAV file: mixed down, and at the link's rate."""
    request = SourceRequest.of(given)
    kind = open_end(request.setup.link, "tx").kind
    return audio_files.write(request.read().audio, kind.config.audio_rate_hz)


def console_routes() -> APIRouter:
    router = APIRouter(include_in_schema=False)
    reading = threading.Lock()  # a large picture takes a gigabyte to decode, so one is read at a time

    def render(form: forms.Form) -> Response:
        inputs = forms.take_inputs(form)
        if AudioKind.name in inputs:
            with reading:
                return Response(sent_clip(inputs | form), media_type="audio/wav")
        if not isinstance(image := inputs.get("image"), bytes):
            raise InvalidInputError("a preview needs an image or a clip")
        with reading:
            pixels = sent_picture(inputs | form) if form else thumbnail(image)
        return Response(images.to_png(pixels), media_type="image/png")

    @router.get("/")
    async def page() -> HTMLResponse:
        return HTMLResponse((STATIC / "index.html").read_bytes(), headers=HEADERS)

    @router.get("/console/catalogue")
    def offer() -> dict[str, Any]:
        return catalogue()

    @router.get("/console/tasks/{name}/classes")
    def classes(name: str) -> list[str]:
        return load_task(name).manifest.classes

    @router.get("/console/sample.png")
    def sample() -> Response:
        """Chelsea the cat, by Stefan van der Walt (CC0), which comes with scikit-image."""
        return Response(images.to_png(skimage.data.chelsea()), media_type="image/png")

    @router.get("/console/sample.wav")
    def sample_clip() -> Response:
        return Response(audio_files.write(AudioKind.examples()[0], DEFAULT_RATE_HZ), media_type="audio/wav")

    @router.post("/transmit/preview")
    async def preview(request: Request) -> Response:
        """The picture or clip that /transmit would send for this form, or with no fields a picture's thumbnail.

        A browser shows no HEIC or TIFF. The path shares /transmit's size limit.
        """
        async with forms.open_form(request) as form:
            return await run_in_threadpool(render, form)

    return router


def add_console(app: FastAPI) -> None:
    app.mount("/static", FreshFiles(directory=STATIC))
    app.include_router(console_routes())
