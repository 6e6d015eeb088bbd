"""Train `decoder=gan`: a U-Net that retouches what MAE and the read-out make, by MSE, LPIPS and a critic."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from semlink.core.arrays import Array
from semlink.schemes.carrier import latent_codec, readout, refiner
from semlink.schemes.carrier.grid import ACROSS, PATCH
from semlink.sources.image.images import TILE
from semlink_lab.training import progress
from semlink_lab.training.carrier.latents import encode_photos
from semlink_lab.training.carrier.mae import Teacher
from semlink_lab.training.carrier.readout import as_received
from semlink_lab.training.export import export_graph
from semlink_lab.training.loop import fit
from semlink_lab.training.perceptual import Critic, Perception
from semlink_lab.training.photos import read_photos
from semlink_lab.training.precision import quick_precision
from semlink_lab.training.unet import Residual, UNet, zeroed
from semlink_lab.training.whole_photos import held_out

WIDTHS, DEPTHS, FOLD = (48, 96, 128), ((0, 0), (1, 1), (3, 0)), 2
INPUT_GAIN, OUTPUT_GAIN = 8, 32
"""They bring the pixels, and the change to them, to about 1 inside the network."""
CROP, BATCH, LEARNING_RATE = 6 * PATCH, 3, 1.5e-3
MSE_WEIGHT, CRITIC_WEIGHT = 5.0, 0.3
"""Against LPIPS."""
STRENGTH = 0.85
"""The share of its change that the trained network makes. The rest would cost more PSNR than it gains in looks."""


class Refiner(nn.Module):
    """Planes [batch, 4, H, W] from `refiner.planes_of` to pixels [batch, 3, H, W].

    It draws texture from noise, without which it would repeat one pattern. Once trained, it keeps to one draw.
    """

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv2d(4, WIDTHS[0], 2 * FOLD, FOLD, FOLD // 2, padding_mode="replicate")
        self.body = UNet(WIDTHS, DEPTHS)
        self.grain = nn.Conv2d(1, WIDTHS[0], 4 * FOLD, FOLD, 3)
        self.graininess = nn.Conv2d(WIDTHS[0], WIDTHS[0], 1)
        self.last = nn.Sequential(
            Residual(WIDTHS[0]), zeroed(nn.Conv2d(WIDTHS[0], 3 * FOLD**2, 3, padding=1))
        )
        self.noise = nn.Buffer(torch.randn(1, 1, TILE, TILE))

    def forward(self, planes: Tensor) -> Tensor:
        noise = torch.randn_like(planes[:, :1]) if self.training else self.noise
        features = self.body(self.first(INPUT_GAIN * planes))
        change = self.last(features + self.graininess(features) * self.grain(noise)).float()
        return (
            planes[:, :3]
            + functional.pixel_shuffle(change, FOLD) * (1 if self.training else STRENGTH) / OUTPUT_GAIN
        )


def train_refiner(photos: Path, folder: Path, steps: int) -> None:
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    training, validation = (np.array(part) for part in held_out(list(read_photos(photos))))
    examples = _received(np.concatenate([training, training[:, :, ::-1]]), rng)
    network = fit_refiner(
        examples, _received(validation, rng) if len(validation) else examples[:1], steps, rng
    )
    planes = torch.zeros(1, 4, TILE, TILE)
    export_graph(network, {"planes": planes}, ["pixels"], folder / refiner.FILES["gan"])


def fit_refiner(examples: Array, validation: Array, steps: int, rng: np.random.Generator) -> Refiner:
    network = Refiner().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    perception, critic = Perception(), Critic()

    def loss_of(batch: Array, adversarial: bool) -> Tensor:
        planes, truth = torch.from_numpy(batch).float().permute(0, 3, 1, 2).split(4, 1)
        with quick_precision():
            refined = network(planes)
        real, drawn = perception(truth + 0.5), perception(refined + 0.5)
        loss = perception.distance(real, drawn).mean() + MSE_WEIGHT * functional.mse_loss(refined, truth)
        if adversarial:
            critic.learn(real, drawn)
            loss = loss + CRITIC_WEIGHT * critic(drawn, 1)
        return loss

    fit(
        network,
        lambda: loss_of(_crops(examples, rng), adversarial=True),
        lambda: float(np.mean([loss_of(each[None], adversarial=False) for each in validation])),
        steps,
        LEARNING_RATE,
        "refiner",
    )
    return network


def _received(photos: Array, rng: np.random.Generator) -> Array:
    """The refiner's four planes for each photo, and then the photo's own three: float16 [count, 224, 224, 7]."""
    teacher, codec = Teacher(), latent_codec.shipped()
    received = np.empty((*photos.shape[:3], 7), np.float16)
    for number, item in enumerate(progress.steps(encode_photos(photos, teacher, rng), "paper pictures")):
        latents, places = as_received(codec, item, rng), item.places
        patches = teacher.decode(latents, places)
        components = latent_codec.analyse(codec, latents, places)[1:]
        patches[places] = readout.read_out(readout.shipped(), components, places)
        planes = refiner.planes_of(patches, places).transpose(1, 2, 0)
        received[number] = np.dstack([planes, photos[number] / 255 - 0.5])
    return received


def _crops(examples: Array, rng: np.random.Generator) -> Array:
    """A batch, cut along the grid of patches."""
    corners = PATCH * rng.integers(ACROSS - CROP // PATCH + 1, size=(BATCH, 2))
    return np.array(
        [examples[rng.integers(len(examples)), top : top + CROP, left : left + CROP] for top, left in corners]
    )
