"""Train `decoder=gan`: a small convolutional refiner, first by MSE and then against a patch discriminator."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from semlink.core.arrays import Array
from semlink.schemes.carrier import latent_codec, readout, refiner
from semlink.schemes.carrier.grid import ACROSS, PATCH
from semlink.sources.image.images import TILE
from semlink_lab.training.carrier.latents import Encoded
from semlink_lab.training.carrier.mae import Teacher
from semlink_lab.training.carrier.progress import steps
from semlink_lab.training.carrier.readout import as_received
from semlink_lab.training.export import export_graph
from semlink_lab.training.precision import has_bfloat16

CHANNELS = 64
FOLD = 4
CROP = 4 * PATCH
BATCH = 16
UPDATES = 3000
ADVERSARIAL_FROM = 0.5
"""The share of the updates that pass before the discriminator joins in."""
ADVERSARIAL_WEIGHT = 0.001


class Refiner(nn.Module):
    """Planes [batch, 4, H, W] from `refiner.planes_of` to pixels [batch, 3, H, W], at a quarter scale inside."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv2d(4, CHANNELS, 2 * FOLD, FOLD, FOLD // 2)
        self.blocks = nn.ModuleList(nn.Sequential(_conv(), nn.ReLU(), _conv()) for _ in range(3))
        self.last = _conv(3 * FOLD**2)
        nn.init.zeros_(self.last.weight)
        nn.init.zeros_(self.last.get_parameter("bias"))

    def forward(self, planes: Tensor) -> Tensor:
        x = self.first(4 * planes)
        for block in self.blocks:
            x = x + block(x)
        return planes[:, :3] + functional.pixel_shuffle(self.last(x), FOLD).float() / 16


def _conv(outputs: int = CHANNELS) -> nn.Conv2d:
    return nn.Conv2d(CHANNELS, outputs, 3, padding=1)


def discriminator() -> nn.Module:
    """One verdict for each region of about 30 pixels."""
    layers = (nn.Conv2d(3, 32, 4, 2, 1), nn.Conv2d(32, 64, 4, 2, 1), nn.Conv2d(64, 64, 4, 2, 1))
    return nn.Sequential(
        *(part for layer in layers for part in (layer, nn.LeakyReLU(0.2))), nn.Conv2d(64, 1, 1)
    )


def receive_photos(
    encoded: list[Encoded],
    teacher: Teacher,
    codec: latent_codec.Model,
    reader: readout.Model,
    rng: np.random.Generator,
) -> Array:
    """The refiner's input for each photo: float16 [count, 4, 224, 224]."""
    received = np.empty((len(encoded), 4, TILE, TILE), np.float16)
    for number, item in enumerate(steps(encoded, "paper pictures")):
        latents, places = as_received(codec, item, rng), item[1]
        patches = teacher.decode(latents, places)
        patches[places] = readout.read_out(reader, latent_codec.analyse(codec, latents, places)[1:], places)
        received[number] = refiner.planes_of(patches, places)
    return received


def train_refiner(photos: Array, received: Array, rng: np.random.Generator) -> Refiner:
    """The adversarial loss is the least-squares one of Mao et al. (2017)."""
    network, critic = Refiner(), discriminator()
    optimiser = torch.optim.Adam(network.parameters(), betas=(0.8, 0.99), fused=True)
    critic_optimiser = torch.optim.Adam(critic.parameters(), 5e-4, betas=(0.5, 0.99), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 1e-3, UPDATES, pct_start=0.1, cycle_momentum=False
    )
    precision = torch.autocast("cpu", torch.bfloat16, has_bfloat16(), cache_enabled=False)
    for update in steps(range(UPDATES), "refiner"):
        planes, truth = _crops(photos, received, rng)
        with precision:
            refined = network(planes)
        loss = functional.mse_loss(refined, truth)
        if update >= ADVERSARIAL_FROM * UPDATES:
            with precision:
                real, fake = critic(4 * torch.cat([truth, refined.detach()])).float().chunk(2)
            critic_optimiser.zero_grad()
            ((real - 1).square().mean() + fake.square().mean()).backward()
            critic_optimiser.step()
            with precision:
                loss = loss + ADVERSARIAL_WEIGHT * (critic(4 * refined).float() - 1).square().mean()
        optimiser.zero_grad()
        loss.backward(inputs=list(network.parameters()))
        optimiser.step()
        schedule.step()
    return network


def _crops(photos: Array, received: Array, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """A batch of inputs and of targets, cut along the grid of patches."""
    inputs, targets = [], []
    for number in rng.integers(len(photos), size=BATCH):
        rows, columns = (
            slice(at, at + CROP) for at in PATCH * rng.integers(ACROSS - CROP // PATCH + 1, size=2)
        )
        inputs.append(received[number, :, rows, columns].transpose(1, 2, 0))
        targets.append(photos[number, rows, columns])
    planes, truth = (torch.tensor(np.array(crops)).float().permute(0, 3, 1, 2) for crops in (inputs, targets))
    return planes, truth / 255 - 0.5


def export_refiner(network: Refiner, folder: Path) -> None:
    export_graph(
        network, {"planes": torch.zeros(1, 4, TILE, TILE)}, ["pixels"], folder / refiner.REFINER_FILE
    )
