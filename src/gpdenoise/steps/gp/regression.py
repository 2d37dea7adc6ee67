"""Gaussian process regression in weight space (Rasmussen and Williams, section 2.1).

With a feature map Φ such that K = Φ Φᵀ, equation 3 of the GP paper needs only Φᵀ Φ and Φᵀ y. Those
are sums over patches, so fitting streams, and a prediction is one matrix-vector product.
"""

from dataclasses import dataclass

import numpy as np

from gpdenoise.arrays import Array


@dataclass
class Sums:
    """All that regression needs to know of a set of patches. Leading axes are clusters."""

    count: Array
    xx: Array
    xy: Array
    yy: Array  # one for each output

    @classmethod
    def zeros(cls, clusters: int, inputs: int, outputs: int) -> Sums:
        shapes = (), (inputs, inputs), (inputs, outputs), (outputs,)
        return cls(*(np.zeros((clusters, *shape)) for shape in shapes))

    def add(self, cluster: int, x: Array, y: Array) -> None:
        self.count[cluster] += len(x)
        self.xx[cluster] += x.T @ x
        self.xy[cluster] += x.T @ y
        self.yy[cluster] += np.square(y).sum(0)

    def pooled(self, clusters: slice) -> Sums:
        """The sums of these clusters taken as one."""
        return Sums(*(part[clusters].sum(0) for part in (self.count, self.xx, self.xy, self.yy)))

    def squared_error(self, weights: Array) -> Array:
        """For each output, summed over the patches."""
        return self.yy - np.sum(weights * (2 * self.xy - self.xx @ weights), axis=0)


@dataclass(frozen=True)
class WeightPosterior:
    """A Gaussian over the weights, which every output shares but for its mean."""

    weights: Array
    covariance: Array  # over the variance of the regression's residual

    @classmethod
    def given(cls, sums: Sums, prior_mean: Array, ridge: Array) -> WeightPosterior:
        """`ridge` is the residual's variance over each weight's prior variance."""
        covariance = np.linalg.inv(sums.xx + np.diag(ridge))
        return cls(prior_mean + covariance @ (sums.xy - sums.xx @ prior_mean), covariance)

    def variance(self, outer: Array) -> float:
        """The predictive variance, over the residual's, at features whose outer product is given.

        A mean of outer products gives the mean variance.
        """
        return 1 + float(np.sum(self.covariance * outer))
