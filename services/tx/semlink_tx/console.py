"""The web console: static files, which may load nothing from elsewhere."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

STATIC = Path(__file__).parent / "static"
POLICY = "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'"


def add_console(app: FastAPI) -> None:
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.get("/", include_in_schema=False)
    async def console() -> HTMLResponse:
        return HTMLResponse((STATIC / "index.html").read_bytes(), headers={"Content-Security-Policy": POLICY})
