"""The training loop of the small networks on pictures: Muon and Adam, and the best weights by validation."""

import math
import sys
from collections.abc import Callable
from copy import deepcopy

import torch
from torch import Tensor, nn

from semlink_lab.training import progress
from semlink_lab.training.muon import Muon

WARM_UP_STEPS, VALIDATIONS = 30, 10
DECAY_SHARE = 0.6
"""The learning rate falls to zero over this last share of the steps."""
MUON_WIDTH, MUON_SHARE = 32, 4
"""Muon takes the convolutions with at least so many inputs and outputs, at so many times Adam's learning rate."""


def pace(step: int, steps: int) -> float:
    """The share of the full learning rate at this step, counted from 1."""
    return min(1, step / WARM_UP_STEPS, (steps + 1 - step) / (DECAY_SHARE * steps))


def fit(
    network: nn.Module,
    loss: Callable[[], Tensor],
    validate: Callable[[], float],
    steps: int,
    learning_rate: float,
    stage: str,
) -> None:
    """`loss` is that of a fresh batch. Both it and `validate` are better when low."""
    matrices = [each for each in network.parameters() if each.ndim == 4 and min(each.shape[:2]) >= MUON_WIDTH]
    others = [each for each in network.parameters() if all(each is not matrix for matrix in matrices)]
    optimisers = {torch.optim.Adam(others, betas=(0.9, 0.99), fused=True): 1, Muon(matrices): MUON_SHARE}
    lowest, best = math.inf, network.state_dict()
    for step in progress.steps(range(1, steps + 1), stage):
        network.train().zero_grad()
        loss().backward(inputs=list(network.parameters()))
        nn.utils.clip_grad_norm_(network.parameters(), 1.0, error_if_nonfinite=True)
        for optimiser, share in optimisers.items():
            optimiser.param_groups[0]["lr"] = learning_rate * pace(step, steps) * share
            optimiser.step()
        if (steps - step) % math.ceil(steps / VALIDATIONS) == 0:
            network.eval()
            with torch.no_grad(), torch.random.fork_rng([]):
                torch.manual_seed(0)  # each validation meets the same noise
                score = validate()
            print(f"{stage}: {score:.4f} in validation at step {step:,}", file=sys.stderr)
            if score < lowest:
                lowest, best = score, deepcopy(network.state_dict())
    network.load_state_dict(best)
