"""Gaussian mixtures with full covariances, fitted by expectation-maximisation."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from gpdenoise.arrays import Array, Floats
from gpdenoise.steps.mixture import Mixture

_NEGLIGIBLE = 1e-4  # a smaller responsibility is dropped, which leaves a few for each sample

Membership = tuple[Array, Array]  # which samples a component has, and its share of each


def fit_mixture(
    samples: Floats,
    n_components: int,
    rng: Generator,
    *,
    ridge: float,
    iterations: int = 20,
    hard: bool = False,
    zero_mean: bool = False,
    batch: int | None = None,
) -> Mixture:
    """Fit a mixture to the rows of `samples`; `ridge` is added to every variance.

    `hard` gives each sample wholly to its likeliest component, which is classification EM.
    With `batch`, each iteration sees a fresh draw of that many samples.
    """
    if not 0 < n_components <= len(samples):
        raise ValueError(f"cannot fit {n_components} components to {len(samples)} samples")

    def draw(count: int | None) -> Floats:
        if count is None or count >= len(samples):
            return samples
        return samples[rng.choice(len(samples), count, replace=False)]

    seeds, drawn = draw(n_components), draw(batch)
    nearest = _wholly(_closeness(drawn, seeds, zero_mean).argmax(axis=1), n_components)
    mixture = _maximise(drawn, nearest, ridge, zero_mean)
    for _ in range(iterations):
        mixture = refine(mixture, draw(batch), ridge=ridge, hard=hard, zero_mean=zero_mean)
    return mixture


def refine(
    mixture: Mixture, samples: Floats, *, ridge: float, hard: bool = False, zero_mean: bool = False
) -> Mixture:
    """One iteration of EM."""
    if hard:
        memberships = _wholly(mixture.classify(samples), len(mixture.weights))
    else:
        memberships = _in_part(softmax(mixture.log_joint(samples), axis=1))
    return _maximise(samples, memberships, ridge, zero_mean)


def _closeness(samples: Floats, seeds: Floats, zero_mean: bool) -> Floats:
    """Higher for a nearer seed: by angle, up to sign, if the components share their mean."""
    if zero_mean:
        return np.abs(samples @ seeds.T) / (np.linalg.norm(seeds, axis=1) + 1e-12)
    centre = seeds.mean(axis=0)
    return (samples - centre) @ (seeds - centre).T - np.square(seeds - centre).sum(axis=1) / 2


def _wholly(labels: Array, n_components: int) -> Iterator[Membership]:
    ends = np.bincount(labels, minlength=n_components).cumsum()
    for chosen in np.split(np.argsort(labels, kind="stable"), ends[:-1]):
        yield chosen, np.ones(len(chosen))


def _in_part(responsibilities: Floats) -> Iterator[Membership]:
    for column in responsibilities.T:
        chosen = np.flatnonzero(column > _NEGLIGIBLE)
        yield chosen, column[chosen].astype(np.float64)


def _maximise(
    samples: Floats, memberships: Iterable[Membership], ridge: float, zero_mean: bool
) -> Mixture:
    """The M step. A component without members keeps its place, with a vanishing weight."""
    counts, means, covariances, length = [], [], [], samples.shape[1]
    for chosen, shares in memberships:
        # Patches of high contrast leave a covariance nearly singular, so sum in float64.
        members = samples[chosen].astype(np.float64)
        counts.append(shares.sum() + 1e-10)
        means.append(np.zeros(length) if zero_mean else shares @ members / counts[-1])
        spread = (members - means[-1]) * np.sqrt(shares / counts[-1])[:, None]
        covariances.append(spread.T @ spread + ridge * np.eye(length))
    return Mixture(np.divide(counts, np.sum(counts)), np.array(means), np.array(covariances))
