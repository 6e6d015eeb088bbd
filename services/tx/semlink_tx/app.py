"""tx: the one service that users call."""

from fastapi import FastAPI

from semlink import images
from semlink.frames import MAX_FRAME_BYTES
from semlink.service.app import create_service
from semlink.settings import Settings
from semlink.tasks import task_folders
from semlink.warmup import warm_schemes
from semlink_tx.console import add_console
from semlink_tx.metrics import LinkMetrics
from semlink_tx.route import HttpRoute
from semlink_tx.transmit import WORKERS, transmit_routes

BODY_LIMITS = {"transmit": images.MAX_BYTES + (2 << 20), "receive": MAX_FRAME_BYTES + (8 << 20)}


def create_app(settings: Settings) -> FastAPI:
    warm_schemes(receiving=False)
    route = HttpRoute(settings)
    app = create_service("tx", "The transmitter.", settings, BODY_LIMITS, WORKERS, route.check_ready)
    metrics = LinkMetrics(app.state.registry)
    app.include_router(transmit_routes(route, metrics))
    add_console(app)

    @app.get("/tasks", tags=["link"])
    async def tasks() -> list[str]:
        """The names that `task` takes."""
        return sorted(task_folders())

    return app
