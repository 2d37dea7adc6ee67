"""The transductive GP: condition each group of similar patches on its own noisy pixels.

With one patch a row, the estimate is M + K (K + I)⁻¹ (Y − M). Y is the noisy group, M its mean,
and K the kernel between the current estimate's patches, scaled to the group's signal variance.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpdenoise.arrays import Floats, Indices, Planes
from gpdenoise.parts import part
from gpdenoise.patches.jit import kernel, step
from gpdenoise.patches.matching import Search, match
from gpdenoise.patches.rows import Blend, aligned, batches, bell, gather
from gpdenoise.patches.simd import X16, X64, at, load, splat, store, total
from gpdenoise.steps import Observed

MAX_GROUP = 32  # the row length of a kernel matrix


@part("transductive")
@dataclass(frozen=True)
class Transductive:
    """Groups are matched on the current estimate's luma, and K is the linear kernel."""

    search: Search
    gain: float = 1.0  # on K: a smooth estimate understates how much the patches differ

    def __post_init__(self) -> None:
        if self.search.count > MAX_GROUP:
            raise ValueError(f"a group holds at most {MAX_GROUP} patches")

    def __call__(self, noisy: Observed, earlier: Sequence[Planes]) -> Planes:
        size, groups = self.search.size, self.groups(earlier[-1][0])
        result = np.empty_like(noisy.planes)
        for channel, plane in enumerate(noisy.planes):
            blend, rows = Blend(plane.shape, bell(size, size / 2.5)), None
            for batch in batches(groups):
                K = self.covariance(noisy, earlier, channel, batch)
                rows = gather(plane, batch, size, rows)
                blend.add(rows, batch, condition(K, rows))
            result[channel] = blend.mean()
        return result

    def groups(self, current: Floats) -> Indices:
        return match(current, self.search)

    def covariance(
        self, noisy: Observed, earlier: Sequence[Planes], channel: int, groups: Indices
    ) -> Floats:
        """K for each group, about the group's mean and in units of the noise's variance."""
        size = self.search.size
        return centred_gram(gather(earlier[-1][channel], groups, size), self.gain / size**2)


def centred_gram(rows: Floats, scale: float) -> Floats:
    """Centre each group of rows in place, and give the upper triangle of their inner products."""
    K = aligned((*rows.shape[:2], MAX_GROUP))
    _centred_gram(rows, np.float32(scale), K)
    return K


def condition(K: Floats, rows: Floats) -> Floats:
    """Replace each noisy group by its posterior mean, and return a weight for each patch.

    Only the upper triangle of `K`, whose rows are MAX_GROUP long, is read. It is overwritten.
    """
    weights = np.empty(rows.shape[:2], np.float32)
    _condition(K, rows, aligned((MAX_GROUP, 64)), weights)
    return weights


@step
def _group_mean(rows: Floats, first: int) -> Floats:
    """64 pixels of the mean of the group whose first row has them at `first`."""
    count, length = rows.shape[1:]
    summed = splat(0.0, X64)
    for i in range(count):
        summed += load(rows, first + i * length, X64)
    return summed * (1 / count)


@kernel
def _centred_gram(rows: Floats, scale: float, K: Floats) -> None:
    groups, count, length = rows.shape
    for group in range(groups):
        for first in range(group * count * length, (group * count + 1) * length, 64):
            mean = _group_mean(rows, first)
            for i in range(count - 1, -1, -1):
                row = load(rows, first + i * length, X64) - mean
                store(rows, first + i * length, row)
                for j in range(i, count):
                    K[group, i, j] += scale * total(row * load(rows, first + j * length, X64))


@step
def _factorise(K: Floats, group: int, ridge: float) -> None:
    """K + ridge I = Uᵀ D U, in place: U above the diagonal, and 1 / D on it."""
    count = K.shape[1]
    first = group * count * MAX_GROUP
    for i in range(count):
        row = first + i * MAX_GROUP
        inverse = np.float32(1) / max(at(K, row + i) + ridge, ridge)
        low, high = load(K, row, X16) * inverse, load(K, row + 16, X16) * inverse
        for j in range(i + 1, count):
            below, factor = first + j * MAX_GROUP, at(K, row + j)
            if j < 16:
                store(K, below, load(K, below, X16) - low * factor)
            store(K, below + 16, load(K, below + 16, X16) - high * factor)
        store(K, row, low)
        store(K, row + 16, high)
        K[group, i, i] = inverse


@kernel
def _condition(K: Floats, rows: Floats, solved: Floats, weights: Floats) -> None:
    # The posterior mean is also Y − (K + I)⁻¹ (Y − M): one solve, and no product with K.
    groups, count, length = rows.shape
    for group in range(groups):
        U, trace = group * count * MAX_GROUP, np.float32(0)
        for i in range(count):
            trace += K[group, i, i]
        # The second term keeps float32 stable where the contrast is thousands of times the noise.
        _factorise(K, group, np.float32(1 + 1e-5 * trace))
        for first in range(group * count * length, (group * count + 1) * length, 64):
            mean = _group_mean(rows, first)
            for i in range(count):
                row = load(rows, first + i * length, X64) - mean
                for j in range(i):
                    row -= load(solved, j * 64, X64) * at(K, U + j * MAX_GROUP + i)
                store(solved, i * 64, row)
            for i in range(count - 1, -1, -1):
                row = load(solved, i * 64, X64) * at(K, U + i * MAX_GROUP + i)
                for j in range(count - 1, i, -1):
                    row -= load(solved, j * 64, X64) * at(K, U + i * MAX_GROUP + j)
                store(solved, i * 64, row)
                store(rows, first + i * length, load(rows, first + i * length, X64) - row)
        # 1 − 1 / D is the share of a patch's noise that the patches before it leave unexplained.
        kept = np.float32(1)
        for i in range(count):
            kept += np.float32(1) - K[group, i, i]
        for i in range(count):
            weights[group, i] = 1 / (kept * kept)
