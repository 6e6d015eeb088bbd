"""tx's way to the channel and rx."""

from semlink.core.decoded import Decoded
from semlink.core.settings import Settings
from semlink.service.peers import READY_TIMEOUT_S, Peer
from semlink.session.messages import (
    Assembly,
    Capture,
    Captured,
    Outcome,
    Propagation,
    SoundingOutcome,
    SoundingRequest,
)


class HttpRoute:
    """tx waits longer for the channel than the channel does for rx, so that a fault of rx's is put down to rx."""

    def __init__(self, settings: Settings) -> None:
        self._channel = Peer("channel", settings.channel_url, settings, 2 * settings.max_wait_s)
        self._rx = Peer("rx", settings.rx_url, settings, settings.max_wait_s)

    def sound(self, request: SoundingRequest) -> SoundingOutcome:
        return self._channel.call("/sound", request, SoundingOutcome)

    def propagate(self, request: Propagation) -> list[Outcome]:
        return self._channel.call("/propagate", request, list[Outcome])

    def assemble(self, assembly: Assembly) -> list[Decoded]:
        return self._rx.call("/assemble", assembly, list[Decoded])

    def capture(self, capture: Capture) -> Captured:
        return self._rx.call("/capture", capture, Captured)

    def check_ready(self) -> list[str]:
        self._rx.check_ready()  # the channel's answer covers rx, but tx has its own way there
        return self._channel.check_ready(2 * READY_TIMEOUT_S + 1)

    def count_receivers(self) -> int:
        return self._rx.replicas.count()
