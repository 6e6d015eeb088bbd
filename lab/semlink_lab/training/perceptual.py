"""Losses for how a picture looks: LPIPS, and a critic that tells real texture from drawn, both on VGG-16's features."""

import onnx
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from semlink.models.checkpoints import VGG, fetch
from semlink.sources.image import lpips, vgg
from semlink_lab.training.precision import quick_dtype, quick_precision
from semlink_lab.training.vgg import CHANNELS, VggStage

Features = list[Tensor]
"""Of each stage, with each place's vector at length 1."""
CRITIC_WIDTH, CRITIC_RATE = 64, 1e-3
CRITIC_STRIDES = (4, 2, 1, 1)
"""On each of the first four stages, which are those that it judges."""


class Perception(nn.Module):
    """VGG-16, and the weights of the shipped LPIPS."""

    def __init__(self) -> None:
        super().__init__()
        self.stages = [VggStage(number).requires_grad_(False) for number in range(len(vgg.STAGES))]
        pretrained, self.weights = load_file(fetch(VGG)), list[Tensor]()
        for number, stage in enumerate(self.stages):
            stage.load_state_dict({name: pretrained[name] for name in stage.state_dict()})
            stage.to(quick_dtype(), memory_format=torch.channels_last)  # type: ignore[call-overload]
            graph = onnx.load(lpips.FOLDER / vgg.graph_file(number), load_external_data=False).graph
            (own,) = (each for each in graph.initializer if each.name == "weights")
            self.weights.append(torch.tensor(onnx.numpy_helper.to_array(own)).flatten())

    def forward(self, pictures: Tensor) -> Features:
        """From [batch, 3, H, W] in 0..1."""
        x, found = 255 * pictures.contiguous(memory_format=torch.channels_last), []
        for number, stage in enumerate(self.stages):
            with quick_precision():
                x = stage.convolve(functional.max_pool2d(x, 2) if number else x)
            found.append(x * (x.square().sum(1, keepdim=True) + 1e-8).rsqrt())
        return found

    def distance(self, a: Features, b: Features) -> Tensor:
        """Each picture's LPIPS."""
        means = ((x - y).square().mean((2, 3), dtype=torch.float32) for x, y in zip(a, b, strict=True))
        return torch.stack([mean @ each for mean, each in zip(means, self.weights, strict=True)]).sum(0)


class Critic(nn.Module):
    """A verdict on each small region of some feature maps, by the least-squares loss of Mao et al. (2017).

    On pretrained features it learns in a few hundred steps, as in Projected GANs (Sauer et al., 2021).
    """

    def __init__(self) -> None:
        super().__init__()
        self.heads = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(width, CRITIC_WIDTH, stride, stride),
                nn.LeakyReLU(0.2),
                nn.Conv2d(CRITIC_WIDTH, CRITIC_WIDTH, 3, padding=1),
                nn.LeakyReLU(0.2),
                nn.Conv2d(CRITIC_WIDTH, 1, 1),
            )
            for width, stride in zip(CHANNELS[1:], CRITIC_STRIDES, strict=False)
        ).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimiser = torch.optim.Adam(self.parameters(), CRITIC_RATE, betas=(0.5, 0.99), fused=True)

    def forward(self, features: Features, wanted: float) -> Tensor:
        """The mean square by which its verdicts miss the wanted one: 1 for real, and 0 for drawn."""
        with quick_precision():
            verdicts = [head(x * x.shape[1] ** 0.5) for head, x in zip(self.heads, features, strict=False)]
        return torch.stack([(each.float() - wanted).square().mean() for each in verdicts]).mean()

    def learn(self, real: Features, drawn: Features) -> None:
        self.optimiser.zero_grad()
        (self(real, 1) + self([each.detach() for each in drawn], 0)).backward()
        self.optimiser.step()
