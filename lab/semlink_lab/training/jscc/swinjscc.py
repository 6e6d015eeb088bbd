"""SwinJSCC (Yang et al., 2024): four Swin stages each way, and ModNets that adapt the latent to SNR and rate."""

from collections import OrderedDict
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from semlink_lab.training.jscc.linear import temper_fades
from semlink_lab.training.jscc.swin_blocks import WINDOW, Block, Merge, Split

STRIDE = 16
CHANNELS_PER_RATIO = 2 * 3 * STRIDE**2
"""A bandwidth ratio of 1 would be this many real latent channels."""


@dataclass(frozen=True)
class Shape:
    """The size of a SwinJSCC. The defaults are the authors' base model with both ModNets."""

    widths: tuple[int, ...] = (128, 192, 256, 320)
    depths: tuple[int, ...] = (2, 2, 6, 2)
    heads: tuple[int, ...] = (4, 6, 8, 10)
    expansion: int = 4
    """How much wider an MLP is than its tokens."""
    modnet_width: int = 480
    modnet_depth: int = 7
    fixed_channels: int | None = None
    """The latent channels of a model for one rate, which has no rate ModNet."""
    adapts_to_snr: bool = True
    """Each end has an SNR ModNet."""
    snr_range_db: tuple[float, float] = (1.0, 13.0)
    ratio_range: tuple[float, float] = (1 / 48, 1 / 8)
    """What training draws from. Outside them, the networks are told the nearer end."""

    def stage(self, index: int) -> nn.Sequential:
        width, heads = self.widths[index], self.heads[index]
        shifts = (block % 2 * WINDOW // 2 for block in range(self.depths[index]))
        return nn.Sequential(*(Block(width, heads, self.expansion, shift) for shift in shifts))


class ModNet(nn.Module):
    """A gain from 0 to 1 for each value of the tokens, from the token itself and one number: the SNR or the rate."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        widths = [shape.widths[-1], *[shape.modnet_width] * shape.modnet_depth, shape.widths[-1]]
        self.layers = nn.ModuleList(map(nn.Linear, widths, widths[1:]))
        self.modulators = nn.ModuleList(self._modulator(width) for width in widths[1:-1])

    @staticmethod
    def _modulator(width: int) -> nn.Sequential:
        inner = [nn.Linear(1, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()]
        return nn.Sequential(*inner, nn.Linear(width, width), nn.Sigmoid())

    def forward(self, tokens: Tensor, condition: Tensor) -> Tensor:
        x = tokens.detach()
        for layer, modulator in zip(self.layers, self.modulators, strict=False):
            x = layer(x) * modulator(condition.view(-1, 1, 1, 1))
        return self.layers[-1](x).float().sigmoid()


class Encoder(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.snr_range_db, widths = shape.snr_range_db, shape.widths
        self.embed = nn.Conv2d(3, widths[0], 2, 2)
        downs = [nn.Identity(), *map(Merge, widths, widths[1:])]
        self.layers = nn.Sequential(
            *(
                nn.Sequential(OrderedDict(downsample=down, blocks=shape.stage(i)))
                for i, down in enumerate(downs)
            )
        )
        self.norm = nn.LayerNorm(widths[-1])
        self.snr_modnet = ModNet(shape) if shape.adapts_to_snr else None

    def tokens(self, image: Tensor, snr_db: Tensor) -> Tensor:
        with torch.autocast(image.device.type, enabled=False):
            x = self.embed(image).permute(0, 2, 3, 1)
        x = self.norm(self.layers(x))
        return x * self.snr_modnet(x, snr_db.clamp(*self.snr_range_db)) if self.snr_modnet else x


class FixedRateEncoder(Encoder):
    def __init__(self, shape: Shape, channels: int) -> None:
        super().__init__(shape)
        self.head = nn.Linear(shape.widths[-1], channels)

    def forward(self, image: Tensor, snr_db: Tensor) -> Tensor:
        return self.head(self.tokens(image, snr_db)).permute(0, 3, 1, 2)


class AdaptiveEncoder(Encoder):
    order: Tensor
    """The network's own channel behind each of the latent's."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.rate_modnet, self.ratio_range = ModNet(shape), shape.ratio_range
        self.register_buffer("order", torch.arange(shape.widths[-1]), persistent=False)

    def forward(self, image: Tensor, snr_db: Tensor, bandwidth_ratio: Tensor) -> tuple[Tensor, Tensor]:
        """The latent, and its gains. The channels with the largest sums of gains are the ones to send."""
        x = self.tokens(image, snr_db)
        gains = self.rate_modnet(x, CHANNELS_PER_RATIO * bandwidth_ratio.clamp(*self.ratio_range))
        return (x * gains)[..., self.order].permute(0, 3, 1, 2), gains[..., self.order].permute(0, 3, 1, 2)


class Decoder(nn.Module):
    places: Tensor
    """Where each of the network's own channels is in the latent."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.snr_range_db, widths = shape.snr_range_db, (3, *shape.widths)
        self.head = nn.Linear(shape.fixed_channels, widths[-1]) if shape.fixed_channels else nn.Identity()
        self.snr_modnet = ModNet(shape) if shape.adapts_to_snr else None
        self.register_buffer("places", torch.arange(shape.fixed_channels or widths[-1]), persistent=False)
        self.layers = nn.Sequential(
            *(
                nn.Sequential(OrderedDict(blocks=shape.stage(i), upsample=Split(widths[i + 1], widths[i])))
                for i in reversed(range(len(shape.widths)))
            )
        )

    def forward(self, latent: Tensor, snr: Tensor, snr_db: Tensor) -> Tensor:
        x = self.head(temper_fades(latent, snr, snr_db).permute(0, 2, 3, 1)[..., self.places])
        if self.snr_modnet:
            x = x * self.snr_modnet(x, snr_db.clamp(*self.snr_range_db))
        return self.layers(x).permute(0, 3, 1, 2)


class SwinJSCC(nn.Module):
    stride = STRIDE
    crop = STRIDE * WINDOW

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape, self.ratio_range = shape, shape.ratio_range
        self.channels = shape.fixed_channels or shape.widths[-1]
        self.encoder = (
            FixedRateEncoder(shape, self.channels) if shape.fixed_channels else AdaptiveEncoder(shape)
        )
        self.decoder = Decoder(shape)

    def renumber(self, order: np.ndarray) -> None:
        """Put the latent's channels in this order, at both ends of a rate-adaptive model."""
        own = self.encoder.get_buffer("order")
        own.copy_(own[order.tolist()])
        self.decoder.places.copy_(own.argsort())
