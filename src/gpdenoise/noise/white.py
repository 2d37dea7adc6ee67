"""Measure white noise, and how its variance depends on the level.

Its DCT coefficients are independent, so blocks can be chosen for flatness by their low frequencies
and measured, without bias, by their high ones (Ponomarenko and others, doi:10.1117/12.713644).
"""

from typing import NamedTuple

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.noise.blocks import Blocks, gather, level_bins

SIZE = 8
_ORDER = np.add.outer(np.arange(SIZE), np.arange(SIZE)).ravel()
_MEMBERS = np.array([(_ORDER > 0) & (_ORDER <= 5), (_ORDER > 5) & (_ORDER <= 8), _ORDER > 8])
_BANDS = (_MEMBERS / _MEMBERS.sum(1, keepdims=True)).astype(np.float32)


class Bins(NamedTuple):
    """What the flattest blocks show, at each of several levels."""

    level: Array
    variance: Array
    error: Array  # relative, from chance and from any texture that is left
    at_bounds: Array  # (2, bin): the share of pixels at the least and the greatest value
    low: Array  # the power at low frequencies, over `variance`
    middle: Array
    scatter: Array  # the squared relative spread of the blocks' variances, beyond chance

    @property
    def weight(self) -> Array:
        return self.error**-2

    def is_white(self) -> bool:
        low, middle = (np.average(band, weights=self.weight) for band in (self.low, self.middle))
        return bool(low < 1.1 and abs(middle - 1) < 0.12 + 2 * self.weight.sum() ** -0.5)

    def noise_share(self) -> float:
        """How much of the variance is noise. Texture falls with frequency, and noise does not."""
        low, middle = (np.average(band, weights=self.weight) for band in (self.low, self.middle))
        excess = max(middle - 1 - self.weight.sum() ** -0.5, 0)
        decay = min(excess / max(low - middle, 1e-9), 0.45)
        texture = excess * decay / (1 - decay)
        # Noise is also even, so uneven blocks hold texture, unless their spectrum is flat.
        uneven = np.sqrt(max(np.average(self.scatter, weights=self.weight) - 0.02, 0) / 0.3)
        return float(max(1 - max(texture, min(uneven, excess)), 0))


def level_profile(blocks: Blocks, sample: int) -> Bins | None:
    """None if this sample has no noise to speak of."""
    power = (_BANDS @ blocks.coefficients[sample] ** 2).astype(np.float64) * blocks.unit**2
    level, at_bounds = blocks.level[sample], blocks.at_bounds[:, sample]
    rows: list[tuple[float | Array, ...]] = []
    for members in level_bins(level, np.flatnonzero(power[2] > 1e-12 * blocks.unit**2), 12):
        chosen = _flattest(members, power)
        low, middle, high = power[:, chosen].mean(1)
        chance = 2 / (_MEMBERS[2].sum() * len(chosen) * blocks.independence)
        texture = 0.15 * max(low / high - 0.9, 0) + 0.3 * max(middle / high - 1 - chance**0.5, 0)
        error = np.sqrt(chance + texture**2 + 0.02**2)
        bounds = at_bounds[:, chosen].mean(1)
        scatter = power[2, chosen].var() / high**2 - 2 / _MEMBERS[2].sum()
        rows.append((level[chosen].mean(), high, error, bounds, low / high, middle / high, scatter))
    return Bins(*(np.array(column).T for column in zip(*rows, strict=True))) if rows else None


def _flattest(members: Array, power: Array) -> Array:
    """All blocks that look like noise alone, or else the flattest few, less any fine stripes."""
    low, _, high = power[:, members]
    order = np.argsort(low, kind="stable")
    few = max(len(members) // 10, min(len(members), 6))
    usual = np.median(high[order[:few]])
    chosen = order[: max(few, np.count_nonzero(low < 1.1 * usual))]
    return members[chosen[high[chosen] <= 3 * np.median(high[chosen])]]


def rough_sigma(image: Array) -> Array:
    """For each sample of an image with no whole blocks, from differences between neighbours."""
    height, width = image.shape[-2:]
    shape = (2, 2) if min(height, width) > 1 else (min(height, 3), min(width, 3))
    windows = gather(image, shape)
    if len(windows) == 0 or shape == (1, 1):
        return np.zeros(image.shape[-3])
    stencils = ([1], [1, -1], [1, -2, 1])
    stencil = np.outer(stencils[shape[0] - 1], stencils[shape[1] - 1])
    differences = np.tensordot(windows - windows[..., :1, :1], stencil / np.linalg.norm(stencil))
    return np.median(np.abs(differences), axis=0) / 0.6745
