"""The channel's routes. It keeps nothing between requests, so it scales by replicas."""

from typing import Annotated

from fastapi import FastAPI, Response

from semlink.core.settings import Settings
from semlink.link.bursts import RxState
from semlink.plugins.calls import admit
from semlink.service import frames
from semlink.service.app import as_json, create_service
from semlink.service.examples import with_example
from semlink.service.frame_routes import FrameRoute
from semlink.service.peers import Peer
from semlink.session import air
from semlink.session.messages import Frame, Outcome, Propagation, Reception, SoundingOutcome, SoundingRequest
from semlink.session.warmup import warm_link


def create_app(settings: Settings) -> FastAPI:
    warm_link()
    rx = Peer("rx", settings.rx_url, settings, settings.max_wait_s)
    limits = dict.fromkeys(("sound", "propagate"), frames.MAX_BODY_BYTES)
    app = create_service(
        "channel", "The channel emulator.", settings, limits, workers=16, check_peers=rx.check_ready
    )
    app.router.route_class = FrameRoute

    def receive(frame: Frame) -> list[Reception]:
        receptions = rx.call("/receive", frame, list[Reception])
        frames.check_receptions(receptions, frame)
        return receptions

    @app.post("/sound", response_model=SoundingOutcome)
    def sound(request: Annotated[SoundingRequest, with_example(SoundingRequest)]) -> Response:
        """Carry soundings to rx, and its CSI reports back."""
        frames.check_sounding_request(request)
        return as_json(air.sound(request, lambda frame: rx.call("/sound", frame, RxState)))

    @app.post("/propagate", response_model=list[Outcome])
    def propagate(request: Annotated[Propagation, with_example(Propagation)]) -> Response:
        """Carry a frame to rx. The answer is rx's, beside the true channel."""
        frames.check_propagation(request)
        link = request.frame.link
        if f"scheme:{link.scheme}" in link.fingerprints:  # a plug-in, which may keep this call waiting at rx
            admit.get()(f"the scheme {link.scheme}")
        return as_json(air.propagate(request, receive), list[Outcome])

    return app
