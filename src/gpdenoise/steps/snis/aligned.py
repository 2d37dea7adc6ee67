"""An estimate for classes whose examples all show the same thing in the same place.

Only saved models hold it: beside a tuned network it gains too little for `fit` to add it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpdenoise.arrays import Array, Floats, Indices, Planes
from gpdenoise.parts import part
from gpdenoise.patches.rows import Blend, batches, bell, gather, grid
from gpdenoise.steps import Observed
from gpdenoise.steps.snis.bank import Index, padded
from gpdenoise.steps.snis.likelihood import likelihood_of
from gpdenoise.steps.snis.sampling import Snis, sought
from gpdenoise.steps.snis.weights import gaussian_costs

SIZE = 12
_SHIFTS = np.array([-3, -1, 0, 1, 3])
_MOST_EXAMPLES, _NEAREST = 200, 64
_FREE_LEVEL = 0.9  # of a patch's difference in level, which is put down to lighting
_SPREAD = 1.5  # on the covariance: the nearest patches understate how much the truth may differ


@part("aligned")
@dataclass(frozen=True, eq=False, kw_only=True)
class Aligned(Snis):
    """Each patch's prior is a Gaussian, fitted to the examples' nearest patches at its place.

    Unlike SNIS's weighted mean, the posterior can reach beyond those patches.
    """

    height: int  # of each example in the bank's mosaic
    stride: int = 6

    def __post_init__(self) -> None:
        super().__post_init__()
        rows, width = self.bank.mosaic.shape
        if min(self.height, width) < SIZE or rows % self.height:
            raise ValueError("the examples are not all of one usable shape")

    def estimate(self, noisy: Observed, earlier: Sequence[Planes], index: Index) -> Planes:
        tile, mosaic = likelihood_of(noisy, earlier[self.guide], self.bank, index), self.bank.pixels
        in_reach = index.positions[:, 0][index.handicaps[:, 0] == 0]
        examples = np.unique(in_reach // self._typical.size)[:_MOST_EXAMPLES]
        if len(examples) * len(_SHIFTS) ** 2 <= _NEAREST:
            return earlier[self.guide]
        target = padded(sought(tile))
        shape, offset = np.minimum(tile.guide.shape, self._typical.shape), self._offset(tile.guide)
        blend = Blend(tuple(shape), bell(SIZE, SIZE / 3.5))
        for positions in batches(grid(tuple(shape), SIZE, self.stride), 128):
            places = np.array(np.divmod(positions, shape[1]), np.int32)
            corners = places[0] * target.shape[1] + places[1]
            candidates = self._around(places + offset[:, None], examples)
            costs = gaussian_costs(target, corners, mosaic, candidates, SIZE, _FREE_LEVEL)
            nearest = np.take_along_axis(candidates, costs.argpartition(_NEAREST)[:, :_NEAREST], 1)
            like, guide = _patches(mosaic, nearest), _patches(tile.guide, corners)
            observed = _patches(tile.observed, corners)
            like += _FREE_LEVEL * (guide.mean(1)[:, None, None] - like.mean(2, keepdims=True))
            patches = posterior_means(like, observed, tile.noise_var / _SPREAD)
            blend.add(patches, positions, np.ones(len(corners), np.float32))
        luma = tile.guide.copy()
        luma[: shape[0], : shape[1]] = blend.mean()
        return tile.planes_of(luma)

    @cached_property
    def _typical(self) -> Floats:
        mosaic = self.bank.mosaic
        return mosaic.reshape(-1, self.height, mosaic.shape[1]).mean(0, np.float32)

    def _offset(self, guide: Floats) -> Array:
        """Where the tile's corner lies in the examples, by correlation with their mean."""
        shape = np.add(guide.shape, self._typical.shape).tolist()
        typical, own = (np.fft.rfft2(x - x.mean(), shape) for x in (self._typical, guide))
        rows, columns = np.subtract(self._typical.shape, guide.shape).clip(0) + 1
        likeness = np.fft.irfft2(typical * own.conj(), shape)[:rows, :columns]
        return np.array(np.unravel_index(likeness.argmax(), likeness.shape))

    def _around(self, places: Array, examples: Array) -> Indices:
        """For each (y, x), the mosaic's patches near there, as flat positions."""
        last = np.subtract(self._typical.shape, SIZE)[:, None, None]
        ys, xs = (places[..., None] + _SHIFTS).clip(0, last)
        near = (ys[:, :, None] * self._typical.shape[1] + xs[:, None]).reshape(len(ys), 1, -1)
        return (near + examples[:, None] * self._typical.size).reshape(len(ys), -1).astype(np.int32)


def _patches(plane: Floats, corners: Indices) -> Floats:
    return gather(plane, corners, SIZE)[..., : SIZE**2]


def posterior_means(like: Floats, observed: Floats, noise_var: float) -> Floats:
    """For each observed row, under the Gaussian with the mean and covariance of its `like` rows."""
    count, mean = like.shape[1], like.mean(1)
    like = like - mean[:, None]
    # In the space of the patches, which are fewer than the pixels. The floor is for float32's sake.
    gram = like @ like.mT + count * max(noise_var, 1e-5) * np.eye(count, dtype=np.float32)
    return mean + (np.linalg.solve(gram, like @ (observed - mean)[..., None]).mT @ like)[:, 0]
