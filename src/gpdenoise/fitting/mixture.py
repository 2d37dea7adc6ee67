"""Gaussian mixtures with full covariances, fitted by expectation-maximisation."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from gpdenoise.arrays import Array, Floats

_CHUNK = 2048  # samples scored at once, which stay in cache across the components
_NEGLIGIBLE = 1e-4  # a smaller responsibility is dropped, which leaves a few for each sample


@dataclass(frozen=True)
class Mixture:
    """One entry of each array for each component."""

    weights: Array
    means: Array
    covariances: Array

    def log_joint(self, samples: Floats) -> Floats:
        """log p(sample, component), with a row for each sample."""
        L = np.linalg.cholesky(self.covariances)
        whiteners = np.ascontiguousarray(np.linalg.inv(L).mT, np.float32)
        means = self.means.astype(np.float32)
        distances = np.empty((len(means), len(samples)), np.float32)
        for first in range(0, len(samples), _CHUNK):
            chunk = samples[first : first + _CHUNK]
            for mean, whitener, out in zip(means, whiteners, distances, strict=True):
                white = (chunk - mean if mean.any() else chunk) @ whitener
                out[first : first + _CHUNK] = np.einsum("ij,ij->i", white, white)
        log_volumes = np.log(np.sqrt(2 * np.pi) * L.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return (np.log(self.weights) - log_volumes).astype(np.float32) - distances.T / 2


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
    nearest = _one_hot(_closeness(drawn, seeds, zero_mean))
    mixture = _maximise(drawn, nearest, ridge, zero_mean)
    for _ in range(iterations):
        mixture = refine(mixture, draw(batch), ridge=ridge, hard=hard, zero_mean=zero_mean)
    return mixture


def refine(
    mixture: Mixture, samples: Floats, *, ridge: float, hard: bool = False, zero_mean: bool = False
) -> Mixture:
    """One iteration of EM."""
    log_joint = mixture.log_joint(samples)
    responsibilities = _one_hot(log_joint) if hard else softmax(log_joint, axis=1)
    return _maximise(samples, responsibilities, ridge, zero_mean)


def _closeness(samples: Floats, seeds: Floats, zero_mean: bool) -> Floats:
    """Higher for a nearer seed: by angle, up to sign, if the components share their mean."""
    if zero_mean:
        return np.abs(samples @ seeds.T) / (np.linalg.norm(seeds, axis=1) + 1e-12)
    centre = seeds.mean(axis=0)
    return (samples - centre) @ (seeds - centre).T - np.square(seeds - centre).sum(axis=1) / 2


def _one_hot(scores: Floats) -> Floats:
    return np.eye(scores.shape[1], dtype=np.float32)[scores.argmax(axis=1)]


def _maximise(samples: Floats, responsibilities: Floats, ridge: float, zero_mean: bool) -> Mixture:
    """The M step. A component without members keeps its place, with a vanishing weight."""
    n_components, length = responsibilities.shape[1], samples.shape[1]
    counts, means = np.empty(n_components), np.zeros((n_components, length))
    covariances = np.empty((n_components, length, length))
    for k, column in enumerate(responsibilities.T):
        chosen = np.flatnonzero(column > _NEGLIGIBLE)
        # Patches of high contrast leave a covariance nearly singular, so sum in float64.
        members, shares = samples[chosen].astype(np.float64), column[chosen].astype(np.float64)
        counts[k] = shares.sum() + 1e-10
        if not zero_mean:
            means[k] = shares @ members / counts[k]
        spread = (members - means[k]) * np.sqrt(shares / counts[k])[:, None]
        covariances[k] = spread.T @ spread + ridge * np.eye(length)
    return Mixture(counts / counts.sum(), means, covariances)
