"""Linear analog coding, from which both networks start: block PCA, power loading, and LMMSE scaling."""

import torch
from torch import Tensor

GREY = 0.45
"""About the mean of photographs, in 0..1. A latent of zeros decodes to it."""
DESIGN_SNR = 10.0
"""The linear SNR at which the starting point is the best linear code."""


def principal_axes(vectors: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The `count` strongest axes of [..., size] vectors, as rows, and the RMS value along each."""
    flat = vectors.flatten(0, -2).double()
    powers, axes = torch.linalg.eigh(flat.T @ flat / len(flat))
    return axes.T.flip(0)[:count].float(), powers.flip(0)[:count].clamp_min(1e-8).sqrt().float()


def loading(rms: Tensor) -> Tensor:
    """Gains that give each component a power in proportion to its RMS value, which minimises the total error.

    The loaded components have a mean power of 1.
    """
    return (rms * rms.mean()).rsqrt()


def unloading(rms: Tensor) -> Tensor:
    """The LMMSE gains from noisy loaded components back to their own scale."""
    snr = DESIGN_SNR * rms / rms.mean()
    return snr / (1 + snr) / loading(rms)


def temper_fades(latent: Tensor, snr: Tensor, snr_db: Tensor) -> Tensor:
    """Shrink the values [batch, channels, h, w] whose linear `snr` is below the mean, as LMMSE would.

    On AWGN at `snr_db` this changes nothing, so a decoder trained there can face a deep fade or a missing value.
    """
    mean = 10 ** (snr_db.view(-1, 1, 1, 1) / 10)
    return latent * (snr / (1 + snr) * (1 + mean) / mean).clamp(max=1)
