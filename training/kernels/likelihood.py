"""The marginal likelihood of a kernel's settings: equations 17 and 18 of the GP paper.

The targets' covariance is s (r K + I). The best residual variance s has a closed form, so a
setting is a vector of the kernels' weights, log r, and the logarithm of the RBF kernel's width.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import get_lapack_funcs

from gpdenoise.arrays import Array
from gpdenoise.steps.gp.kernels import Comparison, combine

_LEAST_RESIDUAL_VAR = 1e-8  # a flat image's targets are all zero


class Evidence(NamedTuple):
    loss: float  # equation 17 for each target value, less a constant
    gradient: Array
    residual_var: float


def evidence_for(setting: Array, comparison: Comparison, Y: Array) -> Evidence:
    """`comparison` is of the training inputs with themselves; `Y` has a column for each output."""
    weights, (ratio, width) = setting[:-2].astype(Y.dtype), np.exp(setting[-2:]).tolist()
    kernels = comparison.kernels(width)
    inverse, log_determinant = _inverted(combine(kernels, ratio * weights))
    alpha = inverse @ Y
    residual_var = max(float(np.vdot(Y, alpha)) / Y.size, _LEAST_RESIDUAL_VAR)
    # The loss's derivative in r K. The trace counts once for each output.
    slope = (inverse - alpha @ alpha.T / (residual_var * Y.shape[1])) / len(Y)
    by_weight = ratio * np.array([np.vdot(slope, matrix) for matrix in kernels], np.float64)
    by_width = 2 * ratio * weights[0] / width**2 * np.vdot(slope, kernels[0] * comparison.distance)
    return Evidence(
        np.log(residual_var) + log_determinant / len(Y),
        np.array([*by_weight, by_weight @ weights, by_width]),
        residual_var,
    )


def _inverted(K: Array) -> tuple[Array, float]:
    """The inverse of K + I, and its log-determinant. K is overwritten."""
    K[np.diag_indices_from(K)] += 1
    factorise, invert = get_lapack_funcs(("potrf", "potri"), (K,))
    factor, _ = factorise(K.T, overwrite_a=True)
    log_determinant = 2 * float(np.log(factor.diagonal()).sum(dtype=np.float64))
    triangle, _ = invert(factor, overwrite_c=True)
    inverse = triangle + triangle.T
    inverse[np.diag_indices_from(K)] /= 2
    return inverse, log_determinant
