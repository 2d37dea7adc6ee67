"""What the networks that are told the noise learn from, and their loss."""

from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from gpdenoise.arrays import Floats
from gpdenoise.fitting.tuning.backprop import LOSS_FLOOR
from gpdenoise.steps.bm3d import NETWORK_PILOT
from training.diet import RichDiet
from training.loop import Course, mixed_precision
from training.pool import Sampler
from training.unet import LARGE, SMALL, UNet

_SIDE, _SIMULATED_SIDE = 128, 144
_TAUGHT = 0.7  # the share of the small network's target that is the large one's estimate


def _sampler(data: Path, validation: bool) -> Sampler:
    diet = RichDiet(data, validation=validation)

    def sample(rng: Generator, channels: int) -> tuple[Floats, ...]:
        noisy, truth = diet.noisy(rng, _SIMULATED_SIDE, channels)
        # With each plane as often negative, the network has no cause to shift a level or a hue.
        signs = rng.choice(np.array([-1, 1], np.float32), (channels, 1, 1))
        return signs * np.stack([noisy.planes, NETWORK_PILOT(noisy), truth]), noisy.grain

    return sample


class Siblings(nn.Module):
    """The networks of `best` and `balanced`. The large one teaches the small one as it learns."""

    def __init__(self) -> None:
        super().__init__()
        self.large, self.small = UNet(LARGE), UNet(SMALL)


def _estimates(network: UNet, batches: list[list[Tensor]]) -> list[Tensor]:
    with mixed_precision():
        embedded = [network.embedded(x[:, 0], x[:, 1], grain) for x, grain in batches]
        outputs = network.trunk(torch.cat(embedded)).split([len(x) for x in embedded])
        return [network.corrected(x[:, 1], y) for y, (x, _) in zip(outputs, batches, strict=True)]


def _errors(estimates: list[Tensor], targets: list[Tensor]) -> Tensor:
    """As (number of channels, crop)."""
    pairs = zip(estimates, targets, strict=True)
    return torch.stack([(x - target).square().mean((1, 2, 3)) for x, target in pairs])


def _loss(networks: Siblings, batches: list[list[Tensor]]) -> tuple[Tensor, ...]:
    """The logarithm of each crop's error, as in PSNR."""
    large, small = (_estimates(network, batches) for network in (networks.large, networks.small))
    truths = [x[:, 2] for x, _ in batches]
    errors = torch.stack([_errors(large, truths), _errors(small, truths)])
    # Most of the truth cannot be told from the input, so the teacher is the steadier target.
    lessons = [truth.lerp(x.detach(), _TAUGHT) for truth, x in zip(truths, large, strict=True)]
    taught = _errors(small, lessons) / (errors[1].detach() + LOSS_FLOOR)
    loss = ((errors[0] + LOSS_FLOOR).log() + taught).mean()
    return loss, *-10 * errors.log10().mean(2).flatten()


COURSE = Course(_sampler, _SIDE, _loss, Siblings)
