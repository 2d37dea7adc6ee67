"""What is left of a series once its principal components are taken out, window by window.

The components under the Marchenko–Pastur edge hold noise alone, however rich the scene: Veraart
and others, doi:10.1016/j.neuroimage.2016.08.016.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter, uniform_filter

from gpdenoise.arrays import Array

FEWEST_FRAMES, MOST_FRAMES, SIDE = 6, 32, 16
FREQUENCY = np.hypot(*np.indices((SIDE, SIDE))) / (2 * SIDE)  # of each cosine coefficient
IS_FINE = FREQUENCY > 1 / 4
_LOPSIDED = 1.3  # noise's singular values lie evenly about their middle
_SAMPLES = 1500  # behind each value of a map, which is then good to 2%


class Leftover(NamedTuple):
    """Each array but `power` has a value for each pixel."""

    level: Array  # the mean of the frames that the noise was seen in
    variance: Array  # (plane, y, x)
    freedom: Array  # how many samples that rests on: none where a pixel is missing or constant
    power: Array  # (window, plane, v, u): the mean square of each cosine coefficient
    fine: Array  # the share of luma's variance in the pixel's window that lies in `IS_FINE`

    def smoothed(self, ratio: Array) -> Array:
        """A map of each pixel's ratio of variances, which is near 1 where nothing is known."""
        width = max((_SAMPLES / (4 * np.pi * max(self.freedom.max(), 1))) ** 0.5, 3)
        weight = gaussian_filter(self.freedom, width) + 0.01

        def mean(values: Array) -> Array:
            return (gaussian_filter(values * self.freedom, width) + 0.01) / weight

        return mean(np.minimum(ratio, (2 + 10 / np.maximum(self.freedom, 1)) * mean(ratio)))


def leftover(film: Array) -> Leftover:
    """Of (frame, plane, y, x), whose first plane is luma and whose sides are at least `SIDE`."""
    count, planes, height, width = film.shape
    is_known = np.isfinite(film).all((0, 1))
    film = np.where(is_known, film, 0)
    is_known &= np.ptp(film[:, 0], axis=0) > 0
    ys, xs = (np.minimum(np.arange(0, n, SIDE), n - SIDE) for n in (height, width))
    y, x = np.broadcast_arrays(
        ys[:, None, None, None] + np.arange(SIDE)[:, None], xs[:, None, None] + np.arange(SIDE)
    )
    y, x = y.reshape(-1, SIDE**2), x.reshape(-1, SIDE**2)
    rows = film[:, :, y, x].transpose(2, 1, 0, 3)  # (window, plane, frame, pixel)
    known = is_known[y, x]
    pixels = known.sum(1)

    # Without the frames' mean, what is fixed is gone exactly.
    contrasts, cosines = (fft.dct(np.eye(n), axis=0, norm="ortho") for n in (count, SIDE))
    contrasts = contrasts[1:]
    changes = contrasts @ rows * known[:, None, None]
    values, vectors = np.linalg.eigh(changes @ changes.swapaxes(2, 3))
    bulk = _bulk(np.sqrt(values.clip(0)))
    vectors *= np.arange(count - 1) < bulk[..., None, None]
    noise = vectors.swapaxes(2, 3) @ changes
    # The components that were taken out took a little of the noise with them.
    samples = bulk * (1 - (count - 1 - bulk) / np.maximum(pixels, 2 * count)[:, None])
    noise /= np.sqrt(samples)[..., None, None]
    seen_in = np.square(contrasts.T @ vectors[:, 0]).sum(2) / bulk[:, :1]

    is_usable = pixels >= 3 * count
    level, freedom, fine = np.zeros((3, height, width))
    variance = np.zeros((planes, height, width))
    level[y, x] = (seen_in[:, None] @ rows[:, 0])[:, 0]
    variance[:, y, x] = np.square(noise).sum(2).swapaxes(0, 1)
    freedom[y, x] = known * (bulk[:, 0] * is_usable)[:, None]
    level = uniform_filter(level * is_known, 3) / uniform_filter(1.0 * is_known, 3).clip(0.01)

    squares = noise.reshape(*noise.shape[:3], SIDE, SIDE)
    power = np.square(cosines @ squares @ cosines.T).sum(2)
    fine[y, x] = (power[:, 0, IS_FINE].sum(1) / power[:, 0].sum((1, 2)).clip(1e-300))[:, None]
    return Leftover(level, variance, freedom, power[pixels > 0.9 * SIDE**2], fine)


def _bulk(singular: Array) -> Array:
    """How many of these increasing singular values are noise's, under any spectrum."""
    count = singular.shape[-1]
    sizes = np.arange(max(count // 4, 3), count + 1)
    middles = (singular[..., (sizes - 1) // 2] + singular[..., sizes // 2]) / 2
    upper, lower = singular[..., sizes - 1] - middles, middles - singular[..., :1]
    is_even = upper <= _LOPSIDED * lower + 0.06 * middles
    return np.where(is_even, sizes, sizes[0]).max(-1)
