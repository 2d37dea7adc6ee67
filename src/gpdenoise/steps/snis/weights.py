"""Weigh example patches by their likelihood, and average them.

`corners` are noisy patches, as flat positions in their plane, and `candidates` has a row of example
patches for each, as flat positions in the mosaic. Both planes are `snis_bank.padded`. A cost is a
negative log-likelihood, less whatever is the same for all the candidates.
"""

import numpy as np

from gpdenoise.arrays import Floats, Indices
from gpdenoise.patches.jit import kernel
from gpdenoise.patches.simd import X16, at, load, splat, store, total

# Zeroing the weights under this share of the largest does better than capping the largest ones.
THRESHOLD = 1e-5
_IS_PIXEL = np.tri(17, 16, -1, dtype=np.float32)  # row n: which lanes hold a patch of size n


def gaussian_costs(
    plane: Floats,
    corners: Indices,
    mosaic: Floats,
    candidates: Indices,
    size: int,
    free_level: float,
) -> Floats:
    """|y − x|² / 2, for noise of unit variance.

    A share `free_level` of the mean of y − x is put down to lighting. That is the exact likelihood
    if each example may be shifted by a Gaussian amount.
    """
    costs = np.empty(candidates.shape, np.float32)
    discount = np.float32(free_level / size**2)
    _gaussian_costs(plane, corners, mosaic, candidates, size, discount, costs)
    return costs


def poisson_costs(
    counts: Floats,
    corners: Indices,
    means: Floats,
    log_means: Floats,
    gain: float,
    candidates: Indices,
    size: int,
) -> Floats:
    """Σ λ − y log λ, where λ is `gain` times `means`."""
    costs = np.empty(candidates.shape, np.float32)
    _poisson_costs(counts, corners, means, log_means, np.float32(gain), candidates, size, costs)
    return costs


def importance_weights(costs: Floats) -> Floats:
    """Each row sums to one, after the hard threshold."""
    weights = np.exp(np.maximum(costs.min(axis=1, keepdims=True) - costs, np.float32(-60)))
    weights *= weights > THRESHOLD
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def weighted_patches(
    mosaic: Floats, candidates: Indices, weights: Floats, size: int
) -> tuple[Floats, Floats]:
    """The weighted mean of each row's patches, and their variance about it, averaged on pixels."""
    means = np.empty((len(candidates), size, len(X16)), np.float32)
    variances = np.empty(len(candidates), np.float32)
    _weighted(mosaic, candidates, weights, means, variances)
    return means[:, :, :size].reshape(len(means), -1), variances


@kernel
def _gaussian_costs(
    plane: Floats,
    corners: Indices,
    mosaic: Floats,
    candidates: Indices,
    size: int,
    discount: float,
    costs: Floats,
) -> None:
    is_pixel = load(_IS_PIXEL, size * 16, X16)
    for i in range(len(corners)):
        for j in range(candidates.shape[1]):
            corner, candidate = corners[i], candidates[i, j]
            level = energy = splat(0.0, X16)
            for row in range(size):
                y = load(plane, corner + row * plane.shape[1], X16)
                gap = y - load(mosaic, candidate + row * mosaic.shape[1], X16)
                level += gap
                energy += gap * gap
            lighting = discount * total(level * is_pixel) ** 2
            costs[i, j] = np.float32(0.5) * (total(energy * is_pixel) - lighting)


@kernel
def _poisson_costs(
    counts: Floats,
    corners: Indices,
    means: Floats,
    log_means: Floats,
    gain: float,
    candidates: Indices,
    size: int,
    costs: Floats,
) -> None:
    is_pixel = load(_IS_PIXEL, size * 16, X16)
    for i in range(len(corners)):
        for j in range(candidates.shape[1]):
            cost = splat(0.0, X16)
            for row in range(size):
                y = load(counts, corners[i] + row * counts.shape[1], X16)
                x = candidates[i, j] + row * means.shape[1]
                cost += load(means, x, X16) * gain - y * load(log_means, x, X16)
            costs[i, j] = total(cost * is_pixel)


@kernel
def _weighted(
    mosaic: Floats,
    candidates: Indices,
    weights: Floats,
    means: Floats,
    variances: Floats,
) -> None:
    count, size = candidates.shape[1], means.shape[1]
    for i in range(len(candidates)):
        energy = splat(0.0, X16)
        for row in range(size):
            store(means, (i * size + row) * 16, splat(0.0, X16))
        for j in range(i * count, (i + 1) * count):
            if at(weights, j) > 0:
                for row in range(size):
                    x = load(mosaic, at(candidates, j) + row * mosaic.shape[1], X16)
                    weighted, where = x * at(weights, j), (i * size + row) * 16
                    store(means, where, load(means, where, X16) + weighted)
                    energy += weighted * x
        for row in range(size):
            mean = load(means, (i * size + row) * 16, X16)
            energy -= mean * mean
        variances[i] = max(total(energy * load(_IS_PIXEL, size * 16, X16)), 0) / (size * size)
