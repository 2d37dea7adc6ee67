"""What the network that is told the noise learns from, and its loss."""

from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from gpdenoise.arrays import Floats
from gpdenoise.fitting.tuning.backprop import LOSS_FLOOR
from gpdenoise.steps.bm3d import NETWORK_PILOT
from training.diet import RichDiet
from training.loop import Course, mixed_precision
from training.pool import Sampler
from training.unet import UNet

_SIDE, _SIMULATED_SIDE = 128, 144


def _sampler(data: Path, validation: bool) -> Sampler:
    diet = RichDiet(data, validation=validation)

    def sample(rng: Generator, channels: int) -> tuple[Floats, ...]:
        noisy, truth = diet.noisy(rng, _SIMULATED_SIDE, channels)
        # With each plane as often negative, the network has no cause to shift a level or a hue.
        signs = rng.choice(np.array([-1, 1], np.float32), (channels, 1, 1))
        return signs * np.stack([noisy.planes, NETWORK_PILOT(noisy), truth]), noisy.grain

    return sample


def _loss(network: UNet, batches: list[list[Tensor]]) -> tuple[Tensor, ...]:
    """The logarithm of each crop's error, as in PSNR."""
    with mixed_precision():
        embedded = [network.embedded(x[:, 0], x[:, 1], grain) for x, grain in batches]
        outputs = network.trunk(torch.cat(embedded)).split([len(x) for x in embedded])
        errors = [
            (network.corrected(x[:, 1], output) - x[:, 2]).square().mean((1, 2, 3))
            for output, (x, _) in zip(outputs, batches, strict=True)
        ]
    loss = (torch.cat(errors) + LOSS_FLOOR).log().mean()
    return loss, *(-10 * error.log10().mean() for error in errors)


COURSE = Course(_sampler, _SIDE, _loss, UNet)
