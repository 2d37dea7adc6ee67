"""Give a tile's noise unit variance, and undo that."""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import distance_transform_edt, gaussian_filter

from gpdenoise.arrays import Array, Floats
from gpdenoise.colour import opponent_basis
from gpdenoise.grain import OCTAVES
from gpdenoise.noise import blind, moments
from gpdenoise.noise.transforms import Curve, Floor, Mix, Transform, by_level, by_position, product
from gpdenoise.opinion import Opinion


def typical(channels: Array) -> Array:
    """Each channel's median, from a sparse sample of its pixels."""
    samples = channels.reshape(len(channels), -1)[:, :: 1 + channels[0].size // 500]
    return np.median(samples, axis=1)


class Stabiliser:
    """A chain of transforms for one tile of (sample, y, x) pixels, which a noise model builds."""

    def __init__(self, pixels: Array) -> None:
        self.missing = ~np.isfinite(pixels)
        self.exact = np.ptp(pixels, axis=(1, 2), keepdims=True) == 0  # no noise to remove
        if self.missing.any():
            pixels = np.array(list(map(_filled, pixels, self.missing, strict=True)))
        self.pixels = pixels
        self.values = pixels  # after the transforms so far
        self.sigma = np.ones(len(pixels))  # the typical noise of each sample
        self.grain: Floats = np.zeros((len(pixels), len(OCTAVES)), np.float32)
        self.photon: tuple[Array, Array] | None = None  # gain and offset, if the noise is Poisson
        self.blind: Callable[[], Opinion] | None = None  # put off, as a series may not need it
        self.mix = Mix(np.eye(len(pixels)))
        self._transforms: list[Transform] = []

    def apply(self, transform: Transform) -> None:
        self._transforms.append(transform)
        self.values = transform.forward(self.values)

    def to_planes(self, sigma: Array) -> None:
        """Go to luma and chroma, from samples that were divided by about `sigma`."""
        self.sigma, self.mix = sigma, Mix(opponent_basis(sigma))
        self.apply(self.mix)

    def divide_by(self, sigma: Array) -> None:
        """Go to luma and chroma, from samples whose noise is `sigma` at every level."""
        self.apply(by_position(self.values, sigma))
        self.to_planes(sigma.mean((1, 2)))

    def per_sample(self, parameter: float | Array) -> Array:
        shape = np.broadcast_shapes(np.shape(parameter), (len(self.pixels), 1, 1))
        return np.broadcast_to(np.asarray(parameter, np.float64), shape)

    def positive(self, sigma: float | Array) -> Array:
        """A sigma that is safe to divide by. Pixels where it was zero are kept as they are."""
        sigma = self.per_sample(sigma)
        self.exact = self.exact | (sigma == 0)
        return np.where(sigma > 0, sigma, sigma.max() or 1)

    def allow_for_clipping(self, std_at: Callable[[Array], Array]) -> list[tuple[Array, Array]]:
        """Undo the bias of any clipping at black and white. Gives each bound and its noise."""
        found = []
        for sign, extreme in ((1, np.min), (-1, np.max)):
            bound = extreme(self.pixels, axis=(1, 2), keepdims=True)
            std = std_at(bound)
            reach = std.mean((1, 2))
            piled = np.array(list(map(_piles_up, self.pixels, bound.ravel(), reach, strict=True)))[
                :, None, None
            ]
            if piled.any():
                unit = sign * np.where(std > 0, std, std.max())
                bound = np.where(piled, bound, bound - 10 * unit.mean((1, 2), keepdims=True))
                self.apply(Floor(moments.clipped(), bound, unit))
                found.append((bound, unit))
        return found

    def even_out(self, factors: list[list[Curve]]) -> None:
        """Divide by what depends on the level: each factor has a curve for each sample."""
        if factors:
            self.apply(by_level(self.values, list(map(product, zip(*factors, strict=True)))))

    def read_blind(self) -> Opinion:
        """From the values as they now are."""
        reading = blind.read(self.values)
        estimate = self.values - reading.removed
        return Opinion(estimate, reading.error, reading.smooth_noise(), np.ones_like(reading.error))

    def expected(self, clean: Array) -> Array:
        for transform in self._transforms:
            clean = transform.expected(clean)
        return clean

    def inverse(self, estimate: Array) -> Array:
        for transform in reversed(self._transforms):
            estimate = transform.inverse(estimate)
        return estimate

    def std(self, estimate: Array, std: Array) -> Array:
        for transform in reversed(self._transforms):
            estimate, std = transform.inverse(estimate), transform.std(estimate, std)
        return std


def _piles_up(channel: Array, bound: float, std: float) -> bool:
    """Whether far more pixels lie on `bound` than just inside it, with no gap as counts leave."""
    piled = np.count_nonzero(channel == bound)
    if piled < 16:
        return False
    distance = np.abs(channel - bound)
    inside = distance[(distance > 0) & (distance < 0.4 * std)]
    return bool(inside.size > piled / 100 and piled > 2 * np.count_nonzero(inside == inside.min()))


def _filled(channel: Array, missing: Array) -> Array:
    """Holes take the level around them."""
    if missing.all():
        return np.zeros_like(channel)
    weight = gaussian_filter(1.0 - missing, 1.2)
    level = gaussian_filter(np.where(missing, 0, channel), 1.2) / np.maximum(weight, 1e-9)
    unsure = missing & (weight < min(0.3, weight.max()))
    nearest = distance_transform_edt(unsure, return_distances=False, return_indices=True)
    return np.where(missing, level[tuple(nearest)], channel)
