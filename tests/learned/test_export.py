"""A bundle computes what torch does, for the modules that a researcher would write, at any size."""

import json
import math
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

from semlink.errors import InvalidInputError
from semlink.models.bundles import BUNDLE_FILES, Bundle
from semlink.torch import export


class Plain(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.down = nn.Sequential(
            nn.Conv2d(3, 6, 5, 2, 2), nn.BatchNorm2d(6), nn.PReLU(), nn.Conv2d(6, 4, 3, 2, 1)
        )
        self.up = nn.Sequential(nn.Conv2d(4, 48, 3, padding=1), nn.PixelShuffle(4), nn.Sigmoid())

    def encode(self, image):
        return self.down(image)

    def decode(self, latent):
        return self.up(latent)

    def reference(self, image, snr_db, ratio):
        return self.decode(self.encode(image))


class Adaptive(Plain):
    def encode(self, image, snr_db, rate):
        return self.down(image) * (snr_db / 10 + rate).view(-1, 1, 1, 1)

    def decode(self, latent, snr):
        return self.up(latent * snr / (1 + snr))

    def reference(self, image, snr_db, ratio):
        return self.decode(self.encode(image, snr_db, ratio), 10 ** (snr_db / 10))


class AttendsToDecibels(Plain):
    """Both ends take `snr` in dB as [batch, 1], as ADJSCC's do."""

    def gate(self, x, snr):
        return x * torch.cat([x.mean((2, 3))[:, 1:], snr / 5], 1)[..., None, None]

    def encode(self, image, snr):
        return self.gate(self.down(image), snr)

    def decode(self, latent, snr):
        return self.up(self.gate(latent, snr))

    def reference(self, image, snr_db, ratio):
        return self.decode(self.encode(image, snr_db[:, None]), snr_db[:, None])


class FlatComplex(Plain):
    def encode(self, image):
        return torch.complex(*self.down(image).flatten(1).chunk(2, 1))

    def decode(self, symbols, height, width):
        return self.up(torch.cat([symbols.real, symbols.imag], 1).view(-1, 4, height // 4, width // 4))

    def reference(self, image, snr_db, ratio):
        return self.decode(self.encode(image), *image.shape[2:])


class Reflecting(Plain):
    def decode(self, latent):
        return self.up(nn.functional.avg_pool2d(nn.functional.pad(latent, [2] * 4, "reflect"), 5, 1))


class OneSize(Plain):
    def encode(self, image):
        return self.down(image).flatten(1)

    def decode(self, latent):
        return self.up(latent.view(-1, 4, 8, 8))

    def reference(self, image, snr_db, ratio):
        rows = [[self.decode(self.encode(tile)) for tile in row.split(32, 3)] for row in image.split(32, 2)]
        return torch.cat([torch.cat(row, 3) for row in rows], 2)


def assert_same_picture(model, bundle, height, width):
    image = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)
    latent, _ = bundle.encode(image, 7, 0.1)
    decoded = bundle.decode(latent, np.full_like(latent, 10**0.7), 7, 0.1)
    padded = np.pad(image, [(0, decoded.shape[0] - height), (0, decoded.shape[1] - width), (0, 0)], "edge")
    with torch.no_grad():
        pictures = torch.from_numpy(padded).permute(2, 0, 1)[None] / 255
        expected = model.eval().reference(pictures, torch.tensor([7.0]), torch.tensor([0.1]))
    np.testing.assert_allclose(decoded, 255 * expected[0].permute(1, 2, 0), atol=0.51)


@pytest.mark.parametrize("kind", [Plain, Adaptive, AttendsToDecibels, FlatComplex, Reflecting, OneSize])
def test_a_bundle_gives_torchs_picture_at_any_size(kind, tmp_path):
    model = kind()
    folder = export("mine", model.encode, model.decode, folder=tmp_path)
    assert all(part.training for part in model.modules())
    assert sorted(path.name for path in tmp_path.rglob("*")) == sorted([*BUNDLE_FILES, "mine"])
    assert __file__.encode() not in (folder / "encoder.onnx").read_bytes()
    for size in (1, 1), (3, 70), (101, 38):
        assert_same_picture(model, Bundle("mine", folder), *size)


def test_the_tiles_of_a_large_picture_leave_no_seams(tmp_path):
    model = Plain()
    folder = export("mine", lambda x: model.down(x), model.up, folder=tmp_path)
    assert_same_picture(model, Bundle("mine", folder), 1030, 515)


def test_a_decoder_that_assumes_squares_gets_tiles_and_a_warning(tmp_path):
    model = OneSize()

    def decode(latent):
        side = math.isqrt(int(latent.shape[1]) // 4)
        return model.up(latent.view(-1, 4, side, side))

    with pytest.warns(UserWarning, match="tiles of 32 pixels"):
        export("mine", model.encode, decode, folder=tmp_path)
    assert Bundle("mine", export("mine", model.encode, decode, tile=96, folder=tmp_path)).manifest.tile == 96


MODEL = Plain()
FAULTS = {
    "cannot fill the argument noise": (MODEL.down, lambda latent, noise: MODEL.up(latent)),
    r"decoder fails: it returned torch.float32 \[2, 4, 16, 16\]": (MODEL.down, nn.Identity()),
    "encoder fails: it must return one tensor": (lambda x: {"z": MODEL.down(x)}, MODEL.up),
    "encoder computes something else": (lambda x, snr_db: MODEL.down(x) * float(snr_db[0]), MODEL.up),
    "decoder computes something else": (MODEL.down, lambda z: MODEL.up(z + torch.randn_like(z))),
    "encoder returns NaN": (lambda x: (MODEL.down(x) - 100).log(), MODEL.up),
    "name every argument that is in dB snr_db": (
        lambda x, snr: MODEL.down(x),
        lambda z, snr: MODEL.up(z * snr.mean()),
    ),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named_and_the_earlier_bundle_kept(message, tmp_path):
    before = Bundle("mine", export("mine", MODEL.down, MODEL.up, folder=tmp_path)).hash
    with pytest.raises(InvalidInputError, match=message):
        export("mine", *FAULTS[message], folder=tmp_path)
    assert [Bundle("mine", folder).hash for folder in tmp_path.iterdir()] == [before]


def test_a_name_cannot_leave_the_folder_or_replace_other_files(tmp_path):
    (tmp_path / "notes").mkdir()
    for name, message in ("../mine", "a model's name"), ("notes", "is no bundle"):
        with pytest.raises(InvalidInputError, match=message):
            export(name, MODEL.down, MODEL.up, folder=tmp_path)


def test_a_damaged_or_newer_bundle_says_so(tmp_path):
    folder = export("mine", MODEL.down, MODEL.up, folder=tmp_path)
    (folder / "encoder.onnx").write_bytes(b"cut short")
    with pytest.raises(InvalidInputError, match="mine is incomplete or damaged"):
        Bundle("mine", folder).encode(np.zeros((4, 4, 3), np.uint8), 10, 0.1)
    manifest = json.loads((folder / "bundle.json").read_text())
    (folder / "bundle.json").write_text(json.dumps(manifest | {"format_version": 2}))
    with pytest.raises(InvalidInputError, match="newer semlink"):
        Bundle("mine", folder)


def test_without_torch_the_import_says_what_to_install():
    program = "import sys; sys.modules['torch'] = None; import semlink.torch"
    assert (
        "pip install '.[train]'"
        in subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    )
