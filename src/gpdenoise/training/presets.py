"""The built-in models' recipes, and the samples that they are fitted on."""

import numpy as np

from gpdenoise.estimates.bm3d import PILOT, Bm3d
from gpdenoise.estimates.network import Network
from gpdenoise.fitting.inductive import InductivePlan
from gpdenoise.fitting.recipe import Recipe
from gpdenoise.fitting.samples import Sample
from gpdenoise.gp.inductive import View
from gpdenoise.gp.transductive import Transductive
from gpdenoise.patches.matching import Search
from gpdenoise.pipeline.tiles import Tiling
from gpdenoise.training.diet import Diet, random_sigma, with_correlated_noise, with_white_noise


def samples(diet: Diet, count: int, seed: int, side: int = 160) -> list[Sample]:
    """Crops: a quarter in colour, and a tenth with correlated noise."""
    rng, made = np.random.default_rng(seed), []
    for index in range(count):
        clean = diet.clean(rng, side, channels=3 if index % 4 == 0 else 1)
        if index % 10 == 0:
            made.append(Sample(*with_correlated_noise(rng, clean)))
        else:
            made.append(Sample(*with_white_noise(rng, clean, random_sigma(rng))))
    return made


def fast() -> Recipe:
    pilot = Bm3d(Search(count=8, window=32, stride=4, toll=0.5), chroma_every=2)
    return Recipe(
        (pilot, InductivePlan(View((-1,), chroma_stride=6), (8, 6, 1), 1000)), Tiling(halo=12)
    )


def balanced(network: Network) -> Recipe:
    steps = (
        PILOT,
        network,
        Transductive(Search(count=25, window=32, stride=8)),
        InductivePlan(View((-2, -1, 0), stride=4), (6, 3, 2)),
    )
    return Recipe(steps, Tiling(halo=24))
