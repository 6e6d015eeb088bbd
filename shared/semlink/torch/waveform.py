"""The stages of the OFDM link that touch every symbol, in torch. Each mirrors one in `phy` or `channel`."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from semlink.channel.fading import KNOT_SAMPLES
from semlink.phy.antennas import HALF_POWER


def spread_data(grid: Tensor, num_tx: int) -> Tensor:
    """[batch, symbols, n] data to what each antenna sends, by Alamouti's code: [batch, tx, symbols, n]."""
    if num_tx == 1:
        return grid[:, None]
    first, second = grid[:, 0::2], grid[:, 1::2]
    antennas = [torch.stack(pair, 2) for pair in ((first, -second.conj()), (second, first.conj()))]
    return float(HALF_POWER) * torch.stack(antennas, 1).flatten(2, 3)


def to_samples(grid: Tensor, cyclic_prefix: int) -> Tensor:
    """[..., symbols, subcarriers] values to [..., samples], with cyclic prefixes."""
    body = torch.fft.ifft(grid, norm="ortho")
    return torch.cat([body[..., body.shape[-1] - cyclic_prefix :], body], -1).flatten(-2)


def to_grid(samples: Tensor, num_subcarriers: int, cyclic_prefix: int) -> Tensor:
    """The inverse of `to_samples`."""
    symbols = samples.unflatten(-1, (-1, cyclic_prefix + num_subcarriers))
    return torch.fft.fft(symbols[..., cyclic_prefix:], norm="ortho")


def convolve(samples: Tensor, taps: Tensor) -> Tensor:
    """[batch, tx, n] samples through [batch, rx, tx, knots, delays] taps, to [batch, rx, n].

    One knot is a channel that stands still. More lie `KNOT_SAMPLES` apart, and are joined by straight lines.
    """
    count = samples.shape[-1]
    times = torch.arange(count, device=samples.device)
    knot, share = times // KNOT_SAMPLES, times % KNOT_SAMPLES / KNOT_SAMPLES
    arrived = samples.new_zeros(*taps.shape[:2], count)
    for delay in (taps != 0).flatten(0, 3).any(0).nonzero()[:, 0].tolist():
        tap = taps[..., delay]
        if tap.shape[-1] > 1:
            tap = tap[..., knot] * (1 - share) + tap[..., knot + 1] * share
        arrived = arrived + (tap * pad(samples, (delay, 0))[:, None, :, :count]).sum(2)
    return arrived


def zero_force(received: Tensor, response: Tensor) -> tuple[Tensor, Tensor]:
    """Unbiased symbols and their power gains, each [batch, symbols, n].

    `received` is [batch, rx, symbols, n], and `response` [batch, rx, tx, blocks or 1, n].
    """
    gain = (response.real**2 + response.imag**2).sum((1, 2))
    if response.shape[2] == 1:
        matched = (response[:, :, 0].conj() * received).sum(1)
    else:
        h0, h1 = response[:, :, 0], response[:, :, 1]
        y0, y1 = received[:, :, 0::2], received[:, :, 1::2].conj()
        pair = [(h0.conj() * y0 + h1 * y1).sum(1), (h1.conj() * y0 - h0 * y1).sum(1)]
        matched = torch.stack(pair, 2).flatten(1, 2)
        gain = gain if gain.shape[1] == 1 else gain.repeat_interleave(2, 1)
    return matched * (1 / gain.clamp_min(1e-30)), gain.expand(matched.shape)
