"""Train a filter for rx on pairs of a photograph and what arrived of it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from rich.progress import track
from torch import nn
from torch.nn import functional

from semlink.core.arrays import Array
from semlink.schemes.picture.filters import STRIDE
from semlink_lab.training.export import export_graph
from semlink_lab.training.precision import has_bfloat16

WIDTH = 32
DILATIONS = (1, 2, 3, 1)
"""Of each residual block's first convolution. `filters.REACH` follows from them."""
CROP, BATCH = 64, 16
MUON_RATE, ADAM_RATE = 1e-2, 3e-3
WARM_UP_STEPS = 100
TYPICAL_ERROR = 6.0


class Pair(NamedTuple):
    original: Array
    """uint8 [H, W, 3]"""
    arrived: Array
    error: Array
    """The RMS error that rx expects of each pixel: [H, W]."""


class Convolution(nn.Module):
    """3×3, with its kernel stored as a matrix, which is what Muon optimises."""

    def __init__(self, width: int, scale: float, dilation: int = 1) -> None:
        super().__init__()
        self.dilation = dilation
        self.kernel = nn.Parameter(torch.randn(width, 9 * width) * scale / (9 * width) ** 0.5)
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        kernel = self.kernel.view(len(self.bias), 3, 3, -1).permute(0, 3, 1, 2)
        return functional.conv2d(features, kernel, self.bias, padding=self.dilation, dilation=self.dilation)


class Filter(nn.Module):
    """A residual network on the picture's detail, in units of the expected error, so one serves every quality."""

    def __init__(self, width: int = WIDTH, dilations: tuple[int, ...] = DILATIONS) -> None:
        super().__init__()
        self.detail = nn.Parameter(torch.randn(width, 3, 4, 4) * 0.1)
        self.quality = nn.Conv2d(1, width, 1)
        self.blocks = nn.ModuleList(
            nn.Sequential(Convolution(width, 1.4, each), nn.ReLU(), Convolution(width, 0.5))
            for each in dilations
        )
        self.correction = nn.Conv2d(width, 3 * STRIDE**2, 3, padding=1)
        for parameter in self.correction.parameters():
            nn.init.zeros_(parameter)

    def forward(self, pixels: torch.Tensor, error: torch.Tensor) -> torch.Tensor:
        """[batch, 3, H, W] from 0 to 255, and the error at half that size, to the better picture."""
        high_pass = self.detail - self.detail.mean(dim=(2, 3), keepdim=True)
        detail = functional.conv2d(
            functional.pad(pixels, (1, 1, 1, 1), "replicate"), high_pass, stride=STRIDE
        )
        features = detail / error + self.quality(torch.log(error / TYPICAL_ERROR))
        halved = self.training and has_bfloat16()
        if self.training:
            features = features.to(
                torch.bfloat16 if halved else torch.float32, memory_format=torch.channels_last
            )
        with torch.autocast("cpu", torch.bfloat16, enabled=halved):
            for block in self.blocks:
                features = features + block(features)
            correction = self.correction(features)
        return pixels + functional.pixel_shuffle(0.1 * correction.float() * error, STRIDE)


def train_filter(
    pairs: list[Pair],
    steps: int,
    path: Path,
    width: int = WIDTH,
    dilations: tuple[int, ...] = DILATIONS,
    muon_rate: float = MUON_RATE,
) -> None:
    """Minimise each picture's squared error relative to what it was, which is how a mean of PSNRs counts it."""
    torch.manual_seed(0)
    rng, network = np.random.default_rng(0), Filter(width, dilations)
    weights = [1 / (np.square(pair.original - pair.arrived.astype(np.float32)).mean() + 1) for pair in pairs]
    kernels = {name: value for name, value in network.named_parameters() if name.endswith("kernel")}
    others = [value for name, value in network.named_parameters() if name not in kernels]
    optimisers = [
        torch.optim.Muon(kernels.values(), muon_rate, weight_decay=0.02),
        torch.optim.Adam(others, ADAM_RATE, betas=(0.9, 0.99)),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(
            each, lambda step: min((step + 1) / WARM_UP_STEPS, 1 - step / steps)
        )
        for each in optimisers
    ]
    for _ in track(range(steps), f"Training {path.stem}"):
        chosen = rng.integers(len(pairs), size=BATCH)
        crops = torch.from_numpy(np.stack([_crop(pairs[index], rng) for index in chosen]))
        restored = network(crops[:, 3:6], crops[:, 6:, ::STRIDE, ::STRIDE])
        errors = (restored - crops[:, :3]).square().mean(dim=(1, 2, 3))
        network.zero_grad()
        (errors * torch.tensor([weights[index] for index in chosen])).mean().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 0.5)
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            schedule.step()
    inputs = {"pixels": torch.zeros(1, 3, 8, 8), "error": torch.ones(1, 1, 4, 4)}
    sizes = {name: {2: f"{name}_rows", 3: f"{name}_columns"} for name in (*inputs, "restored")}
    export_graph(network, inputs, ["restored"], path, sizes)


def _crop(pair: Pair, rng: np.random.Generator) -> Array:
    """The original, what arrived and its error, flipped at random: float32 [7, CROP, CROP]."""
    top, left = (STRIDE * rng.integers((side - CROP) // STRIDE + 1) for side in pair.error.shape)
    window = np.s_[top : top + CROP, left : left + CROP]
    planes = np.dstack([part[window] for part in pair]).astype(np.float32).transpose(2, 0, 1)
    planes = planes[:, :: rng.choice([-1, 1]), :: rng.choice([-1, 1])]
    return planes.swapaxes(1, 2) if rng.random() < 0.5 else planes
