"""`semlink train picture` and `semlink reproduce kodak`, at the smallest size."""

import csv

import numpy as np
import pytest
import skimage.data
import torch
from PIL import Image

from semlink.models.graphs import ARTEFACTS
from semlink.schemes.picture import filters
from semlink.sources.datasets import read_folder
from semlink_lab.reproduce import bench, kodak
from semlink_lab.training import picture
from semlink_lab.training.export import export_graph
from semlink_lab.training.picture import classes, scaled
from semlink_lab.training.picture import filters as training

pytestmark = pytest.mark.slow


@pytest.fixture
def photos(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    Image.fromarray(skimage.data.chelsea()).resize((144, 128)).save(folder / "cat.png")
    return folder


def test_training_writes_every_file_that_ships(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(scaled, "MIN_PHOTOS", 1)
    monkeypatch.setattr(classes, "ROUNDS", 11)
    monkeypatch.setattr(training, "BATCH", 2)
    monkeypatch.setattr(training, "VALIDATION_CROPS", 2)
    monkeypatch.setattr(scaled, "GRAPHIC_SHARE", 0.5)
    picture.train_picture(photos, tmp_path, 1, 1)
    picture.train_large_filters([photos], tmp_path, 1, 1)
    made, shipped = ({path.name for path in (root / "picture").iterdir()} for root in (tmp_path, ARTEFACTS))
    assert made == shipped


@pytest.mark.parametrize("size", filters.SIZES)
def test_the_exported_filter_computes_what_torch_does(size, tmp_path):
    torch.manual_seed(0)
    network = getattr(training.Filter, size)().eval()
    for parameter in (*network.body.parameters(), network.correction.weight):
        torch.nn.init.normal_(parameter, std=0.02)
    pixels = skimage.data.chelsea()[:42, :56]
    inputs = {
        "pixels": torch.tensor(pixels).permute(2, 0, 1)[None].float(),
        "error": torch.full((1, 1, 21, 28), 9.0),
    }
    export_graph(network, inputs, ["restored"], tmp_path / "filter.onnx")
    expected = network(**inputs)[0].permute(1, 2, 0).detach().numpy().clip(0, 255)
    assert np.abs(filters.restore(pixels, 9, str(tmp_path / "filter.onnx")) - expected).max() < 0.51


def test_other_photos_than_kodaks_are_not_set_beside_published_figures(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(kodak, "SNRS_DB", [kodak.SNR_DB])
    monkeypatch.setattr(kodak, "RATIOS", [kodak.RATIO])
    Image.open(photos / "cat.png").resize((48, 32)).save(photos / "cat.png")
    kodak.benchmark(bench.Bench({"photos": read_folder(photos)}, bench.QUICK, 1, tmp_path), "kodak")
    parts = ["", "-table", "-ntscc", "-no-csi", "-codecs", "-rayleigh", "-sui5"]
    assert {path.stem for path in tmp_path.glob("*.png")} == {f"kodak{part}" for part in parts}
    rows = list(csv.DictReader((tmp_path / "kodak-table.csv").read_text().splitlines()))
    assert len(rows) == 25 and "lead_db" not in rows[0]
    assert float(rows[-1]["psnr_db"]) > float(rows[0]["psnr_db"]) + 5
