"""The methods of the paper's tables, with one model for each level of noise."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from gpdenoise.fitting.samples import Sample
from gpdenoise.models.model import Model, load_model
from gpdenoise.steps import Observed, Step, estimates
from training import paper
from training.diet import with_white_noise
from training.kernels.plan import KernelPlan

from .store import KEPT, first_estimates

# From a noisy image and its first four estimates to one more.
Method = Callable[[Observed, Sequence[np.ndarray]], np.ndarray]

SEED, CROPS = 0, 48
UNIFORM = replace(paper.KERNEL_PLAN, uniform=True)
_kodak = cache(paper.kodak)


@lru_cache(maxsize=1)
def training_samples(data: Path, sigma: int) -> list[Sample]:
    """The same grey crops at every level of noise."""
    rng, samples = np.random.default_rng(SEED), []
    for index in range(CROPS):
        clean = _kodak(data / "train").clean(rng, paper.CROP, channels=1)
        noisy, truth = with_white_noise(rng, clean, sigma)
        stem = KEPT / f"kodak-{sigma}" / str(index)
        samples.append(Sample(noisy, truth, first_estimates(stem, noisy)))
    return samples


def kept_steps(name: str, fit: Callable[[], tuple[Step, ...]]) -> tuple[Step, ...]:
    path = KEPT / "models" / f"{name}.gpd"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        Model(fit(), paper.TILING).save(path)
    return _loaded(path)


def steps_for(data: Path, sigma: int, plan: KernelPlan = paper.KERNEL_PLAN) -> tuple[Step, ...]:
    name = f"{'uniform' if plan.uniform else 'gp'}-{sigma}"
    return kept_steps(name, lambda: paper.fitted_steps(training_samples(data, sigma), SEED, plan))


def running(steps: Callable[[], Sequence[Step]]) -> Method:
    """A recipe that starts as the paper's does. It is fitted only once an image needs it."""
    return lambda noisy, first: estimates(steps()[len(first) :], noisy, first)[-1]


def methods(data: Path, sigma: int) -> dict[str, Method]:
    return {
        "bm3d": lambda _, first: first[paper.BM3D],
        "epll": lambda _, first: first[paper.EPLL],
        "lssc": lambda _, first: first[paper.LSSC],
        "mean": lambda _, first: first[paper.MEAN],
        "gp": running(lambda: steps_for(data, sigma)),
        "uniform": running(lambda: steps_for(data, sigma, UNIFORM)),
        "gp25": running(lambda: steps_for(data, 25)),
        "built-in": running(lambda: load_model("paper").steps),
    }


@lru_cache(maxsize=3)
def _loaded(path: Path) -> tuple[Step, ...]:
    return load_model(path).steps
