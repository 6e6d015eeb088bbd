"""The order in which a rate-adaptive SwinJSCC gives up its channels.

Its rate ModNet's gains can saturate, so that many channels' scores tie. Training then teaches the model whatever
order the sort of that day gave the ties, and the checkpoint does not store it. It is found again here, by trying.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from semlink.schemes.jscc.mask import ranking
from semlink.torch.measuring import sample_photos
from semlink_lab.training.jscc.swinjscc import CHANNELS_PER_RATIO, SwinJSCC

COUNTS = (8, 16, 32, 64, 96, 128, 192)
"""Numbers of channels to try. From 32 up, they are those that its authors train for."""
SNR_DB = 7.0
CHANCE_TIES = 2
"""So many channels' scores may tie by chance."""
PROBES = 6
"""Random projections of the picture, from which each channel's effect on it is estimated."""
STRAY_SHARE = 0.01
"""A model sends its first channels if at most this share of those that it chooses are others."""


@dataclass(frozen=True)
class Encoding:
    """The sample photos, encoded for `count` channels."""

    photos: Tensor
    count: int
    latent: Tensor
    scores: np.ndarray
    """[photos, channels]."""

    def chosen(self, order: np.ndarray) -> np.ndarray:
        """[photos, count], best first, with ties going to the channel that comes first in `order`."""
        return np.stack([order[ranking(scores[order])[: self.count]] for scores in self.scores])

    def gates(self, order: np.ndarray) -> Tensor:
        """[photos, channels, 1, 1]: 1 for a channel that is sent, and 0 for any other."""
        return torch.zeros(self.scores.shape).scatter(1, torch.from_numpy(self.chosen(order)), 1)[
            ..., None, None
        ]


def break_ties(model: SwinJSCC) -> bool:
    """If scores tie, renumber the channels in the order that reconstructs best: the link sends a tie's first."""
    encodings, rising = _encodings(model), np.arange(model.channels)
    tied = (np.count_nonzero(each.chosen(rising) != each.chosen(rising[::-1]), 1).min() for each in encodings)
    if max(tied, default=0) <= CHANCE_TIES:
        return False
    widest = encodings[-1]
    worth = widest.latent.square().sum((0, 2, 3)), _cost_of_dropping(model, widest)
    orders = [rising, rising[::-1], *(np.argsort(-each.numpy(), kind="stable") for each in worth)]
    model.renumber(min(orders, key=lambda order: sum(_log_error(model, each, order) for each in encodings)))
    return True


def sends_first_channels(model: SwinJSCC) -> bool:
    """Whether the model's scores fall with the channel's number, so that a mask would say nothing."""
    strays = [each.chosen(np.arange(model.channels)) >= each.count for each in _encodings(model)]
    return bool(np.hstack(strays).mean() <= STRAY_SHARE)


@torch.no_grad()
def _encodings(model: SwinJSCC) -> list[Encoding]:
    device = next(model.parameters()).device
    photos, encodings = sample_photos(model.crop, model.crop).to(device), []
    least = round(model.ratio_range[0] * CHANNELS_PER_RATIO)
    for count in (count for count in COUNTS if least <= count <= model.channels):
        conditions = (
            photos.new_full((len(photos),), value) for value in (SNR_DB, count / CHANNELS_PER_RATIO)
        )
        latent, gains = model.encoder(photos, *conditions)
        encodings.append(Encoding(photos, count, latent, gains.double().sum((2, 3)).numpy(force=True)))
    return encodings


def _decoded(model: SwinJSCC, latent: Tensor) -> Tensor:
    snr = torch.full_like(latent, 10 ** (SNR_DB / 10))
    return model.decoder(latent, snr, torch.full((len(latent),), SNR_DB))


@torch.no_grad()
def _log_error(model: SwinJSCC, encoding: Encoding, order: np.ndarray) -> float:
    """Over AWGN, with the same noise for every order."""
    gates, latent = encoding.gates(order), encoding.latent
    power = (latent * gates).square().mean((1, 2, 3), keepdim=True) * model.channels / encoding.count
    noise = torch.randn(latent.shape, generator=torch.Generator().manual_seed(0))
    decoded = _decoded(model, (latent + noise * (power / 10 ** (SNR_DB / 10)).sqrt()) * gates)
    return (decoded.clamp(0, 1) - encoding.photos).square().mean((1, 2, 3)).log().sum().item()


@torch.enable_grad()
def _cost_of_dropping(model: SwinJSCC, encoding: Encoding) -> Tensor:
    """The squared error that each channel's loss would add, to second order in a gate g on it.

    It is −∂E/∂g + ‖∂x̂/∂g‖². The second term is the mean of (∂(v·x̂)/∂g)² over Gaussian v, place by place.
    """
    rising = np.arange(model.channels)
    candidates = torch.maximum(encoding.gates(rising), encoding.gates(rising[::-1]))
    gates = torch.ones_like(encoding.latent, requires_grad=True)
    decoded = _decoded(model, encoding.latent * candidates * gates)

    def slope(direction: Tensor) -> Tensor:
        return torch.autograd.grad(decoded, gates, direction, retain_graph=True)[0]

    generator = torch.Generator().manual_seed(0)
    curvature = sum(slope(torch.randn(decoded.shape, generator=generator)).square() for _ in range(PROBES))
    return (curvature / PROBES - slope(2 * (decoded.detach() - encoding.photos))).sum((0, 2, 3))
