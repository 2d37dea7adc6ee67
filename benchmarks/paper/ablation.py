"""The recipe at σ = 25, with one thing changed at a time."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from gpdenoise.fitting.inductive import InductivePlan
from gpdenoise.fitting.samples import Sample
from gpdenoise.steps import Step
from gpdenoise.steps.gp.inductive import View
from gpdenoise.steps.gp.kernels import KERNELS
from gpdenoise.steps.gp.transductive import Transductive
from training import paper
from training.kernels.plan import Members, TrainingSet
from training.kernels.prior import Prior
from training.paper import BM3D, EPLL, INDUCTIVE, KERNEL_PLAN, LSSC, MEAN

from .models import SEED, UNIFORM, Method, running, steps_for, training_samples
from .printed import PrintedTransductive

SIGMA = 25
Steps = tuple[Step, ...]


class Ablation:
    """Variants are fitted when first needed, and share what they can."""

    def __init__(self, data: Path) -> None:
        self._data = data
        self._latest: tuple[str, Steps] | None = None

    def methods(self) -> dict[str, Method]:
        alone = {"bm3d": BM3D, "epll": EPLL, "lssc": LSSC}
        fits = {
            "inductive": lambda: self._recipe[: INDUCTIVE + 1],
            "inductive-uniform": lambda: steps_for(self._data, SIGMA, UNIFORM)[: INDUCTIVE + 1],
            **{f"kernel-{name}": partial(self._with_kernels, (name,)) for name in KERNELS},
            "kernel-all": partial(self._with_kernels, KERNELS),
            "few-exact": partial(self._with_few_members, KERNEL_PLAN.least_members),
            "few-induced": partial(self._with_few_members, KERNEL_PLAN.inducing),
            **{f"over-{name}": partial(self._over, index) for name, index in alone.items()},
            "printed": self._printed,
            "corrected": lambda: self._recipe[:-1],
            "no-transduction": lambda: self._finished(INDUCTIVE, (INDUCTIVE, BM3D)),
            "linear-transduction": self._with_linear_transduction,
            "linear-only": lambda: self._finished(MEAN, KERNEL_PLAN.view.inputs),
        }
        return {name: running(partial(self._fitted, name, fit)) for name, fit in fits.items()}

    def _fitted(self, name: str, fit: Callable[[], Steps]) -> Steps:
        """Only the latest variant stays in memory."""
        if self._latest is None or self._latest[0] != name:
            self._latest = name, fit()
        return self._latest[1]

    @property
    def _recipe(self) -> Steps:
        return steps_for(self._data, SIGMA)

    @cached_property
    def _samples(self) -> list[Sample]:
        return paper.advanced(training_samples(self._data, SIGMA), self._recipe[: INDUCTIVE + 1])

    @cached_property
    def _training(self) -> TrainingSet:
        return KERNEL_PLAN.training_set(self._samples, SEED)

    @cached_property
    def _priors(self) -> list[Prior]:
        return KERNEL_PLAN.priors(self._training)

    def _with_kernels(self, kernels: tuple[str, ...]) -> Steps:
        plan = replace(KERNEL_PLAN, kernels=kernels)
        return (*paper.first_steps(), plan.regress(self._training, plan.priors(self._training)))

    def _with_few_members(self, inducing: int) -> Steps:
        """The exact GP's cost is cubic, so each cluster keeps only the least number of members."""
        count = KERNEL_PLAN.least_members
        members = [Members(x[:count], y[:count], count) for x, y, _ in self._training.members]
        training = self._training._replace(members=members)
        stage = replace(KERNEL_PLAN, inducing=inducing).regress(training, self._priors)
        return (*paper.first_steps(), stage)

    def _over(self, estimate: int) -> Steps:
        plan = replace(KERNEL_PLAN, view=replace(KERNEL_PLAN.view, inputs=(estimate,)))
        return (*paper.first_steps(), plan.fit(self._samples, SEED))

    def _printed(self) -> Steps:
        ridges = np.array([prior.residual_var / prior.amplitude for prior in self._priors])
        inductive = self._recipe[INDUCTIVE]
        return (*paper.first_steps(), inductive, PrintedTransductive(inductive, ridges))

    def _finished(self, last: int, inputs: tuple[int, ...]) -> Steps:
        plan = InductivePlan(View(inputs), paper.LAST_PLAN.layout)
        return paper.finished(self._recipe[: last + 1], self._samples, SEED, plan)

    def _with_linear_transduction(self) -> Steps:
        linear = Transductive(replace(paper.NEIGHBOURS, size=8, stride=8), self._recipe[-2].gain)
        return paper.finished((*self._recipe[: INDUCTIVE + 1], linear), self._samples, SEED)
