"""What users stored in format 1 still opens. Never regenerate `stored-v1`: it stands for their files."""

import json
import shutil
from pathlib import Path

import httpx
import numpy as np
import pytest
from PIL import Image, ImageDraw

from semlink.client import Client
from semlink.sources.image.images import to_png

pytestmark = pytest.mark.slow

STORED = Path(__file__).parent / "stored-v1"


@pytest.fixture(scope="module")
def old_stack(new_stack, tmp_path_factory):
    folder = shutil.copytree(STORED, tmp_path_factory.mktemp("stored") / "v1")
    with new_stack(state_dir=folder / "state", tasks_dir=folder / "tasks") as stack:
        yield stack


def within(old, new):
    """A later release may add fields, and it finds the intervals afresh from the stored sums."""
    if isinstance(old, dict):
        return all(within(value, new[key]) for key, value in old.items() if key not in ("low", "high"))
    if isinstance(old, list):
        return len(old) == len(new) and all(map(within, old, new))
    return new == (pytest.approx(old) if isinstance(old, float) else old)


def test_recordings(old_stack):
    with Client(old_stack.url) as client:
        assert client.receive(STORED / "bits").payload.base64 == b"meet at noon, " * 20
        assert client.receive(STORED / "semantic").prediction.label == "cat"
        assert client.receive(STORED / "colours").prediction.label == "red"
        carrier = client.receive(STORED / "carrier")
    assert carrier.payload.base64 == b"meet at noon" and not carrier.failed


@pytest.mark.parametrize("colour", ["red", "blue"])
def test_a_task(old_stack, colour):
    disc = Image.new("RGB", (64, 64), "white")
    ImageDraw.Draw(disc).ellipse((10, 20, 44, 54), fill=colour)
    with Client(old_stack.url) as client:
        assert client.transmit(to_png(np.asarray(disc)), task="colours", seed=1).prediction.label == colour


def test_a_trial(old_stack):
    stored = json.loads((STORED / "trial.json").read_text())
    assert within(stored, httpx.get(f"{old_stack.url}/trials/{stored['id']}", trust_env=False).json())
