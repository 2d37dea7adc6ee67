"""Give a tile's noise unit variance, and undo that."""

import numpy as np
from scipy.ndimage import gaussian_filter

from gpdenoise.arrays import Array
from gpdenoise.grain import OCTAVES


def typical(channels: Array) -> Array:
    """Each channel's median, from a sparse sample of its pixels."""
    samples = channels.reshape(len(channels), -1)[:, :: 1 + channels[0].size // 500]
    return np.median(samples, axis=1)


class Stabiliser:
    """For a tile of (sample, y, x) pixels, with `sigma` that broadcasts against it."""

    def __init__(self, pixels: Array, sigma: Array) -> None:
        self.slope = np.broadcast_to(sigma, np.broadcast_shapes(sigma.shape, (len(pixels), 1, 1)))
        constant = np.ptp(pixels, axis=(1, 2), keepdims=True) == 0
        self.exact = (self.slope == 0) | constant  # pixels that have no noise to remove
        self._scale = np.where(self.slope > 0, self.slope, self.slope.max() or 1).astype(np.float64)
        self.sigma = self._scale.mean((1, 2))
        self.grain = np.zeros((len(pixels), len(OCTAVES)), np.float32)
        self._shift: Array | float = 0.0
        if self._scale[0].size > 1:
            # Only detail is divided by a map, or the map's own pattern would become signal.
            known = np.isfinite(pixels)
            weight = gaussian_filter(known * 1.0, 6, axes=(1, 2)) + 1e-30
            level = gaussian_filter(np.where(known, pixels, 0), 6, axes=(1, 2)) / weight
            self._shift = level * (self._scale / self.sigma[:, None, None] - 1)

    def forward(self, pixels: Array) -> Array:
        return (pixels + self._shift) / self._scale

    def inverse(self, unit: Array) -> Array:
        return unit * self._scale - self._shift
