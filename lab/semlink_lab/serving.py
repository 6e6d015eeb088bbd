"""One service's process: how it listens, how it ends with its parent, and how it recovers from a plug-in that hangs."""

import faulthandler
import os
import signal
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import uvicorn

from semlink.core.settings import Settings
from semlink_lab.stack import listen

if TYPE_CHECKING:
    from fastapi import FastAPI

LISTENER = "--listener="
"""The option that names the listening socket which a process leaves to its successor."""
KEEP_ALIVE_S = 75
"""Idle connections outlive the clients' own, so that a client never reuses one as it closes."""
DRAIN_S = 30
MAX_TIMER_S = 30 * 24 * 3600
"""faulthandler refuses a timer of infinity, and on Windows one of more than 49 days."""


class Process:
    """Made before the models load, so that a busy port is found at once."""

    def __init__(self, host: str, port: int, child: bool, listener: int | None) -> None:
        self._address = host, port
        self._parent = _end_with_parent() if child else None
        self._listener = None if listener is None else socket.socket(fileno=listener)
        if self._listener is None:
            listen(host, port).close()

    def serve(self, app: "FastAPI", settings: Settings) -> None:
        """Until a signal stops it. After a plug-in has hung, finish the other requests, and start again."""

        async def still_running() -> None:
            # Code that hangs while it holds the GIL stops the watchdog too. This timer needs no GIL.
            limit_s = min(settings.max_wait_s + settings.peer_timeout_s, MAX_TIMER_S)
            faulthandler.dump_traceback_later(limit_s, exit=True)

        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            proxy_headers=False,
            timeout_keep_alive=KEEP_ALIVE_S,
            timeout_graceful_shutdown=DRAIN_S,
            callback_notify=still_running,
            timeout_notify=-sys.maxsize,  # every second, even after the wall clock is set back
        )
        server, listener = uvicorn.Server(config), self._listener or listen(*self._address)
        listener.set_inheritable(False)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # each connection inherits it
        kept: socket.socket | None = None

        def drain(_cause: str) -> None:
            nonlocal kept
            if not server.should_exit:
                kept = listener.dup()  # uvicorn closes its own
                server.should_exit = True

        app.state.watchdog.on_hang.append(drain)
        with suppress(KeyboardInterrupt):
            server.run([listener])
            if kept:
                self._start_again(kept)
        faulthandler.cancel_dump_traceback_later()
        if not server.started:
            sys.exit(1)

    def _start_again(self, listener: socket.socket) -> NoReturn:
        """The same command takes over this process. The port stays open, so callers wait and are not refused."""
        if sys.platform == "win32":  # it cannot replace a process, so `semlink up` starts the next
            os._exit(1)
        listener.set_inheritable(True)
        if self._parent is not None:
            os.dup2(self._parent, sys.stdin.fileno())
        arguments = [argument for argument in sys.orig_argv[1:] if not argument.startswith(LISTENER)]
        os.execv(sys.executable, [sys.executable, *arguments, f"{LISTENER}{listener.fileno()}"])


def _end_with_parent() -> int:
    """Stop, as on SIGTERM, once the parent closes our stdin or dies. Returns the descriptor that stdin moves to."""
    # On Windows, loading NumPy's libraries hangs while a thread reads from stdin itself.
    pipe = os.dup(sys.stdin.fileno())
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())

    def wait() -> None:
        os.read(pipe, 1)
        signal.raise_signal(signal.SIGTERM)  # on Windows, os.kill would not let the handler run

    threading.Thread(target=wait, daemon=True).start()
    return pipe
