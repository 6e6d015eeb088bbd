"""tx's way to the channel and rx."""

from semlink.service.peers import READY_TIMEOUT_S, Peer
from semlink.settings import Settings
from semlink.wire.frames import Assembled, Assembly, Capture, Decoded, Propagation, Reception

RELAY_S = 2
"""tx waits this much longer than the channel does, so that a silent rx is named as the culprit."""


class HttpRoute:
    def __init__(self, settings: Settings) -> None:
        self._channel = Peer("channel", settings.channel_url, settings, settings.peer_timeout_s + RELAY_S)
        self._rx = Peer("rx", settings.rx_url, settings, settings.peer_timeout_s)

    def propagate(self, request: Propagation) -> Reception:
        return self._channel.call("/propagate", request, Reception)

    def assemble(self, assembly: Assembly) -> Assembled:
        return self._rx.call("/assemble", assembly, Assembled)

    def capture(self, capture: Capture) -> Decoded:
        return self._rx.call("/capture", capture, Decoded)

    def check_ready(self) -> None:
        self._channel.check_ready(READY_TIMEOUT_S + 1)
        self._rx.check_ready()
