"""Phase noise: y[n] = x[n] · exp(jθ[n]), with the emulator's own random walk for each row."""

import numpy as np
import torch

from semlink.channel.impairment import BurstContext
from semlink.channel.impairments.phase_noise import PhaseNoise

KIND = PhaseNoise


def apply(samples: torch.Tensor, noise: PhaseNoise, contexts: list[BurstContext]) -> torch.Tensor:
    carrier = np.ones((1, samples.shape[2]), np.complex64)
    walks = np.stack([noise.run(carrier, context) for context in contexts])
    return samples * torch.as_tensor(walks, device=samples.device)
