"""Recordings of whole pictures in format 2 still decode. Never regenerate `stored-v2`.

Version 0.2.0 wrote them, from a drawing of two shapes on a gradient. The pictures beside them are what it decoded.
"""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import semlink

STORED = Path(__file__).parent / "stored-v2"
MODES = ["picture-digital", "picture-base", "picture-map", "picture-thumbnail"]


@pytest.mark.parametrize("name", [*MODES, "separate", "carrier", "jscc"])
def test_a_recording_gives_the_picture_that_it_gave(name):
    reply = semlink.receive(STORED / name)
    assert not reply.failed
    assert (reply.payload and reply.payload.base64) == (
        b"meet at noon" if name in ("separate", "carrier") else None
    )
    assert np.abs(reply.image.pixels.astype(int) - Image.open(STORED / f"{name}.png")).max() <= 2
