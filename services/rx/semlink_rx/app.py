"""rx's routes. Each is a pure function of its request, so rx scales by replicas."""

from typing import Annotated

from fastapi import Body, FastAPI, Response

from semlink.core.settings import Settings
from semlink.link.frames import Assembled, Assembly, Capture, Captured, Frame, Reception
from semlink.service.app import FRAME_BODY_BYTES, as_json, create_service
from semlink.service.examples import LINK, SOUNDING, examples
from semlink.session import receiver
from semlink.session.warmup import warm_schemes


def create_app(settings: Settings) -> FastAPI:
    warm_schemes(receiving=True)
    limits = dict.fromkeys(("receive", "assemble", "capture"), FRAME_BODY_BYTES)
    app = create_service("rx", "The receiver.", settings, limits, workers=4)

    @app.post("/receive", response_model=Reception)
    def receive(frame: Annotated[Frame, Body(examples=examples(SOUNDING))]) -> Response:
        """A sounding gives CSI reports. A data frame gives results, or the packets that rx heard."""
        return as_json(receiver.receive(frame))

    @app.post("/assemble", response_model=Assembled)
    def assemble(
        assembly: Annotated[Assembly, Body(examples=examples(Assembly(link=LINK, messages=[[]])))],
    ) -> Response:
        """Put the packets of each transmission together, and check its payload."""
        return as_json(receiver.assemble(assembly))

    @app.post("/capture", response_model=Captured)
    def capture(capture: Capture) -> Response:
        """Decode a burst that tx cut out of a capture, and measure it."""
        return as_json(receiver.receive_captured(capture))

    return app
