"""What `Channel`'s two links have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from semlink.channel.spec import ChannelFields
from semlink.errors import InvalidInputError, validated
from semlink.link.csi.state import ChannelState
from semlink.radio.config import RadioConfig

Levels = float | Sequence[float] | Tensor | None
"""SNRs in dB: one for a whole batch, or one for each row."""
LEAST_ENERGY = 2.0**-64
"""The square of the smallest scale that the link's header can carry."""


@dataclass(frozen=True)
class Sounding:
    """A batch of fades, and what tx and rx learned of them before the data goes."""

    snr_db: Tensor
    """The mean SNR that rx reported for each, which is what a served codec gets as `snr_db`: [batch]."""
    num_streams: Tensor
    """How many symbols each may send in one channel use: [batch]."""

    @classmethod
    def of_states(
        cls, states: list[ChannelState], link: RadioConfig, device: torch.device | None, /, **own: Any
    ) -> Self:
        snr_db, counts = zip(*((each.planned_snr_db(link), each.num_streams) for each in states), strict=True)
        return cls(torch.tensor(snr_db, device=device), torch.tensor(counts, device=device), **own)


def checked_snr_db(levels: float | Sequence[float] | Tensor, batch: int) -> list[float]:
    given = true_snr_db(levels, batch, torch.float64).tolist()
    return [validated(ChannelFields, {"snr_db": level}).snr_db for level in given]


def true_snr_db(levels: float | Sequence[float] | Tensor, batch: int, dtype: torch.dtype) -> Tensor:
    """[batch]"""
    snr_db = torch.as_tensor(levels, dtype=dtype).flatten()
    if batch < 1 or len(snr_db) not in (1, batch):
        raise InvalidInputError(f"a batch of {batch} needs one snr_db or one for each, not {len(snr_db)}")
    return snr_db.expand(batch)


def unit_scale(symbols: Tensor) -> Tensor:
    """[batch, 1]: what brings each row to mean energy 1."""
    return (symbols.real**2 + symbols.imag**2).mean(1, keepdim=True).clamp_min(LEAST_ENERGY).sqrt()
