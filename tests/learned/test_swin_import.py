"""Our SwinJSCC computes what its authors' does, from a checkpoint in their layout. Theirs was not at hand."""

import json
import math
import zlib

import numpy as np
import pytest
import torch
from PIL import Image

from semlink.errors import InvalidInputError
from semlink_lab.training.jscc.swin_import import read_checkpoint


def known_weight(name, shape):
    values = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)
    if len(shape) > 1:
        return torch.tensor(values / math.sqrt(math.prod(shape[1:]))).float()
    return torch.tensor(name.endswith("weight") + 0.1 * values).float()


@pytest.mark.parametrize("variant", ["SwinJSCC_w/_SA", "SwinJSCC_w/_SAandRA"])
def test_the_latent_and_the_picture_are_the_authors(variant, data_dir, tmp_path):
    reference = json.loads((data_dir.parent / "standards" / "swinjscc_checkpoint.json").read_text())[variant]
    state = {name: known_weight(name, shape) for name, shape in reference["parameters"].items()}
    state |= {name: torch.zeros(shape) for name, shape in reference["buffers"].items()}
    torch.save(state, tmp_path / "base.model")
    model = read_checkpoint(tmp_path / "base.model")
    (tmp_path / "base.model").unlink()
    pixels = np.array(Image.open(data_dir / "kodak" / "kodim23.png"))[:256, :384]
    image, snr_db = torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255, torch.tensor([10.0])
    with torch.no_grad():
        if "kept_channels" in reference:
            latent, scores = model.encoder(image, snr_db, torch.tensor([1 / 16]))
            kept = scores.sum((0, 2, 3)).topk(96).indices.sort().values
            assert kept.tolist() == reference["kept_channels"]
            latent = torch.zeros_like(latent).index_copy(1, kept, latent[:, kept])
        else:
            latent = model.encoder(image, snr_db)
        picture = model.decoder(latent, torch.full_like(latent, 10), snr_db)
    tokens = latent.permute(0, 2, 3, 1).flatten()
    np.testing.assert_allclose(tokens[::97][:400], reference["latent_every_97th"], atol=2e-4)
    np.testing.assert_allclose(picture.flatten()[::997], reference["picture_every_997th"], atol=5e-4)


class RunsCode:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_a_checkpoint_that_holds_code_is_refused_unrun(tmp_path):
    torch.save({"weights": RunsCode(tmp_path / "ran")}, tmp_path / "bad.model")
    with pytest.raises(InvalidInputError, match="tensors alone"):
        read_checkpoint(tmp_path / "bad.model")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("content", [torch.nn.Linear(2, 2).state_dict(), [1, 2], torch.zeros(3)])
def test_another_kind_of_checkpoint_is_refused(content, tmp_path):
    torch.save(content, tmp_path / "other.model")
    with pytest.raises(InvalidInputError, match="does not hold the tensors of a SwinJSCC"):
        read_checkpoint(tmp_path / "other.model")
