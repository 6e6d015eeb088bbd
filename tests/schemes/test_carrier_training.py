"""The fits, on a few crops and for a few updates: they must write what the scheme loads."""

import numpy as np
import pytest
import skimage.data
from PIL import Image

from semlink.errors import InvalidInputError
from semlink.models.checkpoints import MAE
from semlink.models.graphs import open_graph
from semlink.schemes.carrier import mae, refiner
from semlink.schemes.carrier.fitted import FOLDER, load_arrays
from semlink_lab.training import carrier
from semlink_lab.training.carrier import latents, restoring
from semlink_lab.training.carrier.refiner import train_refiner


@pytest.mark.slow
def test_training_rebuilds_every_artefact(tmp_path, monkeypatch):
    photos, folder = tmp_path / "photos", tmp_path / "fitted"
    photos.mkdir()
    (photos / "notes.txt").write_text("not an image")
    for name in ("astronaut", "chelsea", "coffee"):
        Image.fromarray(getattr(skimage.data, name)()).save(photos / f"{name}.jpg")
    monkeypatch.setattr("semlink_lab.training.photos.MIN_PHOTOS", 3)
    for name, value in {"patch_model.ROUNDS": 2, "readout.EPOCHS": 3}.items():
        monkeypatch.setattr(f"semlink_lab.training.carrier.{name}", value)
    carrier.train_carrier(photos, folder)
    train_refiner(photos, folder, 2)

    monkeypatch.setattr("semlink_lab.training.picture.scaled.MIN_PHOTOS", 3)
    monkeypatch.setattr(restoring, "UPDATES", 3)
    restoring.train_carrier_filter(photos, folder)

    kept_for_recordings = {refiner.FILES["gan-0.2"]}
    assert {path.name for path in folder.iterdir()} | kept_for_recordings == {
        path.name for path in FOLDER.iterdir()
    }
    for path in FOLDER.glob("*.safetensors"):
        shipped, fitted = load_arrays(path), load_arrays(folder / path.name)
        assert {n: (a.shape, a.dtype) for n, a in fitted.items()} == {
            n: (a.shape, a.dtype) for n, a in shipped.items()
        }
        assert all(np.isfinite(array).all() for array in fitted.values())
    open_graph(folder / mae.DECODER_FILE, MAE, ("decoder.",))
    planes = np.zeros((1, 4, 224, 224), np.float32)
    assert np.isfinite(open_graph(folder / refiner.FILES["gan"]).run(None, {"planes": planes})[0]).all()


def test_too_few_photographs_are_refused(tmp_path):
    with pytest.raises(InvalidInputError, match="0 readable images"):
        carrier.train_carrier(tmp_path, tmp_path / "fitted")


def test_lloyd_max_matches_maxs_table_for_a_gaussian():
    levels, distortions = latents.lloyd_max(np.random.default_rng(0).normal(size=400_000))
    assert levels[4:8] == pytest.approx([-1.510, -0.4528, 0.4528, 1.510], abs=0.02)
    assert distortions[:5] == pytest.approx([1, 0.3634, 0.1175, 0.03454, 0.009497], rel=0.02)
