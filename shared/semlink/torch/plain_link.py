"""`Channel`'s plain link, y = hx + n. It is all torch on the symbols' device, and never waits for that device."""

from dataclasses import dataclass

import torch
from torch import Tensor

from semlink.channel.plain import fading_of
from semlink.phy.flat_fading import LEAST_GAIN, line_of_sight_and_scatter
from semlink.phy.paths import MAX_SNR
from semlink.session.setup import Setup
from semlink.torch.draws import Draws
from semlink.torch.sounding import Levels, Sounding, true_snr_db, unit_scale


@dataclass(frozen=True)
class PlainSounding(Sounding):
    noise: Tensor
    """The true variance of each row's noise: [batch, 1]."""
    gains: Tensor | None
    """Each row's h, [batch, 1]. Fast fading is drawn with the symbols."""


class PlainLink:
    Sounding = PlainSounding

    def __init__(self, setup: Setup, seed: int | None) -> None:
        self.link, self.fading, self.is_noisy = (
            setup.link,
            fading_of(setup.channel),
            setup.channel.channel != "ideal",
        )
        self._draws = None if seed is None else Draws(seed)

    def sound(self, batch: int, snr_db: Levels, device: torch.device | None) -> PlainSounding:
        fading, link = self.fading, self.link
        mean_db = true_snr_db(fading.snr_db if snr_db is None else snr_db, batch, torch.float32).to(device)
        gains, told_db = None if fading.is_fast else self._gains((batch, 1), mean_db.device), mean_db
        if link.csi == "none":
            told_db = torch.full_like(mean_db, link.assumed_snr_db)
        elif link.csi == "perfect" and gains is not None:
            told_db = mean_db + 10 * _power(gains[:, 0]).clamp_min(LEAST_GAIN).log10()
        return PlainSounding(
            told_db,
            torch.ones_like(told_db, dtype=torch.int64),
            self.is_noisy * 10 ** (-mean_db[:, None] / 10),
            gains,
        )

    def send(self, symbols: Tensor, sounding: PlainSounding) -> tuple[Tensor, Tensor]:
        """complex64 [batch, n] through the channel and the equaliser."""
        device, scale = symbols.device, unit_scale(symbols)
        noise = sounding.noise.to(device)
        gains = self._fast_gains(symbols) if sounding.gains is None else sounding.gains.to(device)
        arrived = gains * symbols / scale + noise.sqrt() * self._normal(symbols.shape, device)
        gain = _power(gains).clamp_min(LEAST_GAIN)
        if self.link.equaliser != "none":
            arrived = arrived * gains.conj() / (gain + noise if self.link.equaliser == "mmse" else gain)
        snr = (gain / noise.clamp_min(1 / MAX_SNR)).clamp(max=MAX_SNR)
        return arrived * scale, snr.expand(symbols.shape).contiguous()

    def _fast_gains(self, symbols: Tensor) -> Tensor:
        gains = self._gains(symbols.shape, symbols.device)
        return (
            gains.gather(1, _power(gains).argsort(1, descending=True)) if self.link.sorts_by_gain else gains
        )

    def _gains(self, shape: tuple[int, ...], device: torch.device) -> Tensor:
        fixed, scattered = line_of_sight_and_scatter(self.fading.k_factor)
        return fixed + scattered * self._normal(shape, device)

    def _normal(self, shape: tuple[int, ...], device: torch.device) -> Tensor:
        if not self._draws:  # given any generator, even None, randn does not compile for shapes that vary
            return torch.randn(shape, dtype=torch.complex64, device=device)
        return torch.randn(
            shape, dtype=torch.complex64, device=device, generator=self._draws.generator(device)
        )


def _power(values: Tensor) -> Tensor:
    return values.real**2 + values.imag**2
