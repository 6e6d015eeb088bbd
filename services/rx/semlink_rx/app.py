"""rx's routes. Each is a pure function of its request, so rx scales by replicas."""

from typing import Annotated

from fastapi import FastAPI, Response

from semlink.core.decoded import Decoded
from semlink.core.settings import Settings
from semlink.link.bursts import RxState
from semlink.service import frames
from semlink.service.app import as_json, create_service
from semlink.service.examples import with_example
from semlink.service.frame_routes import FrameRoute
from semlink.session import receiver
from semlink.session.messages import Assembly, Capture, Captured, Frame, Reception, SoundingFrame
from semlink.session.warmup import warm_schemes


def create_app(settings: Settings) -> FastAPI:
    warm_schemes(receiving=True)
    limits = dict.fromkeys(("sound", "receive", "assemble", "capture"), frames.MAX_BODY_BYTES)
    app = create_service("rx", "The receiver.", settings, limits, workers=4)
    app.router.route_class = FrameRoute

    @app.post("/sound", response_model=RxState)
    def sound(frame: Annotated[SoundingFrame, with_example(SoundingFrame)]) -> Response:
        """Measure soundings. The answer has the CSI reports, and is to be handed back with the data."""
        frames.check_sounding_frame(frame)
        return as_json(receiver.measure(frame))

    @app.post("/receive", response_model=list[Reception])
    def receive(frame: Annotated[Frame, with_example(Frame)]) -> Response:
        """Read data bursts: each gives a result, or the packets that rx heard."""
        frames.check_frame(frame)
        return as_json(receiver.receive(frame), list[Reception])

    @app.post("/assemble", response_model=list[Decoded])
    def assemble(assembly: Annotated[Assembly, with_example(Assembly)]) -> Response:
        """Put the packets of each transmission together, and check its payload."""
        return as_json(receiver.assemble(assembly), list[Decoded])

    @app.post("/capture", response_model=Captured)
    def capture(capture: Capture) -> Response:
        """Decode a burst that tx cut out of a capture, and measure it."""
        return as_json(receiver.receive_captured(capture))

    return app
