"""IQ imbalance: y = μ·x + ν·conj(x)."""

from torch import Tensor

from semlink.channel.impairment import BurstContext
from semlink.channel.impairments.iq_imbalance import IqImbalance

KIND = IqImbalance


def apply(samples: Tensor, imbalance: IqImbalance, contexts: list[BurstContext]) -> Tensor:
    direct, image = imbalance.coefficients()
    return direct * samples + image * samples.conj()
