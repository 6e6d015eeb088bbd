"""Whatever is wrong with a bundle, the error is the user's to mend, and names it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from torch import nn

import semlink
from semlink.errors import InvalidInputError
from semlink.models.bundles import SHIPPED
from semlink.torch import export

VERSION_1 = Path(__file__).parent / "stored-0.2.1" / "bundles" / "plain"
FIELDS = {"scheme": "jscc", "model": "broken", "channel": "awgn", "seed": 1}
PICTURE = np.zeros((16, 16, 3), np.uint8)


def swap(folder):
    (folder / "encoder.onnx").rename(folder / "spare")
    (folder / "decoder.onnx").rename(folder / "encoder.onnx")
    (folder / "spare").rename(folder / "decoder.onnx")


def edit(**changes):
    def apply(folder):
        path = folder / "bundle.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return apply


DAMAGE = {
    "encoder.onnx holds the other end's graph, as if the two were swapped": swap,
    "decoder.onnx holds the other end's graph": lambda f: shutil.copy(f / "encoder.onnx", f / "decoder.onnx"),
    "decoder.onnx cannot be read": lambda f: (f / "decoder.onnx").unlink(),
    "encoder.onnx is no ONNX graph": lambda f: (f / "encoder.onnx").write_bytes(b"cut short"),
    "decoder.onnx of the model broken failed to run": lambda f: shutil.copy(
        SHIPPED / "deepjscc-v" / "decoder.onnx", f
    ),
    "encoder.onnx returns the shapes": edit(channels=5),
    "bundle.json implies": edit(chooses_channels=True),
    "newer semlink .format_version": edit(format_version=3),
    "bundle.json is not valid": lambda f: (f / "bundle.json").write_bytes(b"\xff{"),
}


@pytest.fixture
def bundles(tmp_path, monkeypatch):
    monkeypatch.setenv("SEMLINK_BUNDLES_DIR", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("message", DAMAGE)
def test_the_damage_is_named(message, bundles):
    DAMAGE[message](shutil.copytree(VERSION_1, bundles / "broken"))
    with pytest.raises(InvalidInputError, match=message):
        semlink.transmit(PICTURE, **FIELDS)


@pytest.mark.slow
def test_hashes_show_a_changed_weight_and_a_swap(bundles):
    encoder, decoder = nn.Conv2d(3, 4, 2, 2), nn.ConvTranspose2d(4, 3, 2, 2)
    swap(export("broken", encoder, decoder))
    with pytest.raises(InvalidInputError, match="swapped"):
        semlink.transmit(PICTURE, **FIELDS)
    graph = export("broken", encoder, decoder) / "decoder.onnx"
    graph.write_bytes(graph.read_bytes().replace(decoder.bias.detach().numpy().tobytes(), bytes(12)))
    with pytest.raises(InvalidInputError, match=r"decoder\.onnx does not have the sha256"):
        semlink.transmit(PICTURE, **FIELDS)


def test_a_fault_that_only_rx_meets_is_a_422_over_http(stack):
    folder = shutil.copytree(VERSION_1, stack.folder / "bundles" / "broken")
    shutil.copy(folder / "encoder.onnx", folder / "decoder.onnx")
    with semlink.Client(stack.url) as client, pytest.raises(InvalidInputError, match="swapped"):
        client.transmit(PICTURE, **FIELDS)
    shutil.rmtree(folder)
