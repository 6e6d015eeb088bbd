"""Export LPIPS's graphs: each holds the authors' linear weights for one stage of VGG-16, and names VGG's."""

from pathlib import Path

import torch
from torch import nn

from semlink.sources.image.lpips import STAGES, graph_file
from semlink_lab.training.export import export_graph
from semlink_lab.training.resnet import MEAN, STD

CHANNELS = (3, 64, 128, 256, 512, 512)
"""Of the picture, and after each stage."""
EPSILON = 1e-10
"""The authors add this to a feature vector's length."""


class Stage(nn.Module):
    """Two pictures' inputs [2, channels, H, W] to their features, and the distance at each place [H, W]."""

    def __init__(self, number: int, weights: torch.Tensor) -> None:
        super().__init__()
        self.takes_pixels = number == 0
        before, after = CHANNELS[number : number + 2]
        self.features = nn.ModuleDict(
            {
                str(layer): nn.Conv2d(after if depth else before, after, 3, padding=1)
                for depth, layer in enumerate(STAGES[number])
            }
        )
        self.weights = nn.Parameter(weights.reshape(after, 1, 1))

    def forward(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        if self.takes_pixels:
            mean, std = (255 * torch.tensor(values).view(3, 1, 1) for values in (MEAN, STD))
            features = (features - mean) / std
        for convolution in self.features.values():
            features = convolution(features).relu()
        units = features / ((features * features).sum(dim=1, keepdim=True).sqrt() + EPSILON)
        difference = units[0] - units[1]
        return features, (self.weights * difference * difference).sum(dim=0)


def export_lpips(linear_weights: Path, folder: Path) -> None:
    """`linear_weights` is weights/v0.1/vgg.pth of the package `lpips`."""
    linear = torch.load(linear_weights, map_location="cpu", weights_only=True)
    for number in range(len(STAGES)):
        stage = Stage(number, linear[f"lin{number}.model.1.weight"])
        export_graph(
            stage,
            {"inputs": torch.zeros(2, CHANNELS[number], 4, 4)},
            ["features", "distances"],
            folder / graph_file(number),
            {"inputs": {2: "rows", 3: "columns"}},
            external=[name for name in stage.state_dict() if name.startswith("features.")],
        )
