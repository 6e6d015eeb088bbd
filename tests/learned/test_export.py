"""A bundle computes what torch does, for the modules that a researcher would write, at any size."""

import math
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from semlink.errors import InvalidInputError
from semlink.models.bundles import BUNDLE_FILES, Bundle
from semlink.torch import export

pytestmark = pytest.mark.slow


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
    latent, _ = bundle.encode(image[None], [7], 0.1)
    (decoded,) = bundle.decode(latent, np.full_like(latent, 10**0.7), [7], 0.1)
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
    "cannot fill the argument csi": (MODEL.down, lambda latent, csi=None: MODEL.up(latent)),
    r"which arguments \*\*options stands for": (MODEL.down, lambda latent, **options: MODEL.up(latent)),
    "encoder computes something else .* in its own code": (
        lambda x, snr_db: MODEL.down(x) * (2 if snr_db[0] > 5 else 1),
        MODEL.up,
    ),
    "decoder computes something else .* just before the layer Plain.up ": (
        MODEL.down,
        lambda z: MODEL.up(z + torch.randn_like(z)),
    ),
    r"encoder fails for pictures \[1, 3, .* a batch of one": (
        lambda x: MODEL.down(x) * x.mean((2, 3)).squeeze()[:, :1, None, None],
        MODEL.up,
    ),
    r"encoder fails .* a ratio of 0\.042, with KeyError": (
        lambda x, rate: {12: MODEL.down}[round(1 / float(rate[0]))](x).sign(),
        MODEL.up,
    ),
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


@pytest.mark.filterwarnings("ignore:`torch.jit.trace")
def test_torchscript_is_refused_by_name(tmp_path):
    with pytest.raises(InvalidInputError, match="cannot export TorchScript"):
        export("mine", MODEL.down, torch.jit.trace(Plain().up, torch.zeros(1, 4, 2, 2)), folder=tmp_path)


def test_a_name_cannot_leave_the_folder_or_replace_other_files(tmp_path):
    (tmp_path / "notes").mkdir()
    for name, message in ("../mine", "a model's name"), ("notes", "is no bundle"):
        with pytest.raises(InvalidInputError, match=message):
            export(name, MODEL.down, MODEL.up, folder=tmp_path)


class Gain(nn.Module):
    def forward(self, x):
        return x * (int(x.shape[3]) / 16)


class Reshape(nn.Module):
    def forward(self, x):
        return x.flatten(2).view(-1, 6, int(x.shape[2]), int(x.shape[3]))


@pytest.mark.parametrize("layer", [Gain, Reshape])
def test_the_first_layer_that_differs_is_named_and_tiles_are_not_suggested(layer, tmp_path, capfd):
    """One gives other numbers at another size, and the other does not run there."""
    model = Plain()
    model.down.insert(2, layer())
    with pytest.raises(
        InvalidInputError, match=rf"in the layer Plain.down.2 \({layer.__name__}\)"
    ) as refusal:
        export("mine", model.encode, model.decode, folder=tmp_path)
    assert "tile" not in str(refusal.value)
    assert capfd.readouterr() == ("", "")


def test_a_complex_latent_exports_quietly(tmp_path, capfd, recwarn):
    model = FlatComplex()
    export("mine", model.encode, model.decode, folder=tmp_path)
    assert capfd.readouterr() == ("", "") and not recwarn.list


class Normalising(Plain):
    """As public DeepJSCC code does it: z·√k / ‖z‖, with k taken from the latent's shape."""

    def __init__(self, root_of_count):
        super().__init__()
        self.root_of_count = root_of_count

    def encode(self, image):
        z = self.down(image)
        return self.root_of_count(z) * z / z.flatten(1).norm(dim=1).view(-1, 1, 1, 1)


@pytest.mark.parametrize(
    ("root_of_count", "energy"),
    [
        (lambda z: torch.prod(torch.tensor(z.size()[1:])).sqrt(), 2),
        (lambda z: np.sqrt(int(np.prod(z.shape[1:])) / 2), 1),
        (lambda z: math.sqrt(z[0].numel()), 2),
        (lambda z: (z[0].numel() / 2) ** 0.5, 1),
        (lambda z: 10, None),
    ],
)
def test_a_power_normalisation_exports_and_its_energy_is_found(root_of_count, energy, tmp_path):
    model = Normalising(root_of_count)
    bundle = Bundle("mine", export("mine", model.encode, model.decode, folder=tmp_path))
    assert bundle.manifest.symbol_energy == (energy and pytest.approx(energy, rel=1e-4))
    for size in (32, 32), (101, 38):
        assert_same_picture(model, bundle, *size)


class Optional(nn.Module):
    def __init__(self, up):
        super().__init__()
        self.up = up

    def forward(self, z, snr_db=None):
        return self.up(z if snr_db is None else z * snr_db.view(-1, 1, 1, 1))


def compiled_in_place(module):
    module.compile()
    return module


