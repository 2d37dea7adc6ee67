"""The recipes of `fast`, `balanced` and `best`, and the samples that they are fitted on."""

from dataclasses import replace

import numpy as np

from gpdenoise.engine.tiling import Tiling
from gpdenoise.fitting.chain import Chain
from gpdenoise.fitting.inductive import InductivePlan
from gpdenoise.fitting.samples import Plan, Sample
from gpdenoise.models.model import Model
from gpdenoise.patches.matching import Search
from gpdenoise.steps import Average, Step
from gpdenoise.steps.bm3d import NETWORK_PILOT, Bm3d
from gpdenoise.steps.gp.inductive import View
from gpdenoise.steps.gp.transductive import Transductive
from gpdenoise.steps.network import Network
from training.diet import Diet


def samples(diet: Diet, count: int, seed: int, side: int = 160) -> list[Sample]:
    """Crops, a third of them in colour."""
    rng = np.random.default_rng(seed)
    return [Sample(*diet.noisy(rng, side, 1 if index % 3 else 3)) for index in range(count)]


def fast(diet: Diet, seed: int) -> Model:
    steps = (
        Bm3d(Search(count=8, window=32, stride=4, toll=0.5, cross=True), chroma_every=2),
        InductivePlan(View((0,), stride=4, chroma_stride=7), (8, 6, 1), prior_patches=1000),
    )
    return Chain(samples(diet, 2000, seed)).extend(steps, seed).model(Tiling(halo=12))


def balanced(diet: Diet, seed: int, network: Network) -> Model:
    steps = (
        NETWORK_PILOT,
        network,
        Transductive(Search(count=32, window=48, stride=8, cross=True), gain=1.25),
        InductivePlan(View((1, 2, 0), stride=4), (6, 3, 1), prior_patches=2000),
    )
    return Chain(samples(diet, 1000, seed)).extend(steps, seed).model(Tiling(halo=16))


def best(diet: Diet, seed: int, network: Network) -> Model:
    """The network sees the tile six ways, over three pilots."""
    steps: tuple[Step | Plan, ...] = (
        NETWORK_PILOT,
        replace(NETWORK_PILOT, hard=Search(count=16, window=48, stride=4), transform="bior1.5"),
        replace(NETWORK_PILOT, hard=Search(count=16, window=64, stride=4, toll=0.3)),
        *(replace(network, pilot=i % 3, view=view) for i, view in enumerate((0, 5, 2, 7, 1, 4))),
        Average(6),
        Transductive(Search(count=32, window=64, stride=4), gain=1.25),
        InductivePlan(View((-2, -1, 1), stride=2), (6, 3, 1), prior_patches=2000),
    )
    return Chain(samples(diet, 300, seed)).extend(steps, seed).model(Tiling(halo=24))
