"""Fit the stage that refines a plane of a stack, on simulated films and volumes."""

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from gpdenoise.arrays import Array
from gpdenoise.engine.pipeline import Pipeline, estimates
from gpdenoise.engine.stack import REACH
from gpdenoise.engine.threads import run_all
from gpdenoise.fitting.inductive import InductivePlan
from gpdenoise.fitting.recipe import Recipe
from gpdenoise.fitting.samples import Sample
from gpdenoise.steps import Observed
from gpdenoise.steps.gp.inductive import View
from gpdenoise.steps.neighbours import Neighbour, Quieter, fuse
from training.diet import Diet, random_sigma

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


def _samples(base: Pipeline, again: Quieter, diet: Diet, count: int, seed: int) -> list[Sample]:
    samples: dict[int, list[Sample]] = {}

    def simulate(index: int) -> None:
        rng = np.random.default_rng([seed, index])
        clean = volume(rng) if index % 3 == 0 else film(diet, rng, 3 if index % 6 == 1 else 1)
        truth = (clean - clean.mean((0, 2, 3), keepdims=True)) / random_sigma(rng)
        noisy = (truth + rng.standard_normal(truth.shape)).astype(np.float32)
        planes = [Neighbour(n, estimates(base.steps, n)[-1]) for n in map(Observed.white, noisy)]
        samples[index] = []
        for t in (0, REACH - 2, REACH, REACH + 1):
            near = [plane for i, plane in enumerate(planes) if 0 < abs(i - t) <= REACH]
            fused = fuse(planes[t], near)
            given = estimates([again], fused.noisy, fused[1:])
            samples[index].append(Sample(fused.noisy, truth[t].astype(np.float32), given))

    run_all(simulate, range(count), workers=None)
    return [sample for index in range(count) for sample in samples[index]]


def across_stage(base: Pipeline, again: Quieter, diet: Diet, seed: int, count: int) -> Pipeline:
    """A GP over the fused plane denoised `again`, and the estimates that `base` made before."""
    plan = InductivePlan(View((3, 0, 1), stride=4), (5, 6, 1), prior_patches=500)
    model = Recipe((plan,)).fit(_samples(base, again, diet, count, seed), seed=seed)
    return Pipeline((again, *model.steps), model.tiling, model.error_bars)
