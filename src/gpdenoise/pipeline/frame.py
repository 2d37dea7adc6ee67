"""Between a tile's pixels and the planes that the steps work on."""

import numpy as np
from scipy.ndimage import distance_transform_edt, gaussian_filter

from gpdenoise.arrays import Array, Planes
from gpdenoise.colour import opponent_basis
from gpdenoise.noise.stabilise import Stabiliser, typical
from gpdenoise.steps import Observed

# In units of the noise, about the tile's level. Past this, float32 cannot resolve the noise.
_LARGEST = 1e6


class Frame:
    """A tile as luma and chroma with unit noise, centred, with no holes, and padded to `shape`."""

    def __init__(self, pixels: Array, stabiliser: Stabiliser, shape: tuple[int, ...]) -> None:
        self._pixels, self._stabiliser = pixels, stabiliser
        self._basis = opponent_basis(stabiliser.sigma)
        self._padding = [(0, 0), *((0, n) for n in np.subtract(shape, pixels.shape[1:]))]
        self._missing = ~np.isfinite(pixels)
        self._unit = stabiliser.forward(pixels)
        if self._missing.any():
            self._unit = np.array(list(map(_filled, self._unit, self._missing)))
        self._level = typical(self._unit)[:, None, None]
        self.noisy = Observed(
            self._planes(self._unit),
            stabiliser.grain,
            _mixed(self._basis, self._level),
            float(stabiliser.sigma.mean()),
        )

    def planes_of(self, clean: Array) -> Planes:
        """Other pixels of the same tile, such as its truth, in the same frame."""
        return self._planes(np.where(self._missing, self._unit, self._stabiliser.forward(clean)))

    def mean(self, estimate: Planes) -> Array:
        """The estimate in the image's units. The change alone passes through float32."""
        change = _mixed(self._basis.T, self._cropped(estimate - self.noisy.planes))
        mean = self._stabiliser.inverse(self._unit + change)
        np.copyto(mean, self._pixels, where=self._missing | self._stabiliser.exact)
        return mean

    def std(self, variance: Planes) -> Array:
        std = np.sqrt(_mixed(self._basis.T**2, self._cropped(variance)))
        std = std * self._stabiliser.slope
        np.copyto(std, np.nan, where=self._missing)
        return std

    def _planes(self, unit: Array) -> Planes:
        centred = (unit - self._level).clip(-_LARGEST, _LARGEST).astype(np.float32)
        planes = _mixed(self._basis, centred)
        return np.ascontiguousarray(np.pad(planes, self._padding, mode="symmetric"))

    def _cropped(self, planes: Planes) -> Planes:
        return planes[:, : self._pixels.shape[1], : self._pixels.shape[2]]


def _mixed(matrix: Array, channels: Array) -> Array:
    return (
        channels if len(matrix) == 1 else np.tensordot(matrix.astype(channels.dtype), channels, 1)
    )


def _filled(unit: Array, missing: Array) -> Array:
    """Holes take the level around them plus fresh noise, so the steps see nothing unusual."""
    noise = np.random.default_rng(0).standard_normal(unit.shape)
    if missing.all():
        return noise
    weight = gaussian_filter(1.0 - missing, 1.2)
    level = gaussian_filter(np.where(missing, 0, unit), 1.2) / np.maximum(weight, 1e-9)
    unsure = missing & (weight < 0.3)
    nearest = distance_transform_edt(unsure, return_distances=False, return_indices=True)
    return np.where(missing, level[tuple(nearest)] + noise, unit)
