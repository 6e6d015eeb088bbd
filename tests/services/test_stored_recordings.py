"""Recordings of every scheme, mode and shipped model still decode. Never regenerate a `stored-*` folder.

Each was written by the release in its name, from drawings. A later folder adds what was new or changed in its release.
`decoded.json` has the fields of each recording, and what its release decoded: a payload as `text`, a `sentence`, and
the classes. The pictures and arrays that it decoded lie beside the recordings.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import semlink
from semlink.client import Client

RELEASES = ("0.2.1", "0.3.0", "0.4.0", "0.5.0", "0.6.0", "0.7.0", "0.8.0")
FOLDERS = {release: Path(__file__).parent / f"stored-{release}" for release in RELEASES}
DECODED = {release: json.loads((folder / "decoded.json").read_text()) for release, folder in FOLDERS.items()}
PLUG_IN = "thumbnail"


def assert_as_released(reply, release, name):
    released, picture = DECODED[release][name], FOLDERS[release] / f"{name}.png"
    assert not reply.failed
    assert (reply.payload and reply.payload.base64.decode()) == released.get("text")
    assert (reply.text and reply.text.exact and reply.text.received) == released.get("sentence")
    if "top" in released:
        label, probability = next(iter(released["top"].items()))
        top = {score.label: score.probability for score in reply.prediction.top}
        # A picture's class also passes through the int8 encoder, whose rounding differs between CPUs.
        assert top[label] == pytest.approx(probability, abs=0.15 if reply.image else 0.002)
    assert picture.exists() == (reply.image is not None)
    if reply.image:
        assert np.abs(reply.image.pixels.astype(int) - Image.open(picture)).max() <= 2
    array = picture.with_suffix(".npy")
    assert array.exists() == (reply.array is not None)
    if reply.array:
        np.testing.assert_allclose(reply.array.values, np.load(array), atol=0.01, strict=True)


@pytest.mark.parametrize(
    ("release", "name"),
    [
        pytest.param(
            release, name, marks=[pytest.mark.slow] * ("sentence" in released or name == "generative")
        )  # they load large models
        for release in FOLDERS
        for name, released in DECODED[release].items()
        if name != PLUG_IN
    ],
)
def test_a_recording_gives_what_it_gave(release, name):
    assert_as_released(semlink.receive(FOLDERS[release] / name), release, name)


@pytest.mark.slow
@pytest.mark.parametrize("release", [release for release in FOLDERS if PLUG_IN in DECODED[release]])
def test_a_recording_of_a_users_codec_gives_what_it_gave(new_stack, release):
    with new_stack(plugins_dir=FOLDERS[release] / "plugins") as stack, Client(stack.url) as client:
        assert_as_released(client.receive(FOLDERS[release] / PLUG_IN), release, PLUG_IN)
