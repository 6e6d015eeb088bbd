"""The autoencoder's graphs against its makers' library, the scheme against its training, and that training."""

import json

import numpy as np
import pytest
import skimage.data
import torch
from PIL import Image

from semlink.core.randomness import complex_normal
from semlink.link.framing.slots import Observation
from semlink.models.checkpoints import SD_VAE, fetch
from semlink.models.graphs import open_graph
from semlink.schemes.generative import autoencoder, coder
from semlink.schemes.generative.plan import Layout
from semlink.sources.image.lpips import lpips
from semlink_lab.training import generative
from semlink_lab.training.generative.autoencoder import LATENT_SCALE, Decoder
from semlink_lab.training.generative.coder import Coder, Link
from semlink_lab.training.perceptual import Perception

pytestmark = pytest.mark.slow

CAT = skimage.data.chelsea()[90:138, 150:214]
PLANES = torch.tensor(CAT).permute(2, 0, 1)[None] / 255


@torch.no_grad()
def test_the_graphs_compute_what_diffusers_does(tmp_path):
    from diffusers import AutoencoderKL

    (tmp_path / SD_VAE.file).symlink_to(fetch(SD_VAE))
    shape = {"block_out_channels": [128, 256, 512, 512], "layers_per_block": 2, "sample_size": 256}
    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 4, "up_block_types": ["UpDecoderBlock2D"] * 4}
    (tmp_path / "config.json").write_text(json.dumps(shape | blocks))
    theirs = AutoencoderKL.from_pretrained(tmp_path)
    latent = theirs.encode(2 * PLANES - 1).latent_dist.mean
    ours = autoencoder.ENCODER.run(PLANES[0].numpy())
    np.testing.assert_allclose(ours, LATENT_SCALE * latent[0], atol=2e-3)
    np.testing.assert_allclose(
        autoencoder.DECODER.run(ours), (theirs.decode(latent).sample[0] + 1) / 2, atol=2e-3
    )


@torch.no_grad()
def test_training_draws_what_the_scheme_draws():
    sketch = autoencoder.sketch_of(CAT)
    trained = generative.draw(Decoder(), torch.tensor(sketch)[None])[0].permute(1, 2, 0).clamp(0, 1)
    assert np.abs(autoencoder.draw(sketch) - 255 * trained.numpy()).max() < 0.6


@torch.no_grad()
def test_the_exported_coder_computes_what_torch_does_through_its_channel(tmp_path, monkeypatch):
    torch.manual_seed(0)
    network, sketch = Coder(), torch.randn(1, 7, 6, 10)
    for parameter in network.parameters():
        parameter += 0.01 * torch.randn_like(parameter)
    network.export(tmp_path)
    monkeypatch.setattr(coder, "_open", lambda file: open_graph(tmp_path / file))
    expected = network(sketch, Link(*torch.tensor([[20.0], [7], [80], [0]])))[0]
    layout = Layout(rows=3, columns=5, symbols=150, snr_db=7)
    symbols = coder.encode(sketch[0].numpy(), layout) + complex_normal(np.random.default_rng(0), (150,), 1e-8)
    found = coder.decode(Observation(symbols, np.full(150, 1e8, np.float32), None), layout)
    np.testing.assert_allclose(found, expected, atol=1e-3 * expected.std())


@torch.no_grad()
def test_the_loss_is_the_metric_lpips():
    perception, other = Perception(), CAT[:, ::-1].copy()
    found = perception.distance(perception(PLANES), perception(PLANES.flip(3)))
    assert found.item() == pytest.approx(lpips(CAT, other), rel=0.02)


def test_training_writes_every_file_that_ships(tmp_path, monkeypatch):
    (photos := tmp_path / "photos").mkdir()
    Image.fromarray(skimage.data.chelsea()).resize((70, 50)).save(photos / "cat.png")
    monkeypatch.setattr(generative, "CROP", 4)
    generative.train_generative([photos], tmp_path / "made", 2, 1)
    made, shipped = (
        {path.name for path in root.iterdir()} for root in (tmp_path / "made", autoencoder.FOLDER)
    )
    assert made == shipped
