"""Our SwinJSCC computes what its authors' does, from a checkpoint in their layout. Theirs was not at hand."""

import json
import math
import re
import zlib

import numpy as np
import pytest
import skimage.data
import torch
from PIL import Image
from typer.testing import CliRunner

import semlink
from semlink.errors import InvalidInputError
from semlink_lab.cli import make_app
from semlink_lab.training.jscc import swin_start
from semlink_lab.training.jscc.swin_import import read_checkpoint
from semlink_lab.training.jscc.swin_order import break_ties, sends_first_channels
from semlink_lab.training.jscc.swinjscc import Shape, SwinJSCC
from semlink_lab.training.whole_photos import crops


def known_weight(name, shape):
    values = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)
    if len(shape) > 1:
        return torch.tensor(values / math.sqrt(math.prod(shape[1:]))).float()
    return torch.tensor(name.endswith("weight") + 0.1 * values).float()


@pytest.mark.slow
@pytest.mark.parametrize("variant", ["SwinJSCC_w/_SA", "SwinJSCC_w/_SAandRA"])
def test_the_latent_and_the_picture_are_the_authors(variant, data_dir, tmp_path):
    reference = json.loads((data_dir.parent / "standards" / "swinjscc_checkpoint.json").read_text())[variant]
    state = {name: known_weight(name, shape) for name, shape in reference["parameters"].items()}
    state |= {name: torch.zeros(shape) for name, shape in reference["buffers"].items()}
    torch.save(state, tmp_path / "base.model")
    model = read_checkpoint(tmp_path / "base.model", None if "kept_channels" in reference else variant)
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


TINY = {"widths": (16, 48, 96, 192), "depths": (1, 1, 1, 1), "heads": (1, 1, 1, 1), "modnet_width": 8}


def in_the_authors_names(model, modnets):
    """`modnets` gives each ModNet's end and the suffix of its lists."""
    state = {
        name.replace("embed", "patch_embed.proj").replace("head.", "head_list."): tensor
        for name, tensor in model.state_dict().items()
        if "_modnet" not in name
    }
    for (end, suffix), modnet in modnets.items():
        for name, tensor in modnet.state_dict().items():
            name = re.sub(r"modulators\.(\d+)", rf"bm_list{suffix}.\1.fc", name)
            state[f"{end}.{name.replace('layers', f'sm_list{suffix}')}"] = tensor
    return state


@pytest.mark.parametrize("kind", ["w/o_SAandRA", "w/_SA", "w/_RA", "w/_SAandRA"])
def test_unused_modnets_are_dropped_and_an_open_kind_is_asked_for(kind, tmp_path):
    """Some versions of the authors' code save all three ModNets, whatever the kind."""
    torch.manual_seed(0)
    one_rate = kind in ("w/o_SAandRA", "w/_SA")
    shape = Shape(**TINY, fixed_channels=8 if one_rate else None, adapts_to_snr=kind.startswith("w/_SA"))
    model, unused = SwinJSCC(shape), SwinJSCC(Shape(**TINY)).encoder.rate_modnet
    first, second = (
        (model.encoder.snr_modnet, None)
        if one_rate
        else (model.encoder.rate_modnet, model.encoder.snr_modnet)
    )
    modnets = {("encoder", ""): first, ("encoder", "1"): second, ("decoder", ""): model.decoder.snr_modnet}
    path = tmp_path / "tiny.model"
    torch.save(in_the_authors_names(model, {key: net or unused for key, net in modnets.items()}), path)
    with pytest.raises(InvalidInputError, match=rf"fit both.* {kind}\b.* --kind"):
        read_checkpoint(path)
    with pytest.raises(InvalidInputError, match="tensors fit the kind"):
        read_checkpoint(path, "w/_RA" if one_rate else "w/_SA")
    torch.testing.assert_close(read_checkpoint(path, kind).state_dict(), model.state_dict(), rtol=0, atol=0)


def test_tensors_that_fit_one_kind_need_none_given(tmp_path):
    model = SwinJSCC(Shape(**TINY, fixed_channels=8, adapts_to_snr=False))
    torch.save(in_the_authors_names(model, {}), tmp_path / "tiny.model")
    assert read_checkpoint(tmp_path / "tiny.model").shape.adapts_to_snr is False


@pytest.fixture
def linear_code():
    """Its channels fall in importance, and its scores with them."""
    torch.manual_seed(0)
    model = SwinJSCC(Shape(**TINY))
    photos = [skimage.data.rocket(), skimage.data.coffee()]
    swin_start.start_linear(model, crops(photos, 16, 128, np.random.default_rng(0)))
    return model


def test_scores_that_do_not_tie_keep_their_order(linear_code):
    assert not break_ties(linear_code) and sends_first_channels(linear_code)
    linear_code.renumber(np.arange(192)[::-1])
    assert not sends_first_channels(linear_code)


@pytest.mark.slow
@torch.no_grad()
def test_a_checkpoint_whose_scores_tie_sends_its_best_channels(linear_code, tmp_path, monkeypatch):
    """Every gain saturates at 1, and the channels are shuffled, so only the decoder knows which matter."""
    monkeypatch.setenv("SEMLINK_BUNDLES_DIR", str(tmp_path))
    encoder, decoder = linear_code.encoder, linear_code.decoder
    logits = encoder.rate_modnet.layers[-1].bias
    encoder.norm.weight.mul_(logits.sigmoid())
    logits.fill_(30)
    photo = skimage.data.astronaut()[32:288, 128:384]
    image, snr_db = torch.from_numpy(photo).permute(2, 0, 1)[None] / 255, torch.tensor([13.0])
    latent = encoder(image, snr_db, torch.tensor([1 / 24]))[0]
    latent[:, 62:] = 0  # the header takes the room of two channels
    best_db = -10 * (decoder(latent, latent * 0 + 20, snr_db).clamp(0, 1) - image).square().mean().log10()

    modnets = {
        ("encoder", ""): encoder.rate_modnet,
        ("encoder", "1"): encoder.snr_modnet,
        ("decoder", ""): decoder.snr_modnet,
    }
    state, order = in_the_authors_names(linear_code, modnets), torch.randperm(192)
    for name, tensor in state.items():
        if re.match(r"encoder\.(layers\.3|norm|sm_list)|decoder\.(layers\.0|sm_list)", name):
            for axis in (axis for axis, length in enumerate(tensor.shape) if length == 192):
                state[name] = state[name].index_select(axis, order)
    torch.save(state, tmp_path / "tied.model")
    command = ["models", "import", "swinjscc", str(tmp_path / "tied.model")]
    assert "tie" in CliRunner().invoke(make_app(), command, catch_exceptions=False).output
    fields = {"channel": "awgn", "snr_db": 40, "bandwidth_ratio": "1/24", "seed": 1}
    assert semlink.transmit(photo, scheme="jscc", model="swinjscc", **fields).image.psnr_db > best_db - 0.5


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