WRAPPERS = {
    "DataParallel": nn.DataParallel,
    "compile": torch.compile,
    "both": lambda module: torch.compile(nn.DataParallel(module)),
    "the wrapper's forward": lambda module: nn.DataParallel(module).forward,
    "a compiled method": lambda module: torch.compile(module.forward),
    "compiled in place": compiled_in_place,
    "AveragedModel": torch.optim.swa_utils.AveragedModel,
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_wrapped_decoder_is_told_the_snr_as_a_bare_one_is(wrapper, tmp_path):
    model = Plain()
    model.reference = lambda image, snr_db, _: Optional(model.up)(model.down(image), snr_db)
    folder = export("mine", model.down, WRAPPERS[wrapper](Optional(model.up)), folder=tmp_path)
    assert_same_picture(model, Bundle("mine", folder), 32, 20)


def test_an_argument_that_partial_fixes_keeps_its_value(tmp_path):
    model = Plain()

    def decode(z, gain=1, snr_db=None):
        return model.up(z * gain * snr_db)

    model.reference = lambda image, *_: model.up(6 * model.down(image))
    folder = export("mine", model.down, partial(decode, gain=2, snr_db=3), folder=tmp_path)
    assert_same_picture(model, Bundle("mine", folder), 32, 20)


class Counting(Plain):
    """It changes its own state even in evaluation mode."""

    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(()))
        self.sizes = []

    def encode(self, image):
        self.calls += 1
        self.sizes.append(image.shape)
        self.last = nn.functional.dropout(self.down(image), 0.5, self.training)
        return self.last


class System:
    """No module, though it holds one."""

    def __init__(self, model):
        self.parts = {"net": model}

    def encode(self, image):
        return self.parts["net"].encode(image)

    def decode(self, latent):
        return self.parts["net"].decode(latent)


@pytest.mark.parametrize("kind", ["in an object", "in a class", "failing"])
def test_a_model_exports_as_in_eval_mode_and_is_left_as_it_was(kind, tmp_path):
    model = Counting()
    model.up.eval()
    model.down(torch.rand(2, 3, 8, 8)).sum().backward()
    system, holder = System(model), type("Holder", (), {"net": model})
    ends = (
        (lambda x: holder.net.down(x), lambda z: holder.net.up(z))
        if kind == "in a class"
        else (system.encode, system.decode)
    )

    def state():
        tensors = model.state_dict(keep_vars=True)
        return (
            {name: (id(t), t.tolist(), t.requires_grad, id(t.grad)) for name, t in tensors.items()},
            [(part.training, sorted(vars(part)), len(part._forward_hooks)) for part in model.modules()],
            list(model.sizes),
            torch.get_rng_state().tolist(),
        )

    before = state()
    if kind == "failing":
        with pytest.raises(InvalidInputError, match="NaN"):
            export("mine", ends[0], lambda z: ends[1](z + torch.randn_like(z)) * torch.nan, folder=tmp_path)
        assert state() == before
    else:
        folder = export("mine", *ends, folder=tmp_path)
        assert state() == before
        assert_same_picture(model, Bundle("mine", folder), 32, 20)


def shrink(image):
    return nn.functional.avg_pool2d(image, 2)


def enlarge(latent):
    return nn.functional.interpolate(latent, scale_factor=2)


RANGES = {
    "0..255": (shrink, lambda z: 255 * enlarge(z), r"from 0\S* to 2\d\d, and pictures must be in 0\.\.1"),
    "0..255, untrained": (MODEL.down, lambda z: 255 * MODEL.up(z), r"must be in 0\.\.1"),
    "−1..1": (shrink, lambda z: 2 * enlarge(z) - 1, r"from -\S+ to \S+, and pictures must be in 0\.\.1"),
    "−0.5..0.5": (shrink, lambda z: enlarge(z) - 0.5, r"must be in 0\.\.1"),
    "0..255 at both ends": (
        lambda x: (shrink(x) / 255 - 0.1).relu(),
        lambda z: 255 * enlarge(z),
        r"takes and returns pictures in 0\.\.255",
    ),
    "0..255 at the encoder": (
        lambda x: (shrink(x) / 255 - 0.02).relu(),
        enlarge,
        r"encoder takes pictures in 0\.\.255",
    ),
}


@pytest.mark.parametrize("name", RANGES)
def test_pictures_in_another_range_are_refused(name, tmp_path):
    encoder, decoder, message = RANGES[name]
    with pytest.raises(InvalidInputError, match=message):
        export("mine", encoder, decoder, folder=tmp_path)


def test_a_decoder_may_overshoot_a_little(tmp_path):
    export("mine", shrink, lambda z: 1.2 * enlarge(z) - 0.1, folder=tmp_path)


def test_without_torch_the_import_says_what_to_install():
    program = "import sys; sys.modules['torch'] = None; import semlink.torch"
    assert (
        "pip install '.[train]'"
        in subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    )
