"""The channel's route. It keeps nothing between requests, so it scales by replicas."""

from typing import Annotated

from fastapi import Body, FastAPI, Response

from semlink.channel import emulator
from semlink.core.settings import Settings
from semlink.link.frames import Propagation, Reception
from semlink.plugins.calls import admit
from semlink.service.app import FRAME_BODY_BYTES, as_json, create_service
from semlink.service.examples import PROPAGATION, examples
from semlink.service.peers import Peer
from semlink.session.warmup import warm_link


def create_app(settings: Settings) -> FastAPI:
    warm_link()
    rx = Peer("rx", settings.rx_url, settings, settings.max_wait_s)
    limits = {"propagate": FRAME_BODY_BYTES}
    app = create_service(
        "channel", "The channel emulator.", settings, limits, workers=16, check_peers=rx.check_ready
    )

    @app.post("/propagate", response_model=Reception)
    def propagate(request: Annotated[Propagation, Body(examples=examples(PROPAGATION))]) -> Response:
        """Impair a frame, pass it to rx, and return rx's answer."""
        link = request.frame.link
        if f"scheme:{link.scheme}" in link.fingerprints:  # a plug-in, which may keep this call waiting at rx
            admit.get()(f"the scheme {link.scheme}")
        return as_json(emulator.propagate(request, lambda frame: rx.call("/receive", frame, Reception)))

    return app
