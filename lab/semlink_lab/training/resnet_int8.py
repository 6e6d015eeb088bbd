"""ResNet-18 in 8-bit integers. The graph holds each activation's range, and rounds the weights when it loads."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from rich.progress import track
from torch import Tensor
from torch.nn import functional

from semlink.core.arrays import Array
from semlink.sources.image.backbone import GRAPHS
from semlink_lab.training.resnet import Backbone, export_backbone

WEIGHT_LEVELS = 63
"""Without VNNI, x86 adds two products of a byte and a weight in 16 bits, and weights past ±64 would saturate."""


class Int8Backbone(Backbone):
    """Scales are fixed beforehand, so an image's features depend on no other image.

    The stem and the first layer stay in floating point, as rounding them would double the features' error power.
    """

    def __init__(self) -> None:
        super().__init__()
        self.ranges: dict[str, list[tuple[float, float]]] = defaultdict(list)
        self.calibrating = True

    def forward(self, pixels: Tensor) -> Tensor:
        x = self._round("layer1", self.early(pixels))
        for block in (f"layer{layer}.{number}" for layer in (2, 3, 4) for number in range(2)):
            y = self._layer(x, f"{block}.conv1", f"{block}.bn1", relu=True)
            y = self._layer(y, f"{block}.conv2", f"{block}.bn2")
            if y.shape[1] != x.shape[1]:
                x = self._layer(x, f"{block}.downsample.0", f"{block}.downsample.1")
            x = self._round(block, (x + y).relu())
        return x

    def _layer(self, x: Tensor, conv: str, norm: str, relu: bool = False) -> Tensor:
        """A convolution with its batch norm folded in."""
        layer, stored = self.get_submodule(conv), self.get_submodule(norm).state_dict(keep_vars=True)
        gain = stored["weight"] / (stored["running_var"] + self.bn1.eps).sqrt()
        weight = self.get_parameter(f"{conv}.weight") * gain.view(-1, 1, 1, 1)
        weight = weight if self.calibrating else _round_weights(weight)
        bias = stored["bias"] - gain * stored["running_mean"]
        x = functional.conv2d(x, weight, bias, layer.stride, layer.padding)  # type: ignore[call-overload]
        return self._round(norm, x.relu() if relu else x)

    def _round(self, name: str, x: Tensor) -> Tensor:
        if not self.calibrating:
            return _on_grid(x, *np.mean(self.ranges[name], axis=0).tolist())
        self.ranges[name].append((float(x.min()), float(x.max())))
        return x


def _round_weights(weight: Tensor) -> Tensor:
    """Each weight's rounding error is carried to the next. Activations are smooth, so the errors then cancel.

    The widest layers gain little by that, and would take a second longer to load.
    """
    shape = [int(size) for size in weight.shape]
    steps = weight.detach().abs().amax(dim=(1, 2, 3)).clamp(min=1e-5) / WEIGHT_LEVELS
    if shape[0] <= 256:
        totals = (weight.flatten(1) / steps[:, None]).cumsum(dim=1).round()
        levels = torch.cat([totals[:, :1], totals[:, 1:] - totals[:, :-1]], dim=1)
        weight = (levels * steps[:, None]).view(shape)
    zeros = torch.zeros(shape[0], dtype=torch.int32)
    return torch.fake_quantize_per_channel_affine(weight, steps, zeros, 0, -128, 127)


def _on_grid(x: Tensor, low: float, high: float) -> Tensor:
    step = (high - low) / 255
    return torch.fake_quantize_per_tensor_affine(x, step, round(-low / step), 0, 255)


@torch.no_grad()
def export_int8_backbone(photos: Array, folder: Path) -> None:
    """Each range is the mean of those that the photos, uint8 [count, 224, 224, 3], reach two at a time."""
    backbone = Int8Backbone()
    for batch in track(torch.tensor(photos).split(2), "Calibrating"):
        backbone(batch)
    backbone.calibrating = False
    export_backbone(backbone, folder / GRAPHS["int8"])
