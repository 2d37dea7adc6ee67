"""One cluster's GP, brought to weight space by inducing points.

The feature map is Φ(x) = K(x, Z) K(Z, Z)^-½, so the GP is exact when every member is in Z.
"""

import numpy as np
from scipy.linalg import solve_triangular

from gpdenoise.arrays import Array
from gpdenoise.steps.gp.kernels import embed
from gpdenoise.steps.gp.regression import Sums, WeightPosterior
from training.kernels.prior import Prior

_JITTER = 1e-4  # inducing points may repeat, and kernels are found in single precision
_CHUNK = 512  # members at once, whose features stay in cache


class InducedGp:
    """The posterior given members' inputs and targets."""

    def __init__(self, prior: Prior, inducing: Array, inputs: Array, targets: Array) -> None:
        self._prior, self._inducing = prior, embed(inducing)
        count = len(inducing)
        K = prior.kernel(self._inducing, self._inducing) + _JITTER * np.eye(count)
        whitener = solve_triangular(np.linalg.cholesky(K), np.eye(count), lower=True).T
        self._whitener = whitener.astype(inputs.dtype)
        sums = Sums.zeros(1, count, targets.shape[1])
        for first in range(0, len(inputs), _CHUNK):
            chunk = slice(first, first + _CHUNK)
            sums.add(0, self._features(inputs[chunk]), targets[chunk])
        ridge = np.full(count, prior.residual_var / prior.amplitude)
        self._posterior = WeightPosterior.given(
            sums.pooled(slice(None)), np.zeros(sums.xy[0].shape), ridge
        )

    @property
    def weights(self) -> Array:
        """The predictive mean is K(x, Z) times these: equations 5 and 6."""
        return self._whitener @ self._posterior.weights

    def variance(self, inputs: Array) -> float:
        """Equation 3's variance plus the residual's, averaged over `inputs`."""
        phi, each = self._features(inputs), embed(inputs[:, None])
        # The part of the prior that the inducing points do not span is never learned.
        unspanned = np.mean(self._prior.kernel(each, each)) - np.vdot(phi, phi) / len(phi)
        spread = self._posterior.variance(phi.T @ phi / len(phi))
        return self._prior.residual_var * spread + self._prior.amplitude * max(float(unspanned), 0)

    def _features(self, inputs: Array) -> Array:
        return self._prior.kernel(embed(inputs), self._inducing) @ self._whitener
