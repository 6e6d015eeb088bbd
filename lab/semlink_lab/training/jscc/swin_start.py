"""Start a SwinJSCC as a linear code: a PCA at each of its four stages, with power loading.

Layer norms stand in the way, since each divides a token by its own spread. So the last two channels of every
token are ballast, +B and −B, so large that the spread hardly depends on the picture. They also take up the sum of
the other channels, which leaves a norm no mean to remove. The blocks start with no effect, and learn the rest.
"""

import math
from typing import cast

import torch
from torch import Tensor, nn

from semlink_lab.training.jscc.linear import GREY, loading, principal_axes, unloading
from semlink_lab.training.jscc.swin_blocks import WINDOW, Block, Merge, Split
from semlink_lab.training.jscc.swinjscc import CHANNELS_PER_RATIO, ModNet, SwinJSCC

SPREAD = 16.0
"""The spread that the ballast gives a token. The picture's own channels have a spread of about 1."""


def delicate(model: SwinJSCC) -> list[nn.Parameter]:
    """The parameters that hold the linear transform or rank the channels, which train more slowly."""
    marks = (".embed.", ".downsample.", ".upsample.", ".rate_modnet.", ".modulators.")
    return [parameter for name, parameter in model.named_parameters() if any(m in name for m in marks)]


@torch.no_grad()
def start_linear(model: SwinJSCC, images: Tensor) -> None:
    """Fit the starting point on [count, 3, h, w] images."""
    for module in model.modules():
        if isinstance(module, Block):
            _silence(module)
        elif isinstance(module, ModNet):
            _level(module)
    values = (images - GREY).permute(0, 2, 3, 1)
    # From a stage's PCA coefficients to its channels in the encoder, and back from those in the decoder.
    to_channels = from_channels = torch.ones(3)
    for stage, width in enumerate(model.shape.widths):
        gathered = Merge.gather(values)
        axes, rms = principal_axes(gathered, min(width - 2, gathered.shape[-1]))
        gains = loading(rms)
        inverse = unloading(rms) if stage == len(model.shape.widths) - 1 else 1 / gains
        # [component, column, row, input channel]
        analysis = (axes * gains[:, None]).unflatten(1, (2, 2, -1)) / to_channels
        synthesis = (axes * inverse[:, None]).unflatten(1, (2, 2, -1)) / from_channels
        if stage == 0:
            _set_embedding(model.encoder.embed, analysis)
        else:
            _set_merge(cast(Merge, model.encoder.layers[stage].downsample), analysis)
        _set_split(cast(Split, model.decoder.layers[-1 - stage].upsample), synthesis, last=stage == 0)
        values, to_channels, from_channels = gathered @ axes.T, gains, inverse
    _set_ends(model)


def _ballast(width: int) -> Tensor:
    ballast = torch.zeros(width)
    ballast[-2:] = torch.tensor([1, -1]) * SPREAD * math.sqrt(width / 2)
    return ballast


def _balanced(rows: Tensor, width: int) -> Tensor:
    """A map's rows, padded to `width` outputs that always sum to zero."""
    full = rows.new_zeros(width, *rows.shape[1:])
    full[: len(rows)] = rows
    full[-2:] = -rows.sum(0) / 2
    return full


def _open(norm: nn.LayerNorm, tokens: int = 1) -> None:
    """Make a norm over `tokens` tokens pass the picture's channels unchanged, and hide the ballast."""
    norm.weight.fill_(SPREAD)
    norm.weight.view(tokens, -1)[:, -2:] = 0


def _silence(block: Block) -> None:
    """No effect yet, and each head looking at one near neighbour."""
    for layer in (block.attn.proj, block.mlp[-1]):
        for parameter in layer.parameters():
            parameter.zero_()
    _open(block.norm1)
    _open(block.norm2)
    steps = torch.arange(1 - WINDOW, WINDOW)
    for head in range(block.attn.heads):
        angle = 2 * math.pi * head / block.attn.heads
        distance = (steps[:, None] - math.cos(angle)) ** 2 + (steps - math.sin(angle)) ** 2
        block.attn.relative_position_bias_table[:, head] = -(2 * distance).clamp(max=8).flatten()


def _level(modnet: ModNet) -> None:
    """A gain of 1/2 everywhere, from layers whose signals neither die nor saturate."""
    for layer in modnet.layers:
        nn.init.orthogonal_(layer.get_parameter("weight"), gain=2)
    for parameter in modnet.layers[-1].parameters():
        parameter.zero_()


def _set_embedding(embed: nn.Conv2d, analysis: Tensor) -> None:
    embed.weight.copy_(_balanced(analysis.permute(0, 3, 2, 1), embed.out_channels))
    embed.get_parameter("bias").copy_(_ballast(embed.out_channels) - GREY * embed.weight.sum((1, 2, 3)))


def _set_merge(merge: Merge, analysis: Tensor) -> None:
    """The norm's last bias is a constant 1, from which the reduction makes new ballast."""
    _open(merge.norm, tokens=4)
    merge.norm.bias[-1] = 1
    weight = merge.reduction.weight.zero_()
    weight.unflatten(1, (2, 2, -1))[..., : analysis.shape[-1]] = _balanced(analysis, len(weight))
    weight[:, -1] = _ballast(len(weight))


def _set_split(split: Split, synthesis: Tensor, last: bool) -> None:
    _open(split.norm)
    split.norm.bias[-1] = 1
    weight = split.increment.weight.zero_().unflatten(0, (-1, 2, 2))
    rows = synthesis.permute(3, 2, 1, 0)
    weight[..., : len(synthesis)] = rows if last else _balanced(rows, len(weight))
    weight[..., -1] = GREY if last else _ballast(len(weight)).view(-1, 1, 1)


def _set_ends(model: SwinJSCC) -> None:
    """Rank the latent's channels by strength, and give the decoder's first tokens their ballast."""
    encoder, decoder, width = model.encoder, model.decoder, model.channels
    rate = encoder.get_submodule("rate_modnet")
    logits = 2 - 4 * torch.arange(width).log1p() / math.log(width)
    rate.get_parameter(f"layers.{model.shape.modnet_depth}.bias").copy_(logits)
    for index in range(model.shape.modnet_depth):
        rate.get_parameter(f"modulators.{index}.0.weight").div_(CHANNELS_PER_RATIO * model.ratio_range[1] / 4)
    _open(encoder.norm)
    encoder.norm.weight.mul_(4 / logits.sigmoid())
    first = decoder.layers[0].get_submodule("blocks.0")
    first.get_parameter("attn.proj.bias").copy_(_ballast(width))
    first.get_parameter("norm1.weight").fill_(1)
