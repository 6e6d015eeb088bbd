"""tx: the one service that users call."""

from contextlib import suppress

from fastapi import FastAPI
from PIL import Image

from semlink.capture.dataset import MAX_DATA_BYTES, MAX_META_BYTES
from semlink.core.settings import Settings
from semlink.errors import UnavailableError
from semlink.service.app import create_service
from semlink.service.logs import TRIAL_PREFIX, request_id
from semlink.session.warmup import warm_schemes
from semlink.sources.image.tasks import task_folders
from semlink.sources.inputs import max_source_bytes
from semlink_tx.console import add_console
from semlink_tx.metrics import LinkMetrics
from semlink_tx.route import HttpRoute
from semlink_tx.transmit import transmit_routes
from semlink_tx.trials.dataset_routes import dataset_routes
from semlink_tx.trials.export_routes import export_routes
from semlink_tx.trials.routes import trial_routes
from semlink_tx.trials.unpacking import MAX_UPLOAD_BYTES
from semlink_tx.trials.worker import Worker

WORKERS = 6
BODY_LIMITS = {
    "transmit": max_source_bytes() + (2 << 20),
    "receive": MAX_DATA_BYTES + 2 * MAX_META_BYTES + max_source_bytes(),
    "datasets": MAX_UPLOAD_BYTES,
}


def create_app(settings: Settings) -> FastAPI:
    # glibc returns blocks above 32 MB to the system. With smaller ones, each thread would keep its largest picture.
    Image.core.set_block_size(64 << 20)
    route = HttpRoute(settings)
    worker = Worker(settings, route, route.count_receivers)
    warm_schemes(receiving=False)
    app = create_service(
        "tx",
        "The transmitter.",
        settings,
        BODY_LIMITS,
        WORKERS,
        route.check_ready,
        lambda: worker.running(metrics),
    )
    metrics = LinkMetrics(app.state.registry)
    app.include_router(transmit_routes(route, metrics, settings.max_queued_requests))
    app.include_router(trial_routes(worker))
    app.include_router(export_routes(worker))
    app.include_router(dataset_routes(worker))
    add_console(app)

    def fail_trial(cause: str) -> None:
        """Or tx would resume the trial whose plug-in hangs, and hang again."""
        if request_id.get().startswith(TRIAL_PREFIX):
            with suppress(UnavailableError):
                worker.store.mark(request_id.get().removeprefix(TRIAL_PREFIX), "failed", cause)

    app.state.watchdog.on_hang.append(fail_trial)

    @app.get("/tasks", tags=["link"])
    async def tasks() -> list[str]:
        """The names that `task` takes."""
        return sorted(task_folders())

    return app
