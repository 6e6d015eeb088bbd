"""DISTS against its authors' package, which shares only the weights with it."""

from pathlib import Path

import DISTS_pytorch as authors
import numpy as np
import pytest
import skimage.data
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import semlink
from semlink.models import checkpoints
from semlink.sources.image import dists, vgg
from semlink_lab.cli import make_app, services
from vgg_references import as_jpeg, pinned_vgg

CAT = skimage.data.chelsea()
WEIGHTS = Path(authors.__file__).parent / "weights.pt"


@pytest.fixture(scope="module")
def reference():
    """In float64, as their covariance loses digits in float32."""
    with pinned_vgg():
        network = authors.DISTS(load_weights=False)
    network.load_state_dict(torch.load(WEIGHTS, weights_only=True), strict=False)
    network.double()

    @torch.no_grad()
    def distance(a, b):
        return network(*(torch.tensor(x).permute(2, 0, 1)[None].double() / 255 for x in (a, b))).item()

    return distance


@pytest.mark.slow
@pytest.mark.parametrize(
    ("height", "width", "in_strips"),
    [(16, 16, False), (96, 128, False), (17, 45, True), (33, 31, True), (299, 19, True), (256, 48, True)],
)
def test_it_matches_the_authors_package(reference, monkeypatch, height, width, in_strips):
    if in_strips:
        monkeypatch.setattr(vgg, "STRIP_PIXELS", 1)
    sent = CAT[:height, 150 : 150 + width]
    grey, white = np.full_like(sent, 128), np.full_like(sent, 255)
    for pair in (sent, as_jpeg(sent, 15)), (sent, grey), (white, grey):
        assert dists.dists(*pair) == pytest.approx(reference(*pair), abs=1e-5)


def test_the_same_picture_scores_zero_and_a_tiny_one_nothing():
    assert dists.dists(CAT[:32, :32], CAT[:32, :32]) == 0
    assert dists.dists(CAT[:15], CAT[1:16]) is None


@settings(max_examples=6, deadline=None, derandomize=True)
@given(height=st.integers(16, 150), width=st.integers(16, 24), seed=st.integers(0, 99))
def test_neither_the_strips_nor_the_order_of_the_pictures_changes_it(height, width, seed):
    a, b = np.random.default_rng(seed).integers(0, 256, (2, height, width, 3), np.uint8)
    whole = dists.dists(a, b)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vgg, "STRIP_PIXELS", 1)
        assert 0 < dists.dists(b, a) == pytest.approx(whole, abs=1e-6)


def test_it_is_in_the_reply_only_when_asked_for(reference):
    sent, fields = CAT[100:164, 150:246], {"scheme": "jscc", "channel": "awgn", "seed": 1}
    assert "dists" not in semlink.transmit(sent, **fields).metrics
    reply = semlink.transmit(sent, metrics="dists,lpips", **fields)
    assert reply.metrics["dists"] == pytest.approx(reference(sent, reply.image.pixels), abs=1e-5)
    assert "lpips" in reply.metrics


def test_its_weights_can_be_pulled_by_its_name(monkeypatch):
    pulled = []
    monkeypatch.setattr(services, "download", lambda checkpoint, folder: pulled.append(checkpoint))
    CliRunner().invoke(make_app(), ["models", "pull", "--dists"], catch_exceptions=False)
    assert checkpoints.VGG in pulled


@pytest.mark.slow
def test_the_export_rebuilds_what_ships(tmp_path, monkeypatch):
    pair = CAT[:32, :32], CAT[32:64, :32]
    shipped = dists.dists(*pair)
    arguments = ["train", "dists", str(WEIGHTS), "--output", str(tmp_path)]
    CliRunner().invoke(make_app(), arguments, catch_exceptions=False)
    monkeypatch.setattr(dists, "FOLDER", tmp_path / "dists")
    assert dists.dists(*pair) == pytest.approx(shipped, abs=1e-6)
