"""Recordings in format 1 that lost packets still decode. Never regenerate `stored-v1/lossy`.

Each is scikit-image's cat with a payload. The first release wrote them, and the pictures beside them are what it
decoded, at a quarter of the size. `separate` lost source packets 1 and 4 of 6, so it needs its parity. Each
`carrier` lost two packets of its picture.
"""

import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

LOSSY = Path(__file__).parent / "stored-v1" / "lossy"


@pytest.mark.parametrize("name", ["separate", "carrier-tuned", "carrier-paper"])
def test_a_recording_with_lost_packets_gives_the_picture_that_it_gave(client, name):
    reply = client.receive(LOSSY / name)
    assert reply.payload.base64 == b"meet at noon" and not reply.failed
    picture = Image.open(io.BytesIO(reply.image.png_base64)).reduce(4)
    assert np.abs(np.asarray(picture, int) - np.asarray(Image.open(LOSSY / f"{name}.png"))).max() <= 2
