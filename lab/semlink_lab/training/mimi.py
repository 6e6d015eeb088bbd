"""Mimi's encoder and decoder (Défossez et al., 2024) in torch, a chunk at a time, on the checkpoint's tensors.

Every layer is causal. Each takes the end of its input in the chunk before as a state, so chunks join exactly.
"""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from semlink.models.checkpoints import MIMI
from semlink.schemes.speech.mimi import networks
from semlink_lab.training.export import Pretrained, export_graph

STRIDES = (4, 5, 6, 8)
LAYERS, HEADS, HEAD_WIDTH = 8, 8, 64
WINDOW = 250
"""A step attends to so many, itself included."""
ROPE_BASE, NORM_EPSILON = 10_000.0, 1e-5


class Streaming(Pretrained):
    """The checkpoint's tensors under some prefixes, and the causal layers built from them."""

    def __init__(self, prefixes: tuple[str, ...]) -> None:
        super().__init__(MIMI, prefixes)
        self.past: list[Tensor] = []
        self.kept: list[Tensor] = []
        self.growing: set[int] = set()
        """The positions of the states that start empty. The others start as zeros."""

    def forward(self, chunk: Tensor, *states: Tensor) -> Sequence[Tensor]:
        """The output, and the states for the next chunk."""
        self.past, self.kept = list(states), []
        return self.run(chunk), *self.kept

    def run(self, chunk: Tensor) -> Tensor:
        raise NotImplementedError

    def with_past(self, x: Tensor, steps: int, growing: bool = False) -> Tensor:
        """[any, channels, time], with up to so many earlier steps before it."""
        if growing:
            self.growing.add(len(self.kept))
        past = self.past.pop(0) if self.past else x.new_zeros(*x.shape[:2], 0 if growing else steps)
        joined = torch.cat([past, x], -1)
        self.kept.append(joined[..., -steps:])
        return joined

    def conv(self, name: str, x: Tensor, kernel: int, stride: int = 1) -> Tensor:
        x = self.with_past(x, kernel - stride) if kernel > stride else x
        return functional.conv1d(x, *self.pair(f"{name}.conv"), stride)

    def transposed_conv(self, name: str, x: Tensor, stride: int) -> Tensor:
        return functional.conv_transpose1d(self.with_past(x, 1), *self.pair(f"{name}.conv"), stride, stride)

    def residual(self, name: str, x: Tensor) -> Tensor:
        y = self.conv(f"{name}.block.1", functional.elu(x), 3)
        return x + self.conv(f"{name}.block.3", functional.elu(y), 1)

    def linear(self, name: str, x: Tensor) -> Tensor:
        """With a bias this exports as Gemm, which needs no transposed copy of the weights."""
        return functional.linear(x, self.get_parameter(f"{name}.weight"), torch.zeros(1))

    def norm(self, name: str, x: Tensor) -> Tensor:
        return functional.layer_norm(x, (networks.WIDTH,), *self.pair(name), NORM_EPSILON)

    def transformer(self, name: str, x: Tensor) -> Tensor:
        """[1, 512, time] to the same. Rotary positions are relative, so they count from the earliest step kept."""
        places = torch.arange(self.with_past(x[:, :1], WINDOW - 1, growing=True).shape[-1])
        x = x[0].T
        angles = ROPE_BASE ** (-torch.arange(0, HEAD_WIDTH, 2)[:, None] / HEAD_WIDTH) * places
        cos, sin = angles.cos(), angles.sin()
        ages = places[-x.shape[0] :, None] - places
        mask = torch.where((ages >= 0) & (ages < WINDOW), 0.0, -torch.inf)
        own_cos, own_sin = cos[:, -x.shape[0] :], sin[:, -x.shape[0] :]
        for depth in range(LAYERS):
            layer = f"{name}.layers.{depth}"
            y = self.norm(f"{layer}.input_layernorm", x)
            query, key, value = (
                self.linear(f"{layer}.self_attn.{part}_proj", y).T.reshape(HEADS, HEAD_WIDTH, -1)
                for part in "qkv"
            )
            key, value = (self.with_past(each, WINDOW - 1, growing=True) for each in (key, value))
            scores = _rotated(query, own_cos, own_sin).transpose(1, 2) @ _rotated(key, cos, sin)
            y = (scores * HEAD_WIDTH**-0.5 + mask).softmax(-1) @ value.transpose(1, 2)
            y = self.linear(f"{layer}.self_attn.o_proj", y.transpose(0, 1).reshape(-1, networks.WIDTH))
            x = x + self.get_parameter(f"{layer}.self_attn_layer_scale.scale") * y
            y = self.linear(f"{layer}.mlp.fc1", self.norm(f"{layer}.post_attention_layernorm", x))
            y = self.linear(f"{layer}.mlp.fc2", functional.gelu(y))
            x = x + self.get_parameter(f"{layer}.mlp_layer_scale.scale") * y
        return x.T[None]


def _rotated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x[:, : HEAD_WIDTH // 2], x[:, HEAD_WIDTH // 2 :]
    return torch.cat([first * cos - second * sin, second * cos + first * sin], 1)


class Encoder(Streaming):
    """Samples [1,920 · frames] to latents [frames, 512]."""

    def run(self, chunk: Tensor) -> Tensor:
        x = self.conv("encoder.layers.0", chunk[None, None], 7)
        for stage, stride in enumerate(STRIDES):
            x = functional.elu(self.residual(f"encoder.layers.{3 * stage + 1}", x))
            x = self.conv(f"encoder.layers.{3 * stage + 3}", x, 2 * stride, stride)
        x = self.transformer("encoder_transformer", self.conv("encoder.layers.14", functional.elu(x), 3))
        joined = self.with_past(x, 2, growing=True)
        # Before the clip's start, this layer repeats the first step.
        x = torch.cat([joined[..., :1], joined[..., :1], joined], -1)[..., -x.shape[-1] - 2 :]
        return functional.conv1d(x, self.get_parameter("downsample.conv.weight"), stride=2)[0].T


class Decoder(Streaming):
    """Latents [frames, 512] to samples [1,920 · frames]."""

    def run(self, chunk: Tensor) -> Tensor:
        x, weight = self.with_past(chunk.T[None], 1), self.get_parameter("upsample.conv.weight")
        x = functional.conv_transpose1d(x, weight, stride=2, padding=2, groups=networks.WIDTH)
        x = self.conv("decoder.layers.0", self.transformer("decoder_transformer", x), 7)
        for stage, stride in enumerate(reversed(STRIDES)):
            x = self.transposed_conv(f"decoder.layers.{3 * stage + 2}", functional.elu(x), stride)
            x = self.residual(f"decoder.layers.{3 * stage + 3}", x)
        return self.conv("decoder.layers.14", functional.elu(x), 3)[0, 0]


def export_mimi(folder: Path) -> None:
    for kind, half, chunk in (
        (Encoder, networks.ENCODER, torch.zeros(3 * networks.FRAME_SAMPLES)),
        (Decoder, networks.DECODER, torch.zeros(3, networks.WIDTH)),
    ):
        module = kind(half.prefixes)
        states = {f"state{number}": state for number, state in enumerate(module(chunk)[1:])}
        axes = {f"state{number}": {2: f"steps{number}"} for number in module.growing}
        export_graph(
            module,
            {"chunk": chunk} | states,
            ["output", *(f"next_{name}" for name in states)],
            folder / half.file,
            {"chunk": {0: "input_length"}, "output": {0: "output_length"}} | axes,
            external=module.state_dict(),
        )
