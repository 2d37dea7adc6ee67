"""A mixture of Gaussians with full covariances."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpdenoise.arrays import Array, Floats, Indices
from gpdenoise.parts import part

_CHUNK = 2048  # samples scored at once, which stay in cache across the components
_SCORES_AT_ONCE = 2**17


@part("mixture")
@dataclass(frozen=True, eq=False)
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

    def with_noise(self, noise_var: float) -> Mixture:
        """The mixture that the samples follow once white noise is added."""
        spread = self.covariances + noise_var * np.eye(self.means.shape[1])
        return Mixture(self.weights, self.means, spread)

    def classify(self, samples: Floats) -> Indices:
        """Each sample's likeliest component. Made for short samples and many components."""
        centre, coefficients = self._quadratic
        rows, columns = np.triu_indices(len(centre) + 1)
        labels, run = np.empty(len(samples), np.int32), 1 + _SCORES_AT_ONCE // len(self.weights)
        for first in range(0, len(samples), run):
            centred = samples[first : first + run] - centre
            x = np.ones((len(centre) + 1, len(centred)), np.float32)
            x[:-1] = centred.T
            labels[first : first + run] = ((x[rows] * x[columns]).T @ coefficients).argmin(axis=1)
        return labels

    @cached_property
    def _quadratic(self) -> tuple[Floats, Floats]:
        """−2 log p(x, component) is a quadratic form in (x − centre, 1): its upper triangles."""
        centre = (self.weights @ self.means).astype(np.float32)
        precisions, length = np.linalg.inv(self.covariances.astype(np.float64)), len(centre)
        shifts = np.dstack([np.broadcast_to(np.eye(length), precisions.shape), centre - self.means])
        forms = shifts.mT @ precisions @ shifts
        forms[:, -1, -1] -= np.linalg.slogdet(precisions)[1] + 2 * np.log(self.weights)
        rows, columns = np.triu_indices(length + 1)
        triangles = forms[:, rows, columns] * np.where(rows == columns, 1, 2)
        return centre, np.ascontiguousarray(triangles.T, np.float32)
