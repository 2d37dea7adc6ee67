"""The invertible steps from a tile's pixels, (sample, y, x), to planes with unit noise."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter

from gpdenoise.arrays import Array
from gpdenoise.noise import moments
from gpdenoise.noise.moments import Moments


def local_mean(values: Array, side: int) -> Array:
    return uniform_filter(values, side, axes=(-2, -1))


def wide_mean(values: Array) -> Array:
    """It reaches 14 pixels, within the tiles' halo."""
    return local_mean(local_mean(values, 15), 15)


class Transform(ABC):
    @abstractmethod
    def forward(self, noisy: Array) -> Array: ...

    @abstractmethod
    def inverse(self, estimate: Array) -> Array:
        """Undoes `expected`."""

    def expected(self, clean: Array) -> Array:
        """The mean of `forward` over the noise."""
        return self.forward(clean)

    @abstractmethod
    def std(self, estimate: Array, std: Array) -> Array:
        """The estimate's error bar, carried through `inverse`."""


class Affine(Transform):
    def __init__(self, scale: Array, shift: Array | float = 0.0) -> None:
        self._scale, self._shift = scale, shift

    def forward(self, noisy: Array) -> Array:
        shifted = noisy + self._shift
        return np.divide(shifted, self._scale, out=shifted)

    def inverse(self, estimate: Array) -> Array:
        scaled = estimate * self._scale
        return np.subtract(scaled, self._shift, out=scaled)

    def std(self, estimate: Array, std: Array) -> Array:
        return std * self._scale


class Replace(Transform):
    """Other noisy values, with the same mean."""

    def __init__(self, values: Array) -> None:
        self._values = values

    def forward(self, noisy: Array) -> Array:
        return self._values

    def expected(self, clean: Array) -> Array:
        return clean

    def inverse(self, estimate: Array) -> Array:
        return estimate

    def std(self, estimate: Array, std: Array) -> Array:
        return std


def by_position(values: Array, sigma: Array) -> Affine:
    """Divide by a positive sigma. Of a map, only detail is, or its pattern would become signal."""
    return Affine(sigma, 0.0 if sigma[0].size == 1 else _detail_only(values, sigma))


def _detail_only(values: Array, sigma: Array) -> Array:
    return wide_mean(values) * (sigma / sigma.mean((1, 2), keepdims=True) - 1)


class Curve(NamedTuple):
    """The noise's std at increasing levels. It is constant beyond the ends."""

    levels: Array
    std: Array

    def at(self, level: Array) -> Array:
        return np.interp(level, self.levels, self.std)

    def tangent(self, level: Array) -> tuple[Array, Array]:
        """The scale and shift of the line that touches the integral of 1 / std at each level."""
        steps = np.diff(self.levels) * 2 / (self.std[1:] + self.std[:-1])
        integral, top = np.append(0, np.cumsum(steps)), self.std.argmax()
        integral += self.levels[top] / self.std[top] - integral[top]  # no shift where noise is full
        level = level.clip(self.levels[0], self.levels[-1])
        scale = self.at(level)
        return scale, np.interp(level, self.levels, integral) * scale - level


def product(curves: Sequence[Curve]) -> Curve:
    levels = np.unique(np.concatenate([curve.levels for curve in curves]))
    return Curve(levels, np.prod([curve.at(levels) for curve in curves], axis=0))


def by_level(values: Array, curves: Sequence[Curve], side: int = 9) -> Affine:
    """Divide each sample by its curve at the local mean.

    Being linear in each pixel, this adds no bias, and it works where no function of one pixel can
    even out the variance, as below a photon.
    """
    pairs = zip(curves, local_mean(values, side), strict=True)
    scale, shift = np.stack([curve.tangent(level) for curve, level in pairs], axis=1)
    return Affine(scale, shift)


def by_luma(planes: Array, level: Array, curves: Sequence[Curve]) -> Affine:
    """Divide luma and chroma by their curves at `level`, the local mean of the channels."""
    gain = np.sqrt(len(planes))  # from the mean of the channels to luma
    luma = Curve(curves[0].levels * gain, curves[0].std)
    scale, shift = (part[None] for part in luma.tangent(level * gain))
    if len(planes) == 1:
        return Affine(scale, shift)
    chroma = np.array([curve.at(level) for curve in curves[1:]])
    detail_only = _detail_only(planes[1:], chroma)
    return Affine(np.concatenate([scale, chroma]), np.concatenate([shift, detail_only]))


