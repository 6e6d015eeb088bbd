"""ResNet-18 (He et al., 2016) up to its last feature maps, with the checkpoint's parameter names."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional

from semlink.models.checkpoints import RESNET, fetch
from semlink_lab.training.export import export_graph

MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        shortcut = [nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)]
        self.downsample = nn.Sequential(*(shortcut if stride > 1 else []))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return (y + self.downsample(x)).relu()


class Backbone(nn.Module):
    """uint8 pixels [1, 224, 224, 3] to feature maps [1, 512, 7, 7]."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(Block(64, 64), Block(64, 64))
        self.layer2 = nn.Sequential(Block(64, 128), Block(128, 128))
        self.layer3 = nn.Sequential(Block(128, 256), Block(256, 256))
        self.layer4 = nn.Sequential(Block(256, 512), Block(512, 512))
        weights = load_file(fetch(RESNET))
        self.load_state_dict({name: value for name, value in weights.items() if not name.startswith("fc.")})
        self.eval()

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.layer4(self.layer3(self.layer2(self.early(pixels))))

    def early(self, pixels: torch.Tensor) -> torch.Tensor:
        mean, std = (255 * torch.tensor(values).view(3, 1, 1) for values in (MEAN, STD))
        x = (pixels.permute(0, 3, 1, 2).float() - mean) / std
        return self.layer1(functional.max_pool2d(self.bn1(self.conv1(x)).relu(), 3, 2, 1))


def export_backbone(backbone: Backbone, path: Path) -> None:
    pixels = torch.zeros(1, 224, 224, 3, dtype=torch.uint8)
    export_graph(backbone, {"pixels": pixels}, ["maps"], path, external=backbone.state_dict())
