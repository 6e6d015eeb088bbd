"""What `Channel`'s two links have in common."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from semlink.errors import InvalidInputError

Levels = float | Sequence[float] | Tensor | None
"""SNRs in dB: one for a whole batch, or one for each row."""
LEAST_ENERGY = 2.0**-64
"""The square of the smallest scale that the link's header can carry."""


@dataclass(frozen=True)
class Sounding:
    """A batch of fades, and what tx and rx learned of them before the data goes."""

    snr_db: Tensor
    """The mean SNR that rx reported for each, which is what a served codec gets as `snr_db`: [batch]."""


def true_snr_db(levels: float | Sequence[float] | Tensor, batch: int, dtype: torch.dtype) -> Tensor:
    """[batch]"""
    snr_db = torch.as_tensor(levels, dtype=dtype).flatten()
    if batch < 1 or len(snr_db) not in (1, batch):
        raise InvalidInputError(f"a batch of {batch} needs one snr_db or one for each, not {len(snr_db)}")
    return snr_db.expand(batch)


def unit_scale(symbols: Tensor) -> Tensor:
    """[batch, 1]: what brings each row to mean energy 1."""
    return (symbols.real**2 + symbols.imag**2).mean(1, keepdim=True).clamp_min(LEAST_ENERGY).sqrt()