class Mix(Transform):
    """From samples to luma and chroma, by an orthonormal `basis`."""

    def __init__(self, basis: Array) -> None:
        self.basis = basis

    def forward(self, noisy: Array) -> Array:
        return _mixed(self.basis, noisy)

    def inverse(self, estimate: Array) -> Array:
        return _mixed(self.basis.T, estimate)

    def std(self, estimate: Array, std: Array) -> Array:
        return np.sqrt(_mixed(self.basis.T**2, std**2))


def _mixed(matrix: Array, channels: Array) -> Array:
    return channels if len(matrix) == 1 else np.tensordot(matrix, channels, 1)


class Floor(Transform):
    """Noise that cannot cross `bound` pushes the mean away. With a negative unit it is a ceiling.

    Where the inverse is steep, it would turn an estimate's own error into a raised floor, so a mean
    within `margin` units of the least possible is taken for the bound itself.
    """

    def __init__(self, table: Moments, bound: Array, unit: Array, margin: float = 0) -> None:
        self._table, self._bound, self._unit = table, bound, unit
        rise = table.mean - table.mean[0]
        self._means = table.mean + (np.hypot(rise, 2 * margin) - rise) / 2

    def forward(self, noisy: Array) -> Array:
        return noisy

    def expected(self, clean: Array) -> Array:
        signal, mean, _ = self._table
        height = (clean - self._bound) / self._unit
        return clean + self._unit * np.interp(height, signal, mean - signal)

    def inverse(self, estimate: Array) -> Array:
        height = (estimate - self._bound) / self._unit
        bias = np.interp(height, self._means, self._means - self._table.signal)
        return estimate - self._unit * np.minimum(bias, height)

    def std(self, estimate: Array, std: Array) -> Array:
        """The longer side of the 95% interval, carried through the inverse."""
        low, centre, high = (self.inverse(estimate + n * std) for n in (-2, 0, 2))
        return np.maximum(np.maximum(high - centre, centre - low) / 2, std)


class Anscombe(Transform):
    """2 √(counts + 3/8), with its exact unbiased inverse (Mäkitalo and Foi, 2013).

    Counts are `(value - zero) / gain`, where the variance would vanish at the level `zero`.
    Below `black`, the level of no light, the root goes on as a straight line. So borders and dead
    pixels survive, and read noise gets no long tail, which would be kept as dark specks.
    """

    _HIGHEST_KNEE = 25  # counts. Few pixels fall so far below a higher black.

    def __init__(self, pixels: Array, gain: Array, zero: Array, black: Array) -> None:
        self._gain, self._zero = gain, zero
        self._counts = self._as_counts(pixels)
        self._knee = self._as_counts(black).clip(0, self._HIGHEST_KNEE)
        self._slope = (self._knee + 3 / 8) ** -0.5

    def forward(self, noisy: Array) -> Array:
        return self._root(self._as_counts(noisy))

    def expected(self, clean: Array) -> Array:
        signal, mean, _ = moments.anscombe()
        counts = self._as_counts(clean)
        return self._root(counts) + np.interp(
            np.maximum(counts, self._knee), signal, mean - 2 * np.sqrt(signal + 3 / 8)
        )

    def inverse(self, estimate: Array) -> Array:
        counts = self._mean_counts(estimate)
        # Smoothing roots loses photons, and a gain that is not exact adds or loses more. They show
        # in the residual's local mean, which is weighted so that bright parts leave dark ones be.
        std = np.sqrt(np.maximum(local_mean(counts, 15), 0) + 1)
        counts += std * wide_mean((self._counts - counts) / std)
        least = np.minimum(self._counts.min((1, 2), keepdims=True), 0)
        return np.maximum(counts, least) * self._gain + self._zero

    def std(self, estimate: Array, std: Array) -> Array:
        return (
            (self._mean_counts(estimate + 2 * std) - self._mean_counts(estimate)) * self._gain / 2
        )

    def _as_counts(self, values: Array) -> Array:
        return (values - self._zero) / self._gain

    def _root(self, counts: Array) -> Array:
        above = np.maximum(counts, self._knee)
        return 2 * np.sqrt(above + 3 / 8) + self._slope * (counts - above)

    def _mean_counts(self, root: Array) -> Array:
        signal, mean, _ = moments.anscombe()
        above = np.maximum(root, np.interp(self._knee, signal, mean))
        lost = np.interp(above, mean, mean**2 / 4 - signal)
        return above**2 / 4 - lost + (root - above) / self._slope
