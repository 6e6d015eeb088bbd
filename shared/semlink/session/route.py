"""tx's way to the channel and rx."""

from typing import Protocol

from semlink.core.decoded import Decoded
from semlink.session import air, receiver
from semlink.session.messages import (
    Assembly,
    Capture,
    Captured,
    Outcome,
    Propagation,
    SoundingOutcome,
    SoundingRequest,
)


class Route(Protocol):
    """In this process, or over HTTP. Each call is a pure function of its request."""

    def sound(self, request: SoundingRequest) -> SoundingOutcome: ...

    def propagate(self, request: Propagation) -> list[Outcome]: ...

    def assemble(self, assembly: Assembly) -> list[Decoded]: ...


class LocalRoute:
    """The channel and rx in this process. They get the same messages as over HTTP, and give the same answers."""

    def sound(self, request: SoundingRequest) -> SoundingOutcome:
        return air.sound(request, receiver.measure)

    def propagate(self, request: Propagation) -> list[Outcome]:
        return air.propagate(request, receiver.receive)

    def assemble(self, assembly: Assembly) -> list[Decoded]:
        return receiver.assemble(assembly)

    def capture(self, capture: Capture) -> Captured:
        return receiver.receive_captured(capture)
