"""Fit the stage that refines a plane of a stack, on simulated films and volumes."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from gpdenoise.arrays import Array
from gpdenoise.engine.threads import run_all
from gpdenoise.engine.tiling import Tiling
from gpdenoise.fitting.chain import Chain
from gpdenoise.fitting.inductive import InductivePlan
from gpdenoise.fitting.samples import Sample
from gpdenoise.models.model import Model
from gpdenoise.steps import Observed, estimates
from gpdenoise.steps.gp.inductive import View
from gpdenoise.steps.neighbours import Neighbour, Quieter, fuse
from training.diet import Diet, random_sigma

REACH = 4
_SIDE, _MARGIN, _LENGTH = 96, 16, 2 * REACH + 1


def film(diet: Diet, rng: Generator, channels: int) -> Array:
    """A scene that stays still or drifts, as (plane, channel, y, x)."""
    scene = diet.clean(rng, _SIDE + 2 * _MARGIN, channels)
    speed = np.array([0, *rng.normal(0, rng.choice([0, 1.0, 1.0]), 2).clip(-3, 3)])
    moved = [ndimage.shift(scene, speed * (t - REACH), mode="mirror") for t in range(_LENGTH)]
    return np.array(moved)[..., _MARGIN:-_MARGIN, _MARGIN:-_MARGIN]


def volume(rng: Generator) -> Array:
    """Slices through folded tissues of a few brightnesses, with some texture."""
    spacing = rng.uniform(0.7, 3)

    def field(width: float) -> Array:
        noise = rng.standard_normal((_LENGTH, _SIDE, _SIDE))
        smooth = ndimage.gaussian_filter(noise, (width / spacing, width, width), mode="nearest")
        return smooth / smooth.std()

    folds = field(rng.uniform(2, 6))
    tissues = sum(
        rng.uniform(10, 45) * np.tanh((folds - level) * rng.uniform(2, 8))
        for level in rng.normal(0, 0.8, 3)
    )
    return (tissues + rng.uniform(0, 6) * field(rng.uniform(0.6, 1.5)))[:, None]


def _samples(base: Model, again: Quieter, diet: Diet, count: int, seed: int) -> list[Sample]:
    def simulate(index: int) -> list[Sample]:
        rng = np.random.default_rng([seed, index])
        clean = volume(rng) if index % 3 == 0 else film(diet, rng, 3 if index % 6 == 1 else 1)
        truth = (clean - clean.mean((0, 2, 3), keepdims=True)) / random_sigma(rng)
        noisy = (truth + rng.standard_normal(truth.shape)).astype(np.float32)
        planes = [Neighbour(n, estimates(base.steps, n)[-1]) for n in map(Observed.white, noisy)]
        samples = []
        for t in (0, REACH - 2, REACH, REACH + 1):
            near = [plane for i, plane in enumerate(planes) if 0 < abs(i - t) <= REACH]
            fused = fuse(planes[t], near)
            given = estimates([again], fused.noisy, fused[1:])
            samples.append(Sample(fused.noisy, truth[t].astype(np.float32), given))
        return samples

    return [sample for made in run_all(simulate, range(count), workers=None) for sample in made]


def across_stage(base: Model, again: Quieter, diet: Diet, seed: int, count: int) -> Model:
    """A GP over the fused plane denoised `again`, and the estimates that `base` made before."""
    plan = InductivePlan(View((3, 0, 1), stride=4), (5, 6, 1), prior_patches=500)
    model = Chain(_samples(base, again, diet, count, seed)).extend([plan], seed).model(Tiling())
    return replace(model, steps=(again, *model.steps))
