"""Rapp's amplifier: y = x / (1 + (|x| / A)^2p)^(1/2p)."""

from torch import Tensor
from torch.nn.functional import softplus

from semlink.channel.impairment import BurstContext
from semlink.channel.impairments.amplifier import RappAmplifier

KIND = RappAmplifier


def apply(samples: Tensor, amplifier: RappAmplifier, contexts: list[BurstContext]) -> Tensor:
    """Worked in logarithms, so that no power overflows, and the gradient is finite at zero."""
    drive = (samples.real**2 + samples.imag**2) / amplifier.saturation(contexts[0].link) ** 2
    smoothness = amplifier.config.pa_smoothness
    return samples * (-softplus(smoothness * drive.clamp_min(1e-20).log()) / (2 * smoothness)).exp()
