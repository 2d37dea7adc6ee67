"""Learn a kernel by projected gradient descent on the negative log marginal likelihood."""

from typing import NamedTuple

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.steps.gp.kernels import KERNELS, Embedded, Kernel, compare
from training.kernels.likelihood import evidence_for

# Of the amplitude over the residual variance, and of the RBF width: first, least and most.
_FIRST, _LEAST, _MOST = np.log([[0.1, 1.5], [1e-3, 0.3], [10.0, 10.0]])
_LONGEST_MOVE = 1.0


class Prior(NamedTuple):
    """Targets have the covariance amplitude · kernel + residual_var · I."""

    kernel: Kernel
    amplitude: float
    residual_var: float


def onto_simplex(point: Array) -> Array:
    """The nearest non-negative vector that sums to one: Duchi and others, ICML 2008."""
    thresholds = (np.sort(point)[::-1].cumsum() - 1) / np.arange(1, len(point) + 1)
    return np.maximum(point - thresholds.max(), 0)


def learn_prior(
    inputs: Embedded,
    targets: Array,
    kernels: tuple[str, ...],
    *,
    uniform: bool = False,
    evaluations: int = 12,
) -> Prior:
    """Combine the named kernels. With `uniform`, their weights stay equal."""
    comparison, used = compare(inputs, inputs), [KERNELS.index(name) for name in kernels]
    free = [-2, -1] if uniform else [*used, -2, -1]

    def moved(setting: Array, move: Array) -> Array:
        trial = setting.copy()
        trial[free] += move[free]
        trial[used], trial[-2:] = onto_simplex(trial[used]), trial[-2:].clip(_LEAST, _MOST)
        return trial

    setting = np.append(np.isin(KERNELS, kernels) / len(kernels), _FIRST)
    best, rate = evidence_for(setting, comparison, targets), np.inf
    for _ in range(evaluations - 1):
        rate = min(rate, _LONGEST_MOVE / (np.abs(best.gradient[free]).max() + 1e-12))
        trial = moved(setting, -rate * best.gradient)
        found = evidence_for(trial, comparison, targets)
        if found.loss < best.loss:
            # Barzilai and Borwein's rate, from the curvature along the last move.
            move = trial - setting
            rate = move @ move / max(move @ (found.gradient - best.gradient), 1e-12)
            setting, best = trial, found
        else:
            rate /= 4
    ratio, width = np.exp(setting[-2:]).tolist()
    kernel = Kernel(setting[:-2].astype(np.float32), width)
    return Prior(kernel, ratio * best.residual_var, best.residual_var)
