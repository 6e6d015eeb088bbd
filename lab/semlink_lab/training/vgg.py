"""One stage of VGG-16, and its export as a graph that names VGG's weights."""

from pathlib import Path

import torch
from torch import nn

from semlink.sources.image.vgg import STAGES, graph_file
from semlink_lab.training.export import export_graph
from semlink_lab.training.resnet import MEAN, STD

CHANNELS = (3, 64, 128, 256, 512, 512)
"""Of the picture, and after each stage."""


class VggStage(nn.Module):
    """A metric's subclass gives it a `forward`, of two pictures' inputs [2, channels, H, W]."""

    def __init__(self, number: int) -> None:
        super().__init__()
        self.number = number
        before, after = CHANNELS[number : number + 2]
        self.features = nn.ModuleDict(
            {
                str(layer): nn.Conv2d(after if depth else before, after, 3, padding=1)
                for depth, layer in enumerate(STAGES[number])
            }
        )

    def convolve(self, features: torch.Tensor) -> torch.Tensor:
        """The first stage takes pixels from 0 to 255."""
        if self.number == 0:
            mean, std = (255 * torch.tensor(values).view(3, 1, 1) for values in (MEAN, STD))
            features = (features - mean) / std
        for convolution in self.features.values():
            features = convolution(features).relu()
        return features

    def export(self, outputs: list[str], folder: Path) -> None:
        export_graph(
            self,
            {"inputs": torch.zeros(2, CHANNELS[self.number], 4, 4)},
            outputs,
            folder / graph_file(self.number),
            {"inputs": {2: "rows", 3: "columns"}},
            external=[name for name in self.state_dict() if name.startswith("features.")],
        )
