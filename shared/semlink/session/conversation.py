"""The caller's side of a session, which is the same in this process and over HTTP."""

import threading
from collections.abc import Callable
from typing import Any, Self

from semlink.core.reply import Reply
from semlink.errors import InvalidInputError, PeerError, validated
from semlink.session.tokens import NEW, SessionFields


class Conversation:
    """Sends one message after another through `transmit`, over a fade that goes on."""

    def __init__(self, transmit: Callable[..., Reply], fields: dict[str, Any]) -> None:
        self._transmit, self._fields = transmit, _own(fields)
        self._token, self._end_ms, self._wait_ms = NEW, 0.0, 0.0
        self._turn = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Nothing is held open: the session's whole state is in this object."""

    @property
    def time_ms(self) -> float:
        """When the next message will begin. Only messages and `wait` move it."""
        return self._end_ms + self._wait_ms

    def transmit(self, image: Any = None, **given: Any) -> Reply:
        """Send the next message. It takes what `semlink.transmit` takes.

        A field that is given here holds for this message alone. Those that make the fade cannot change. A call that
        raises leaves the session as it was.
        """
        with self._turn:
            fields = self._fields | _own(given)
            reply = self._transmit(image, **fields, session=self._token, wait_ms=self._wait_ms)
            if reply.session is None:
                raise PeerError("tx gave no token for the session")
            self._token, self._end_ms, self._wait_ms = reply.session.token, reply.session.end_ms, 0.0
        return reply

    def wait(self, ms: float) -> None:
        """Let so much time pass on the channel before the next message. The call itself returns at once."""
        wait_ms = validated(SessionFields, {"wait_ms": ms}).wait_ms or 0
        with self._turn:
            self._wait_ms += wait_ms


def _own(fields: dict[str, Any]) -> dict[str, Any]:
    if names := sorted(fields.keys() & SessionFields.model_fields.keys()):
        raise InvalidInputError(f"a Session sets {names[0]} itself; call its wait(ms=...) to let time pass")
    return fields
