"""The Muon optimiser (Jordan and others, 2024): momentum, with each step made near-orthogonal.

PyTorch's own works in bfloat16 alone, which triples the time of training on most processors.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_QUINTIC = (3.4445, -4.7750, 2.0315)  # pushes every singular value towards 1
_MOMENTUM = 0.95


def _orthogonalised(matrix: Tensor) -> Tensor:
    a, b, c = _QUINTIC
    X = matrix / matrix.norm().clamp(min=1e-7)
    # Each round multiplies X by a polynomial of X Xᵀ, so the rounds need only that small matrix.
    gram = X @ X.T
    product = identity = torch.eye(len(X), device=X.device)
    for _ in range(5):
        factor = a * identity + b * gram + c * gram @ gram
        product, gram = factor @ product, factor @ gram @ factor
    return product @ X


class Muon(torch.optim.Optimizer):
    """For matrices that are no taller than they are wide."""

    def __init__(self, matrices: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for matrix in group["params"]:
            velocity = self.state[matrix].setdefault("velocity", torch.zeros_like(matrix))
            velocity.lerp_(matrix.grad, 1 - _MOMENTUM)
            matrix.mul_(1 - group["lr"] * group["weight_decay"])
            matrix.sub_(_orthogonalised(matrix.grad.lerp(velocity, _MOMENTUM)), alpha=group["lr"])
