"""Export DISTS's graphs, which name VGG-16's weights, and its authors' α and β."""

from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn

from semlink.sources.image.dists import WEIGHTS_FILE
from semlink.sources.image.vgg import STAGES
from semlink_lab.training.vgg import CHANNELS, VggStage

HANN_TAPS = (0.25, 0.5, 0.25)
EPSILON = 1e-12
"""The authors add this under the root of their L2 pooling."""


class Stage(VggStage):
    """Two pictures' inputs to each row's mean and variance of x, y and x − y, [2, 3, maps, H], and the pooled features.

    The first stage's maps begin with the pictures' own colours, from 0 to 1.
    """

    def __init__(self, number: int) -> None:
        super().__init__(number)
        taps, channels = torch.tensor(HANN_TAPS), CHANNELS[number + 1]
        self.window = nn.Conv2d(channels, channels, 3, stride=2, padding=1, groups=channels, bias=False)
        self.window.weight.data[:] = torch.outer(taps, taps)

    def forward(self, inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        features = self.convolve(inputs)
        moments = _row_moments(features)
        if self.number == 0:
            moments = torch.cat([_row_moments(inputs / 255), moments], dim=2)
        return moments, (self.window(features * features) + EPSILON).sqrt()


def _row_moments(pair: torch.Tensor) -> torch.Tensor:
    moments = []
    for maps in (pair, pair[:1] - pair[1:]):
        means = maps.mean(dim=3, keepdim=True)
        centred = maps - means
        moments.append(torch.stack([means[..., 0], (centred * centred).mean(dim=3)]))
    return torch.cat(moments, dim=1)


def export_dists(weights: Path, folder: Path) -> None:
    """`weights` is weights.pt of the package `DISTS-pytorch`."""
    learned = torch.load(weights, map_location="cpu", weights_only=True)
    total = learned["alpha"].sum() + learned["beta"].sum()
    for number in range(len(STAGES)):
        Stage(number).export(["moments", "pooled"], folder)
    scaled = {name: (learned[name] / total).detach().flatten() for name in ("alpha", "beta")}
    save_file(scaled, folder / WEIGHTS_FILE)
