"""Export LPIPS's graphs: each holds the authors' linear weights for one stage of VGG-16, and names VGG's."""

from pathlib import Path

import torch
from torch import nn

from semlink.sources.image.vgg import STAGES
from semlink_lab.training.vgg import VggStage

EPSILON = 1e-10
"""The authors add this to a feature vector's length."""


class Stage(VggStage):
    """Two pictures' inputs to their features, and the distance at each place [H, W]."""

    def __init__(self, number: int, weights: torch.Tensor) -> None:
        super().__init__(number)
        self.weights = nn.Parameter(weights.reshape(-1, 1, 1))

    def forward(self, inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        features = self.convolve(inputs)
        units = features / ((features * features).sum(dim=1, keepdim=True).sqrt() + EPSILON)
        difference = units[0] - units[1]
        return features, (self.weights * difference * difference).sum(dim=0)


def export_lpips(linear_weights: Path, folder: Path) -> None:
    """`linear_weights` is weights/v0.1/vgg.pth of the package `lpips`."""
    linear = torch.load(linear_weights, map_location="cpu", weights_only=True)
    for number in range(len(STAGES)):
        Stage(number, linear[f"lin{number}.model.1.weight"]).export(["features", "distances"], folder)
