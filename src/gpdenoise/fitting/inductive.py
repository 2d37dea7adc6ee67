"""Fit an inductive GP stage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from gpdenoise.arrays import Array, Floats
from gpdenoise.fitting.samples import Sample
from gpdenoise.patches.rows import gather
from gpdenoise.steps.gp.clusters import Clusters
from gpdenoise.steps.gp.features import Features
from gpdenoise.steps.gp.inductive import ROLES, Inductive, View, role
from gpdenoise.steps.gp.regression import Sums, WeightPosterior

_CLUSTERING_PATCHES = 60_000
_PENDING_PATCHES = 60_000  # sorted into clusters at once
_WEIGHT_STEP = 2.0**-9  # rounding to this costs nothing measurable, and lets the file compress


class Examples(NamedTuple):
    """A batch of training patches."""

    role: int
    features: Features
    targets: Floats  # the truth less the anchor


def examples(samples: Sequence[Sample], view: View) -> Iterator[Examples]:
    for sample in samples:
        for channel, error in enumerate(sample.truth - sample.estimates[view.inputs[0]]):
            for batch in view.features(sample.noisy, sample.estimates, channel):
                targets = gather(error, batch.positions, view.size)
                yield Examples(role(sample.noisy, channel), batch, targets)


def fit_clusters(
    samples: Sequence[Sample], view: View, layout: tuple[int, int, int], rng: Generator
) -> Clusters:
    """Bins of contrast and of residual from their quantiles, and shapes by k-subspaces."""
    pixels = sum(sample.truth.size for sample in samples)
    sparse = View(view.inputs, view.size, max(2, round((pixels / _CLUSTERING_PATCHES) ** 0.5)))
    batches = [batch.features for batch in examples(samples, sparse)]
    contrast = np.concatenate([batch.contrast for batch in batches])
    residual = np.concatenate([batch.residual for batch in batches])
    shapes = np.concatenate([batch.blocks[0] for batch in batches])
    # The bins are narrower at the top, where most of the error is.
    contrasts, residuals = (
        np.quantile(values, (np.arange(1, bins) / bins) ** 0.6).astype(np.float32)
        for values, bins in zip((contrast, residual), layout, strict=False)
    )
    busy = shapes[contrast >= np.median(contrast)]
    return Clusters(contrasts, residuals, _subspaces(busy, layout[2], rng))


def _subspaces(rows: Floats, count: int, rng: Generator, rank: int = 3) -> Floats:
    labels = np.abs(rows @ rows[rng.integers(len(rows), size=count)].T).argmax(1)
    for _ in range(15):
        scatters = [rows[labels == k].T @ rows[labels == k] for k in range(count)]
        bases = np.linalg.eigh(scatters)[1][..., -rank:].transpose(0, 2, 1)
        projections = rows @ bases.reshape(count * rank, -1).T
        labels = np.square(projections).reshape(len(rows), count, rank).sum(2).argmax(1)
    return np.ascontiguousarray(bases, np.float32)


@dataclass(frozen=True)
class InductivePlan:
    """Each cluster's prior is centred on the weights of the larger set that it belongs to."""

    view: View
    layout: tuple[int, int, int] = (4, 2, 16)  # contrasts, residuals and shapes
    prior_patches: float = 3000  # how many patches the prior is worth

    def fit(self, samples: Sequence[Sample], seed: int) -> Inductive:
        clusters = fit_clusters(samples, self.view, self.layout, np.random.default_rng(seed))
        sums = self._sums(samples, clusters)
        total, inputs, outputs = sums.xy.shape
        weights, variance = np.zeros((total, inputs, outputs)), np.ones(total)

        def descend(first: int, count: int, parent: Sums, splits: tuple[int, ...]) -> None:
            """Fit the clusters from `first` as one, then as `splits[0]` parts, and so on."""
            part = slice(first, first + count)
            own = sums.pooled(part)
            if own.count == 0:
                return
            energy = np.diag(parent.xx) / parent.count
            ridge = self.prior_patches * (energy + 1e-3 * energy.mean() + 1e-9)
            posterior = WeightPosterior.given(own, weights[first], ridge)
            weights[part] = posterior.weights
            residual = own.squared_error(posterior.weights).sum() / self.view.size**2
            spread = posterior.variance(own.xx / own.count)
            # A hundred patches of the parent's variance steady that of a small cluster.
            inherited = 0 if count == total else 100
            variance[part] = (residual * spread + inherited * variance[first]) / (
                own.count + inherited
            )
            for child in range(first, first + count, count // splits[0]) if splits else ():
                descend(child, count // splits[0], own, splits[1:])

        contrasts, residuals, shapes = self.layout
        descend(0, total, sums.pooled(slice(None)), (ROLES, contrasts * residuals, shapes))
        rounded = (np.round(weights / _WEIGHT_STEP) * _WEIGHT_STEP + 0.0).astype(np.float16)
        return Inductive(
            self.view,
            clusters,
            rounded.reshape(ROLES, total // ROLES, -1, outputs, outputs),
            np.maximum(variance, 1e-4).reshape(ROLES, -1).astype(np.float32),
        )

    def _sums(self, samples: Sequence[Sample], clusters: Clusters) -> Sums:
        per_role, sums = int(np.prod(self.layout)), None
        for labels, x, y in self._labelled(samples, clusters, per_role):
            sums = sums or Sums.zeros(ROLES * per_role, x.shape[1], y.shape[1])
            for label in np.unique(labels):
                members = np.flatnonzero(labels == label)
                sums.add(label, x[members], y[members])
        assert sums is not None
        return sums

    def _labelled(
        self, samples: Sequence[Sample], clusters: Clusters, per_role: int
    ) -> Iterator[list[Array]]:
        """Labels, features and targets, in runs long enough to give each cluster many rows."""
        pending, waiting = [], 0
        for batch in examples(samples, View(self.view.inputs, self.view.size, stride=3)):
            labels = clusters.labels(batch.features) + batch.role * per_role
            pending.append((labels, np.hstack(list(batch.features.blocks)), batch.targets))
            waiting += len(labels)
            if waiting >= _PENDING_PATCHES:
                yield [np.concatenate(column) for column in zip(*pending, strict=True)]
                pending, waiting = [], 0
        if pending:
            yield [np.concatenate(column) for column in zip(*pending, strict=True)]
