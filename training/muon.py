"""The Muon optimiser (Jordan and others, 2024): momentum, with each step made near-orthogonal.

PyTorch's own works in bfloat16 alone, which triples the time of training on most processors, and
takes one matrix at a time, which leaves a GPU idle.
"""

from collections.abc import Iterable
from itertools import groupby

import torch
from torch import Tensor

_QUINTIC = (3.4445, -4.7750, 2.0315)  # pushes every singular value towards 1
_MOMENTUM = 0.95


def _orthogonalised(matrices: Tensor) -> Tensor:
    a, b, c = _QUINTIC
    X = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    # Each round multiplies X by a polynomial of X Xᵀ, so the rounds need only that small matrix.
    gram = X @ X.mT
    product = identity = torch.eye(X.shape[1], device=X.device)
    for _ in range(5):
        factor = torch.baddbmm(a * identity + b * gram, gram, gram, alpha=c)
        product, gram = factor @ product, factor @ gram @ factor
    return product @ X


class Muon:
    """For matrices that are no taller than they are wide. `rate` may be changed in place."""

    def __init__(self, matrices: Iterable[Tensor], rate: Tensor, decay: float) -> None:
        self._rate, self._decay = rate, decay
        by_shape = groupby(sorted(matrices, key=Tensor.size), Tensor.size)
        self._groups = [list(group) for _, group in by_shape]
        self._velocities = [torch.zeros_like(torch.stack(group)) for group in self._groups]

    @torch.no_grad()
    def step(self) -> None:
        for group, velocity in zip(self._groups, self._velocities, strict=True):
            slopes = torch.stack([matrix.grad for matrix in group])
            velocity.lerp_(slopes, 1 - _MOMENTUM)
            direction = _orthogonalised(slopes.lerp(velocity, _MOMENTUM))
            change = self._rate * (direction + self._decay * torch.stack(group))
            torch._foreach_sub_(group, list(change))
