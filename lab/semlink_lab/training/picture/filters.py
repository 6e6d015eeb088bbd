"""Train a filter for rx on pairs of a picture and what arrived of it."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from semlink.core.arrays import Array
from semlink.schemes.picture.filters import STRIDE
from semlink_lab.training.export import export_graph, free_sides
from semlink_lab.training.loop import fit
from semlink_lab.training.precision import quick_dtype, quick_precision
from semlink_lab.training.unet import Residual, UNet, zeroed

CROP, BATCH, LEARNING_RATE = 64, 16, 2e-3
VALIDATION_CROPS = 512
GRID = 4
"""Crops start where the codecs' smallest blocks do, so that a filter learns where their edges lie."""
TYPICAL_ERROR = 6.0


@dataclass
class Pair:
    original: Array
    """uint8 [H, W, 3]"""
    arrived: Array
    error: Array
    """The RMS error that rx expects of each pixel: [H, W]."""

    @cached_property
    def mean_square(self) -> float:
        return float(np.square(self.original - self.arrived.astype(np.float32)).mean())


class Filter(nn.Module):
    """A network on the picture's detail, in units of the expected error, so one serves every quality."""

    def __init__(self, width: int, body: nn.Module) -> None:
        super().__init__()
        self.detail = nn.Parameter(torch.randn(width, 3, 4, 4) * 0.1)
        self.quality, self.body = nn.Conv2d(1, width, 1), body
        self.correction = zeroed(nn.Conv2d(width, 3 * STRIDE**2, 3, padding=1))

    @classmethod
    def plain(cls, width: int, dilations: tuple[int, ...]) -> "Filter":
        """A residual block for each dilation."""
        return cls(width, nn.Sequential(*(Residual(width, each) for each in dilations)))

    @classmethod
    def small(cls) -> "Filter":
        return cls.plain(32, (1, 2, 3, 1))

    @classmethod
    def large(cls) -> "Filter":
        """`filters.REACH` follows from its layers."""
        return cls(32, UNet((32, 64), ((1, 3), (4, 0))))

    def forward(self, pixels: Tensor, error: Tensor) -> Tensor:
        """[batch, 3, H, W] from 0 to 255, and the error at half that size, to the better picture."""
        high_pass = self.detail - self.detail.mean(dim=(2, 3), keepdim=True)
        detail = functional.conv2d(
            functional.pad(pixels, (1, 1, 1, 1), "replicate"), high_pass, stride=STRIDE
        )
        features = detail / error + self.quality(torch.log(error / TYPICAL_ERROR))
        if self.training:
            features = features.to(quick_dtype(), memory_format=torch.channels_last)
        with quick_precision() if self.training else nullcontext():
            correction = self.correction(self.body(features))
        return pixels + functional.pixel_shuffle(0.1 * correction.float() * error, STRIDE)


def train_filter(
    network: Filter, training: list[Pair], validation: list[Pair], steps: int, path: Path
) -> None:
    """Minimise each picture's squared error relative to what it was, which is how a mean of PSNRs counts it."""
    rng = np.random.default_rng(0)

    def loss_of(among: list[Pair], count: int, rng: np.random.Generator) -> Tensor:
        areas = np.array([pair.error.size for pair in among])
        chosen = [among[index] for index in rng.choice(len(among), count, p=areas / areas.sum())]
        weights = [1 / (pair.mean_square + 1) for pair in chosen]
        crops = torch.from_numpy(np.stack([_crop(pair, rng) for pair in chosen]))
        restored = network(crops[:, 3:6], crops[:, 6:, ::STRIDE, ::STRIDE])
        return ((restored - crops[:, :3]).square().mean(dim=(1, 2, 3)) * torch.tensor(weights)).mean()

    fit(
        network.to(memory_format=torch.channels_last),  # type: ignore[call-overload]
        lambda: loss_of(training, BATCH, rng),
        lambda: loss_of(validation or training, VALIDATION_CROPS, np.random.default_rng(0)).item(),
        steps,
        LEARNING_RATE,
        path.stem,
    )
    inputs = {"pixels": torch.zeros(1, 3, 8, 8), "error": torch.ones(1, 1, 4, 4)}
    sizes = free_sides(*inputs, "restored")
    export_graph(network, inputs, ["restored"], path, sizes)


def _crop(pair: Pair, rng: np.random.Generator) -> Array:
    """The original, what arrived and its error: float32 [7, CROP, CROP]."""
    top, left = (GRID * rng.integers((side - CROP) // GRID + 1) for side in pair.error.shape)
    window = np.s_[top : top + CROP, left : left + CROP]
    planes = np.dstack([part[window] for part in (pair.original, pair.arrived, pair.error)])
    return planes.astype(np.float32).transpose(2, 0, 1)
