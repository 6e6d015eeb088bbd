"""The routes of the channel and rx, which read their message on the worker, straight from its JSON."""

from collections.abc import Callable, Coroutine
from typing import Any, get_type_hints

import anyio.to_thread
from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import ValidationError

from semlink.service.frames import from_json


class FrameRoute(APIRoute):
    """For a function of one message that returns a Response. FastAPI still documents it, and words its refusals."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        general = super().get_route_handler()
        (kind,) = (hint for name, hint in get_type_hints(self.endpoint).items() if name != "return")

        def answer(body: bytes) -> Response | None:
            try:
                message = from_json(body, kind)
            except ValidationError:
                return None
            response: Response = self.endpoint(message)
            return response

        async def handle(request: Request) -> Response:
            is_json = request.headers.get("content-type") == "application/json"
            response = await anyio.to_thread.run_sync(answer, await request.body()) if is_json else None
            return response or await general(request)

        return handle
