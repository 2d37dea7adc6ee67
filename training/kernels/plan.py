"""Fit the GP paper's inductive stage."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from gpdenoise.arrays import Array, Floats
from gpdenoise.fitting.inductive import examples, fit_clusters
from gpdenoise.fitting.samples import Sample
from gpdenoise.steps.gp.clusters import Clusters
from gpdenoise.steps.gp.inductive import ROLES, View
from gpdenoise.steps.gp.kernels import embed, kernel_inputs
from gpdenoise.steps.gp.multikernel import KernelInductive, runs_of
from training.kernels.inducing import InducedGp
from training.kernels.prior import Prior, learn_prior

_INDUCING_STEP = 2.0**-3  # inducing points may lie anywhere, and on a lattice the file compresses
_VARIANCE_MEMBERS = 128


class Members(NamedTuple):
    """A cluster's training patches. The first `distinct` are all different, in random order."""

    inputs: Floats
    targets: Floats
    distinct: int


class TrainingSet(NamedTuple):
    clusters: Clusters
    members: list[Members]


@dataclass(frozen=True)
class KernelPlan:
    """Each cluster learns its kernel from a few members, and its weights from all of them."""

    view: View
    layout: tuple[int, int, int] = (5, 2, 10)  # contrasts, residuals and shapes
    kernels: tuple[str, ...] = ("rbf", "ssim", "gms")
    uniform: bool = False  # whether the kernels' weights stay equal
    inducing: int = 160
    least_members: int = 1000
    likelihood_members: int = 400  # its cost is cubic in these
    training_stride: int = 4

    def __post_init__(self) -> None:
        if not 0 < self.inducing <= self.least_members:
            raise ValueError(f"inducing is {self.inducing}; give from 1 to {self.least_members}")

    def fit(self, samples: Sequence[Sample], seed: int) -> KernelInductive:
        training = self.training_set(samples, seed)
        return self.regress(training, self.priors(training))

    def training_set(self, samples: Sequence[Sample], seed: int) -> TrainingSet:
        rng = np.random.default_rng(seed)
        turned = orientations(samples)
        clusters = fit_clusters(turned, self.view, self.layout, rng)
        pixels, found = self.view.size**2, defaultdict(list)
        for batch in examples(turned, replace(self.view, stride=self.training_stride)):
            inputs = kernel_inputs(batch.features, self.view.size)
            rows = np.concatenate([inputs, batch.targets[:, None, :pixels]], axis=1)
            for label, chosen in runs_of(clusters.labels(batch.features)):
                found[label].append(rows[chosen])
        pools = {label: np.concatenate(found.pop(label)) for label in sorted(found)}
        labels = range(int(np.prod(self.layout)))
        return TrainingSet(clusters, [self._bootstrapped(pools, label, rng) for label in labels])

    def priors(self, training: TrainingSet) -> list[Prior]:
        priors = []
        for inputs, targets, distinct in training.members:
            # A repeated member would look like a target that has no residual.
            few = slice(min(distinct, self.likelihood_members))
            priors.append(
                learn_prior(embed(inputs[few]), targets[few], self.kernels, uniform=self.uniform)
            )
        return priors

    def regress(self, training: TrainingSet, priors: Sequence[Prior]) -> KernelInductive:
        points, weights, variances = [], [], []
        for (inputs, targets, _), prior in zip(training.members, priors, strict=True):
            points.append(self._inducing_points(inputs))
            gp = InducedGp(prior, points[-1].astype(np.float32), inputs, targets)
            weights.append(gp.weights)
            variances.append(gp.variance(inputs[-_VARIANCE_MEMBERS:]))
        return KernelInductive(
            self.view,
            training.clusters,
            np.array(weights, np.float16),
            np.tile(np.maximum(variances, 1e-4).astype(np.float32), (ROLES, 1)),
            np.array(points),
            np.array([prior.kernel.weights for prior in priors]).T,
            np.array([prior.kernel.width for prior in priors], np.float32),
        )

    def _inducing_points(self, inputs: Floats) -> Array:
        if self.inducing == len(inputs):
            return inputs  # which makes the GP exact
        rounded = np.round(inputs[: self.inducing] / _INDUCING_STEP) * _INDUCING_STEP + 0.0
        return rounded.astype(np.float16)

    def _bootstrapped(self, pools: dict[int, Floats], label: int, rng: Generator) -> Members:
        """A small cluster is resampled. An empty one takes the members of the nearest label."""
        rows = pools[min(pools, key=lambda other: abs(other - label))]
        repeats = rng.integers(len(rows), size=max(self.least_members - len(rows), 0))
        chosen = np.append(rng.permutation(len(rows)), repeats)
        return Members(rows[chosen, :-1], rows[chosen, -1], len(rows))


def orientations(samples: Sequence[Sample]) -> list[Sample]:
    """Each sample's eight flips and turns, whose estimates need not be made again."""
    turned = []
    for sample, turns, way in product(samples, range(4), (1, -1)):
        noisy, truth, *estimates = (
            np.rot90(planes[..., ::way], turns, axes=(1, 2)).copy()
            for planes in (sample.noisy.planes, sample.truth, *sample.estimates)
        )
        turned.append(Sample(sample.noisy._replace(planes=noisy), truth, estimates))
    return turned
