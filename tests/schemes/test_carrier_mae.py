"""The ONNX graphs against transformers' ViTMAE, which shares only the weights with them."""

import numpy as np
import pytest
import skimage.data
import torch
from safetensors.torch import load_file
from transformers import ViTMAEConfig, ViTMAEForPreTraining

from semlink.models.checkpoints import MAE, fetch
from semlink.schemes.carrier import grid, mae

MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
PICTURE = skimage.data.chelsea()[40:264, 100:324]


@pytest.fixture(scope="module")
def reference():
    return ViTMAEForPreTraining.from_pretrained(None, config=ViTMAEConfig(), state_dict=load_file(fetch(MAE)))


@pytest.mark.slow
@pytest.mark.parametrize("visible", [1, 147, 196])
def test_the_graphs_match_transformers(reference, visible):
    order = np.random.default_rng(visible).permutation(196)
    places = order[:visible]
    reference.config.mask_ratio = 1 - (visible + 0.5) / 196
    pixels = torch.tensor((PICTURE / 255 - MEAN) / STD).permute(2, 0, 1)[None].float()
    with torch.no_grad():
        encoded = reference.vit(pixels, noise=torch.tensor(np.argsort(order))[None].float())
        logits = reference.decoder(encoded.last_hidden_state, encoded.ids_restore).logits

    latents = mae.encode(grid.split(PICTURE)[places], places)
    assert np.abs(latents - encoded.last_hidden_state[0].numpy()).max() < 1e-3
    expected = 255 * (logits.numpy().reshape(196, 16, 16, 3) * STD + MEAN)
    assert np.abs(mae.decode(latents, places) - expected).max() < 0.05


def test_inpainting_leaves_known_patches_and_unknown_tiles_alone():
    patches = grid.split(np.tile(PICTURE, (2, 2, 1)))
    members, holes = grid.tile_members(784), np.zeros(784, bool)
    holes[members[1]] = holes[members[2, 100]] = True
    changed = (mae.inpaint(patches, holes) != patches).any(axis=(1, 2, 3))
    assert np.flatnonzero(changed).tolist() == [members[2, 100]]
