"""LPIPS against its authors' package, which shares only the weights with it."""

import tracemalloc
from pathlib import Path

import lpips as authors
import numpy as np
import pytest
import skimage.data
import torch
from typer.testing import CliRunner

import semlink
from semlink.errors import UnavailableError
from semlink.models import checkpoints
from semlink.sources.image import lpips, vgg
from semlink.sources.image.dists import dists
from semlink_lab.cli import make_app, services
from vgg_references import as_jpeg, pinned_vgg

CAT = skimage.data.chelsea()


@pytest.fixture(scope="module")
def reference():
    with pinned_vgg():
        network = authors.LPIPS(net="vgg", verbose=False)

    @torch.no_grad()
    def distance(a, b):
        return network(*(torch.tensor(x).permute(2, 0, 1)[None] / 127.5 - 1 for x in (a, b))).item()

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
    for received in (as_jpeg(sent, 15), np.full_like(sent, 128)):
        assert lpips.lpips(sent, received) == pytest.approx(reference(sent, received), abs=1e-5)


def test_the_same_picture_scores_zero_and_a_tiny_one_nothing():
    assert lpips.lpips(CAT[:32, :32], CAT[:32, :32]) == 0
    assert lpips.lpips(CAT[:15], CAT[1:16]) is None


@pytest.mark.slow
@pytest.mark.parametrize("distance", [lpips.lpips, dists])
def test_a_taller_picture_takes_no_more_memory(monkeypatch, distance):
    monkeypatch.setattr(vgg, "STRIP_PIXELS", 1)
    distance(CAT[:16, :16], CAT[:16, :16])
    peaks = []
    for height in (512, 2048):
        picture = np.resize(CAT, (height, 16, 3))
        tracemalloc.start()
        distance(picture, picture)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


def test_it_is_in_the_reply_only_when_asked_for(reference):
    sent, fields = CAT[100:164, 150:246], {"scheme": "jscc", "channel": "awgn", "seed": 1}
    assert "lpips" not in semlink.transmit(sent, **fields).metrics
    reply = semlink.transmit(sent, metrics="lpips", **fields)
    assert reply.metrics["lpips"] == pytest.approx(reference(sent, reply.image.pixels), abs=1e-5)


def test_the_weights_are_pulled_only_on_request(monkeypatch, tmp_path):
    pulled = []
    monkeypatch.setattr(services, "download", lambda checkpoint, folder: pulled.append(checkpoint))
    CliRunner().invoke(make_app(), ["models", "pull"], catch_exceptions=False)
    assert pulled and checkpoints.VGG not in pulled
    CliRunner().invoke(make_app(), ["models", "pull", "--lpips"], catch_exceptions=False)
    assert checkpoints.VGG in pulled
    monkeypatch.setenv("SEMLINK_MODELS_DIR", str(tmp_path))
    with pytest.raises(UnavailableError, match="models pull --lpips"):
        checkpoints.fetch.__wrapped__(checkpoints.VGG)


@pytest.mark.slow
def test_the_export_rebuilds_the_shipped_graphs(tmp_path, monkeypatch):
    pair = CAT[:32, :32], CAT[32:64, :32]
    shipped = lpips.lpips(*pair)
    weights = Path(authors.__file__).parent / "weights" / "v0.1" / "vgg.pth"
    arguments = ["train", "lpips", str(weights), "--output", str(tmp_path)]
    CliRunner().invoke(make_app(), arguments, catch_exceptions=False)
    monkeypatch.setattr(lpips, "FOLDER", tmp_path / "lpips")
    assert lpips.lpips(*pair) == pytest.approx(shipped, abs=1e-6)
