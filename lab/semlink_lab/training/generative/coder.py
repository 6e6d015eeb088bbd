"""The networks of `semlink.schemes.generative.coder`, and the channel that they are trained through."""

from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from semlink.schemes.generative import coder
from semlink.schemes.generative.autoencoder import PLANES
from semlink.schemes.generative.plan import MAX_VALUES
from semlink_lab.training.export import export_graph, free_sides
from semlink_lab.training.unet import Residual, zeroed

FINE, COARSE = 64, 128
"""The filters of the layers at the sketch's size, and at the code's."""


class Link(NamedTuple):
    """For each sketch of a batch."""

    values: Tensor
    """How many values are sent for each place of the code. It need not be whole."""
    snr_db: Tensor
    """What tx is told."""
    true_snr_db: Tensor
    faded: Tensor
    """1 where each value has a Rayleigh fade of its own."""


class Gains(nn.Module):
    """A gain for each plane, from the SNR and the rate."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(2, 32), nn.SiLU(), zeroed(nn.Linear(32, width)))

    def forward(self, x: Tensor, values: Tensor, snr_db: Tensor) -> Tensor:
        link = torch.stack([3 * (values / 24).log(), snr_db / 5 - 2], 1)
        return x * self.layers(link).exp()[..., None, None]


def _blocks(width: int, count: int) -> nn.Module:
    return nn.Sequential(*(Residual(width) for _ in range(count)))


class Encoder(nn.Module):
    """A sketch [batch, 7, h, w] to its code [batch, 64, h/2, w/2], with the planes that matter most first."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            nn.Conv2d(PLANES, FINE, 3, padding=1), _blocks(FINE, 2), nn.Conv2d(FINE, COARSE, 2, 2)
        )
        self.coarse = nn.Sequential(_blocks(COARSE, 3), nn.Conv2d(COARSE, MAX_VALUES, 3, padding=1))
        self.inner_gains, self.gains = Gains(COARSE), Gains(MAX_VALUES)

    def forward(self, sketch: Tensor, values: Tensor, snr_db: Tensor) -> Tensor:
        x = self.coarse(self.inner_gains(self.fine(sketch), values, snr_db))
        return self.gains(x.float(), values, snr_db)


class Decoder(nn.Module):
    """The code as it arrived, and then each value's linear SNR, to the sketch."""

    def __init__(self) -> None:
        super().__init__()
        self.gains, self.inner_gains = Gains(MAX_VALUES), Gains(COARSE)
        self.first = nn.Conv2d(2 * MAX_VALUES, COARSE, 3, padding=1)
        self.coarse = nn.Sequential(_blocks(COARSE, 3), nn.Conv2d(COARSE, 4 * FINE, 1), nn.PixelShuffle(2))
        self.fine = nn.Sequential(_blocks(FINE, 4), zeroed(nn.Conv2d(FINE, PLANES, 3, padding=1)))

    def forward(self, heard: Tensor, values: Tensor, snr_db: Tensor) -> Tensor:
        code, snr = heard[:, :MAX_VALUES], heard[:, MAX_VALUES:]
        unknown = 1 / (1 + snr)  # the share of a value's variance that its LMMSE estimate misses
        x = torch.cat([self.gains(code * (1 - unknown), values, snr_db), 1 - unknown.sqrt()], 1)
        x = self.inner_gains(self.first(x), values, snr_db)
        return self.fine(self.coarse(x)).float()


class Coder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.decoder = Encoder(), Decoder()

    def forward(self, sketches: Tensor, link: Link) -> Tensor:
        """What rx makes of them."""
        code = self.encoder(sketches, link.values, link.snr_db)
        values, _, snr_db, faded = (each[:, None, None, None] for each in link)
        sent = torch.arange(MAX_VALUES)[:, None, None] + torch.rand_like(code) < values
        energy = (code.square() * sent).sum((1, 2, 3), keepdim=True) / sent.sum((1, 2, 3), keepdim=True)
        fades = torch.where(faded > 0, torch.empty_like(code).exponential_() + 1e-4, 1)
        snr = 10 ** (snr_db / 10) * fades
        heard = torch.cat(
            [(code * energy.rsqrt() + torch.randn_like(code) * snr.rsqrt()) * sent, snr * sent], 1
        )
        return self.decoder(heard, link.values, link.snr_db)

    def export(self, folder: Path) -> None:
        sizes = free_sides("planes", "output")
        for half, planes, file in (
            (self.encoder, PLANES, coder.ENCODER),
            (self.decoder, 2 * MAX_VALUES, coder.DECODER),
        ):
            inputs = {
                "planes": torch.ones(1, planes, 4, 4),
                "values": torch.ones(1),
                "snr_db": torch.ones(1),
            }
            export_graph(half, inputs, ["output"], folder / file, sizes)
