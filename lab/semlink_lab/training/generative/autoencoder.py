"""Stable Diffusion's autoencoder (Rombach et al., 2022) in torch, on the checkpoint's tensors."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from semlink.models.checkpoints import SD_VAE
from semlink.schemes.generative import autoencoder
from semlink_lab.training.export import Pretrained, export_graph, free_sides
from semlink_lab.training.precision import quick_dtype

STAGES, GROUPS, NORM_EPSILON = 4, 32, 1e-6
LATENT_SCALE = 0.18215
"""Its authors' factor, which brings the latent's variance to about 1."""


class Half(Pretrained):
    """The checkpoint's tensors under some prefixes, and the layers built from them."""

    def __init__(self, prefixes: tuple[str, ...]) -> None:
        super().__init__(SD_VAE, prefixes)

    def quickened(self) -> "Half":
        """For training: in bfloat16 where the CPU is quick at that."""
        return self.to(quick_dtype(), memory_format=torch.channels_last)  # type: ignore[call-overload]

    def conv(self, name: str, x: Tensor) -> Tensor:
        weight, bias = self.pair(name)
        return functional.conv2d(x.to(weight.dtype), weight, bias, padding=int(weight.shape[-1]) // 2)

    def norm(self, name: str, x: Tensor) -> Tensor:
        return functional.group_norm(x, GROUPS, *self.pair(name), NORM_EPSILON)

    def residual(self, name: str, x: Tensor) -> Tensor:
        y = self.conv(f"{name}.conv1", functional.silu(self.norm(f"{name}.norm1", x)))
        y = self.conv(f"{name}.conv2", functional.silu(self.norm(f"{name}.norm2", y)))
        widens = hasattr(self.get_submodule(name), "conv_shortcut")
        return y + (self.conv(f"{name}.conv_shortcut", x) if widens else x)

    def middle(self, name: str, x: Tensor) -> Tensor:
        """Attention over the whole tile, between two residual blocks."""
        x, attention = self.residual(f"{name}.resnets.0", x), f"{name}.attentions.0"
        places = self.norm(f"{attention}.group_norm", x).flatten(2).transpose(1, 2)
        query, key, value = (
            functional.linear(places, *self.pair(f"{attention}.{part}"))[:, None]
            for part in ("query", "key", "value")
        )
        y = functional.scaled_dot_product_attention(query, key, value)[:, 0]
        y = functional.linear(y, *self.pair(f"{attention}.proj_attn")).transpose(1, 2)
        return self.residual(f"{name}.resnets.1", x + y.reshape(x.shape))

    def last(self, name: str, x: Tensor) -> Tensor:
        return self.conv(f"{name}.conv_out", functional.silu(self.norm(f"{name}.conv_norm_out", x)))


class Encoder(Half):
    """Pictures [batch, 3, H, W] in 0..1 to their latents' means [batch, 4, H/8, W/8]."""

    def __init__(self) -> None:
        super().__init__(autoencoder.ENCODER.prefixes)

    def forward(self, pixels: Tensor) -> Tensor:
        x = self.conv("encoder.conv_in", 2 * pixels - 1)
        for stage in range(STAGES):
            name = f"encoder.down_blocks.{stage}"
            for block in range(2):
                x = self.residual(f"{name}.resnets.{block}", x)
            if stage < STAGES - 1:
                padded = functional.pad(x, (0, 1, 0, 1))
                x = functional.conv2d(padded, *self.pair(f"{name}.downsamplers.0.conv"), stride=2)
        moments = self.conv("quant_conv", self.last("encoder", self.middle("encoder.mid_block", x)))
        return LATENT_SCALE * moments[:, : autoencoder.LATENT_PLANES].float()


class Decoder(Half):
    """Latents to pictures, which may pass 0 and 1."""

    def __init__(self) -> None:
        super().__init__(autoencoder.DECODER.prefixes)

    def forward(self, latent: Tensor) -> Tensor:
        x = self.conv("decoder.conv_in", self.conv("post_quant_conv", latent / LATENT_SCALE))
        x = self.middle("decoder.mid_block", x)
        for stage in range(STAGES):
            name = f"decoder.up_blocks.{stage}"
            for block in range(3):
                x = self.residual(f"{name}.resnets.{block}", x)
            if stage < STAGES - 1:
                x = self.conv(f"{name}.upsamplers.0.conv", functional.interpolate(x, scale_factor=2))
        return (self.last("decoder", x).float() + 1) / 2


def export_autoencoder(folder: Path) -> None:
    for module, half, example in (
        (Encoder(), autoencoder.ENCODER, torch.zeros(1, 3, 16, 24)),
        (Decoder(), autoencoder.DECODER, torch.zeros(1, autoencoder.LATENT_PLANES, 2, 3)),
    ):
        sizes = free_sides("input", "output")
        export_graph(module, {"input": example}, ["output"], folder / half.file, sizes, module.state_dict())
