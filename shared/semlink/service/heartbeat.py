"""Tells a slow service from a dead one, and a waiting caller from one that has left.

A peer that sends `Prefer: heartbeat` is sent a space every `BEAT_S` until its answer is ready, so its read
timeout measures silence, not work. The first space commits the response to status 200 and the type `DELAYED`.
The true status and type then follow the spaces, on one line before the body.
"""

import asyncio
import threading
import time

import httpx
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from semlink.core.cancellation import abandoned_when, stop_if_abandoned
from semlink.service.problems import as_problem

BEAT_S = 0.25
PREFER_HEARTBEAT = {"prefer": "heartbeat"}
DELAYED = "application/vnd.semlink.delayed"


class Heartbeat:
    """Middleware that sends the spaces, and abandons a request's work when its caller leaves."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "POST":
            return await self.app(scope, receive, send)
        call = _Call(receive, send, wants_beats=(b"prefer", b"heartbeat") in scope["headers"])
        try:
            with abandoned_when(call.left.is_set):
                await self.app(scope, call.receive, call.send)
        except Exception as error:
            if not call.delayed:
                raise
            await as_problem(error)(scope, call.receive, call.send)  # the server can no longer send its 500
        finally:
            call.stop_watching()
        return None


class _Call:
    """One request, which is watched from `BEAT_S` after the end of its body to the start of its answer."""

    def __init__(self, receive: Receive, send: Send, wants_beats: bool) -> None:
        self._receive, self._send, self._wants_beats = receive, send, wants_beats
        self._watcher: asyncio.TimerHandle | asyncio.Task[None] | None = None
        self.left = threading.Event()
        self.delayed = False

    async def receive(self) -> Message:
        message = await self._receive()
        if message["type"] == "http.request" and not message.get("more_body"):
            self._watcher = asyncio.get_running_loop().call_later(BEAT_S, self._start_watching)
        return message

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.stop_watching()
            if self.delayed:
                media_type = dict(message["headers"]).get(b"content-type", b"")
                return await self._write(b"%d %s\n" % (message["status"], media_type))
        return await self._send(message)

    def stop_watching(self) -> None:
        if self._watcher:
            self._watcher.cancel()

    def _start_watching(self) -> None:
        self._watcher = asyncio.create_task(self._watch())

    async def _watch(self) -> None:
        while True:
            if self._wants_beats:
                await self._beat()
            try:
                async with asyncio.timeout(BEAT_S):
                    await self._receive()  # after the body, the only message is that the caller has left
            except TimeoutError:
                continue
            return self.left.set()

    async def _beat(self) -> None:
        if not self.delayed:
            headers = [(b"content-type", DELAYED.encode())]
            await self._send({"type": "http.response.start", "status": 200, "headers": headers})
            self.delayed = True
        await self._write(b" ")

    async def _write(self, data: bytes) -> None:
        await self._send({"type": "http.response.body", "body": data, "more_body": True})


def read_answer(response: httpx.Response, deadline: float) -> httpx.Response:
    """The whole answer, without its heartbeats. Raises TimeoutError once `time.monotonic()` passes `deadline`."""
    if response.headers.get("content-type") != DELAYED:
        response.read()
        return response
    chunks = []
    for chunk in response.iter_raw():
        stop_if_abandoned()
        if time.monotonic() > deadline:
            raise TimeoutError
        chunks.append(chunk)
    head, _, body = b"".join(chunks).partition(b"\n")
    status, _, media_type = head.decode().strip().partition(" ")
    return httpx.Response(int(status), headers={"content-type": media_type}, content=body)
