"""What every request passes first: who may call, how much may wait, and the log and metrics of the call."""

import asyncio
import ipaddress
import logging
import re
import secrets
import time
import uuid
from collections.abc import Mapping
from contextlib import AsyncExitStack
from functools import lru_cache

from prometheus_client import CollectorRegistry, Counter, Histogram
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from semlink.core.settings import Settings, settings_scope
from semlink.errors import InvalidInputError, TooLargeError
from semlink.service.logs import REQUEST_ID_HEADER, TRIAL_PREFIX, request_id
from semlink.service.problems import problem

OPEN_PATHS = re.compile(r"/(healthz|readyz|docs|openapi\.json|(static|static-offline-docs)/.*)?")
"""The health checks and the static pages, which need no key."""
DEFAULT_BODY_BYTES = 1 << 20
STALL_S = 60
log = logging.getLogger("semlink")


@lru_cache(maxsize=16)
def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


class Guard:
    def __init__(
        self,
        app: ASGIApp,
        name: str,
        settings: Settings,
        registry: CollectorRegistry,
        body_limits: Mapping[str, int],
        trial_workers: int,
    ) -> None:
        """`body_limits` gives the largest body, in bytes, by the first part of the path.

        The calls of trials take turns on `trial_workers` workers, which leaves the rest to /transmit.
        """
        self.app, self.name, self.settings, self.body_limits = app, name, settings, body_limits
        self.credentials = settings.auth_headers().get("Authorization", "").encode()
        self.queued_requests = self.queued_bytes = 0
        self.trial_turns = asyncio.Semaphore(trial_workers)
        self.requests = Counter(
            "semlink_requests", "Requests answered.", ["route", "status"], registry=registry
        )
        self.seconds = Histogram("semlink_request_seconds", "Time to answer.", ["route"], registry=registry)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        headers, start, status = Headers(scope=scope), time.perf_counter(), 500
        given_id = headers.get(REQUEST_ID_HEADER, "")
        request_id.set(given_id if re.fullmatch(r"[0-9A-Za-z_-]{1,64}", given_id) else uuid.uuid4().hex)

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message["headers"],
                    (REQUEST_ID_HEADER.encode(), request_id.get().encode()),
                ]
            await send(message)

        try:
            with settings_scope(self.settings):
                if refusal := self._refusal(scope, headers):
                    await refusal(scope, receive, answer)
                elif scope["method"] in ("POST", "PUT"):
                    await self._admit(scope, headers, receive, answer)
                else:
                    await self.app(scope, receive, answer)
        finally:
            route, seconds = getattr(scope.get("route"), "path", "other"), time.perf_counter() - start
            self.requests.labels(route, status).inc()
            self.seconds.labels(route).observe(seconds)
            fields = {
                "method": scope["method"],
                "route": route,
                "status": status,
                "ms": round(1000 * seconds, 1),
            }
            log.log(logging.DEBUG if scope["method"] == "GET" else logging.INFO, "request", extra=fields)
        return None

    def _refusal(self, scope: Scope, headers: Headers) -> Response | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            return problem(403, "a page from another origin may not call this service")
        if not self.credentials:
            allowed = self._is_local_name(host.lower())
            return (
                None
                if allowed
                else problem(403, "this host name needs SEMLINK_API_KEY or SEMLINK_ALLOWED_HOSTS")
            )
        offered = headers.get("authorization") or f"Bearer {headers.get('x-api-key', '')}"
        offered = re.sub(r"(?i)^bearer +", "Bearer ", offered)  # RFC 9110: a scheme's name has no letter case
        if OPEN_PATHS.fullmatch(scope["path"]) or secrets.compare_digest(
            offered.encode("latin-1"), self.credentials
        ):
            return None
        detail = f"{self.name} needs its SEMLINK_API_KEY, as `Authorization: Bearer KEY`"
        return problem(401, detail, {"WWW-Authenticate": "Bearer"})

    def _is_local_name(self, host: str) -> bool:
        """A public name could be a stranger's, pointed at this machine to pass for the same origin."""
        name = re.sub(r":\d+$", "", host).strip("[]")
        is_private = "." not in name or name.endswith(".localhost") or name in self.settings.allowed_hosts
        return is_private or _is_address(name)

    async def _admit(self, scope: Scope, headers: Headers, receive: Receive, send: Send) -> None:
        """Run a request with a body, if the queue has room. One of unknown length reserves the most it may be."""
        limit = self.body_limits.get(scope["path"].split("/")[1], DEFAULT_BODY_BYTES)
        too_large = TooLargeError(f"the request is larger than {limit >> 20} MB, the limit of this route")
        size = int(headers.get("content-length", limit))
        if size > limit:
            return await problem(413, str(too_large))(scope, receive, send)
        reserved = min(size, self.settings.max_queued_bytes // 4)  # larger bodies wait on disk
        if (
            self.queued_requests >= self.settings.max_queued_requests
            or self.queued_bytes + reserved > self.settings.max_queued_bytes
        ):
            return await problem(503, f"{self.name} is busy; try again shortly")(scope, receive, send)
        received, held = 0, AsyncExitStack()

        async def read() -> Message:
            nonlocal received
            try:
                async with asyncio.timeout(STALL_S):
                    message = await receive()
            except TimeoutError:
                raise InvalidInputError(f"the request's body stalled for {STALL_S} s") from None
            received += len(message.get("body", b""))
            if received > limit:
                raise too_large
            # It waits only once its body is in, since a caller that cannot write would take this service for dead.
            if not message.get("more_body") and request_id.get().startswith(TRIAL_PREFIX):
                await held.enter_async_context(self.trial_turns)
            return message

        self.queued_requests += 1
        self.queued_bytes += reserved
        try:
            async with held:
                await self.app(scope, read, send)
        finally:
            self.queued_requests -= 1
            self.queued_bytes -= reserved
        return None
