"""The blind network's loss."""

from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from gpdenoise import grain
from training.blind.diet import BlindDiet
from training.blind.net import BlindNet, Seen
from training.loop import DEVICE, Course, mixed_precision
from training.pool import Sampler

_SIDE, _SIMULATED_SIDE = 192, 208
_LEAST_ERROR = 0.002  # as a share of the noise's variance: less than this is not worth chasing
_WEIGHTS = (0.65, 0.35, 0.25)  # of the terms of the loss


def _sampler(data: Path, validation: bool) -> Sampler:
    diet = BlindDiet(data, validation=validation)
    return lambda rng, channels: (diet.pair(rng, _SIMULATED_SIDE, channels),)


@cache
def _octave_filters(side: int) -> Tensor:
    shares = grain.octave_shares((side, side))[..., : side // 2 + 1]
    return torch.from_numpy(np.sqrt(shares, dtype=np.float32)).to(DEVICE)


def _losses(removed: Tensor, log_variances: Tensor, noise: Tensor) -> tuple[Tensor, ...]:
    """Each crop's log error, as a whole and cell by cell, and the misfit of the variances."""
    error, power = (F.avg_pool2d(x.square(), 4) for x in (removed - noise, noise))
    floored = (error + _LEAST_ERROR * power).mean(1, keepdim=True)
    whole = floored.mean((1, 2, 3), keepdim=True) + 1e-6
    cells = (F.avg_pool2d(floored, 4) + 0.02 * whole).log().mean((1, 2, 3))
    filters = _octave_filters(noise.shape[-1])
    octaves = torch.fft.irfft2(torch.fft.rfft2(noise)[:, None] * filters[:, None]).flatten(1, 2)
    least = 1e-3 * whole.detach()
    found = torch.cat([error.detach(), power, F.avg_pool2d(octaves.square(), 4)], 1) + least
    excess = found.log() - torch.logaddexp(log_variances, least.log())
    # A Gaussian likelihood, whose pull stops growing where a variance is far too small.
    misfit = excess.clamp(max=3).exp() + 20 * (excess - 3).clamp(min=0) - excess
    planes = noise.shape[1]
    misfit = misfit.mean((1, 2, 3)) + 0.5 * misfit[:, :planes].mean((1, 2, 3))
    return whole.log().flatten(), cells, misfit


def _loss(network: BlindNet, batches: list[list[Tensor]]) -> tuple[Tensor, ...]:
    """From batches of (crop, truth and noisy, plane, y, x)."""
    seen = [Seen(pairs[:, 1]) for (pairs,) in batches]
    with mixed_precision():
        inner = network.trunk(torch.cat([network.embedded(x) for x in seen])).chunk(len(seen))
        answers = [network.answered(*pair) for pair in zip(seen, inner, strict=True)]
    terms = [
        [term.mean() for term in _losses(removed, variances, pairs[:, 1] - pairs[:, 0])]
        for (removed, variances), (pairs,) in zip(answers, batches, strict=True)
    ]
    loss = sum(w * term for row in terms for w, term in zip(_WEIGHTS, row, strict=True))
    return loss / len(terms), *(-10 / np.log(10) * row[0] for row in terms)


COURSE = Course(_sampler, _SIDE, _loss, BlindNet)
