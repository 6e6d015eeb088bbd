"""The frame of a service: health checks, metrics, API docs, errors and the guard."""

import asyncio
import mimetypes
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from typing import Any

from fastapi import Depends, FastAPI, Response
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from pydantic import BaseModel

from semlink import __version__
from semlink.core.cancellation import stop_if_abandoned
from semlink.core.settings import Settings
from semlink.models import downloads
from semlink.service.bulkheads import Bulkheads
from semlink.service.frames import to_json
from semlink.service.guard import Guard
from semlink.service.heartbeat import Heartbeat
from semlink.service.problems import PROBLEM_RESPONSES, handle_errors
from semlink.service.readiness import Readiness
from semlink.service.watchdog import Watchdog


def create_service(
    name: str,
    summary: str,
    settings: Settings,
    body_limits: Mapping[str, int],
    workers: int,
    check_peers: Callable[[], list[str]] = list,
    running: Callable[[], AbstractContextManager[object]] = nullcontext,
) -> FastAPI:
    """An app that works on `workers` requests at a time, and is inside `running` while it serves.

    `check_peers` raises, or says which plug-ins are stalled further down the chain. The Prometheus registry is
    `app.state.registry`, and `app.state.watchdog` reports a plug-in that hangs.
    """
    bulkheads = Bulkheads(name, workers, max_jobs=settings.max_queued_requests * 3 // 4)
    watchdog = Watchdog(name, settings, bulkheads)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        bulkheads.take_pool()
        with downloads.serving(), running(), watchdog.running():
            yield

    app = FastAPIOffline(
        title=f"semlink {name}",
        summary=summary,
        version=__version__,
        lifespan=lifespan,
        redoc_url=None,
        responses=PROBLEM_RESPONSES,
        swagger_ui_parameters={"validatorUrl": None},
        # Newer versions would export each request to OpenTelemetry if the environment or a plug-in set that up.
        telemetry=dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False),
        # The guard checks the key; this gives the docs page a place to enter it.
        dependencies=[Depends(HTTPBearer(auto_error=False))] if settings.api_key else [],
    )
    app.state.registry = registry = CollectorRegistry()
    app.state.watchdog = watchdog
    ProcessCollector(registry=registry)
    handle_errors(app)
    app.add_middleware(bulkheads.middleware)
    app.add_middleware(Guard, name, settings, registry, body_limits, trial_workers=workers * 3 // 4)
    app.add_middleware(Heartbeat)
    # Windows reads the types from its registry, where a script is often text/plain, which no browser runs.
    mimetypes.add_type("text/javascript", ".js")

    @app.get("/healthz", tags=["operation"])
    async def healthz() -> dict[str, str]:
        """The process is alive."""
        return {"status": "ok"}

    @app.get("/readyz", tags=["operation"], response_model_exclude_defaults=True)
    async def readyz() -> Readiness:
        """The models are loaded, and this service and every one further down the chain can take work."""
        stalled = watchdog.check_ready()
        stalled += await asyncio.to_thread(check_peers)  # not on a worker, so that it answers under load
        return Readiness(status="degraded" if stalled else "ready", stalled=stalled)

    @app.get("/metrics", tags=["operation"], response_class=Response)
    async def metrics() -> Response:
        """Prometheus metrics of this process."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    return app


def as_json(answer: object, kind: Any = None) -> Response:
    """Serialise on the worker, where FastAPI would validate the answer again on the event loop."""
    stop_if_abandoned()
    content = (
        answer.__pydantic_serializer__.to_json(answer)
        if isinstance(answer, BaseModel)
        else to_json(answer, kind)
    )
    return Response(content, media_type="application/json")
