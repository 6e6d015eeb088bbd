"""Muon (Jordan et al., 2024): momentum, with each layer's update made orthogonal. torch's own takes no convolutions."""

from collections.abc import Iterable

import torch
from torch import Tensor

from semlink_lab.training.precision import has_bfloat16

MOMENTUM, WEIGHT_DECAY = 0.9, 0.03
ROUNDS, POLYNOMIAL = 5, (3.4445, -4.775, 2.0315)
"""Of the Newton-Schulz iteration, which brings every singular value near 1."""


class Muon(torch.optim.Optimizer):
    def __init__(self, weights: Iterable[Tensor]) -> None:
        super().__init__([{"params": list(weights)}], {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in group["params"]:
            if weight.grad is None:
                continue
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
            momentum = self.state[weight]["momentum"].lerp_(weight.grad, 1 - MOMENTUM)
            update = weight.grad.lerp(momentum, MOMENTUM).movedim(1, -1)  # as channels_last lies in memory
            rows, columns = len(update), update[0].numel()
            weight.mul_(1 - WEIGHT_DECAY * group["lr"]).movedim(1, -1).sub_(
                orthogonal(update.flatten(1)).reshape(update.shape),
                alpha=group["lr"] * max(rows / columns, 1) ** 0.5,
            )


def orthogonal(matrix: Tensor) -> Tensor:
    """About U·Vᵀ, for the singular value decomposition U·S·Vᵀ."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonal(matrix.T).T
    x, (a, b, c) = matrix / (matrix.norm() + 1e-9), POLYNOMIAL
    x = x.bfloat16() if has_bfloat16(x.device) else x
    for _ in range(ROUNDS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
