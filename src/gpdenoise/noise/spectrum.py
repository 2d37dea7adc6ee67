"""Measure correlated noise: its spectrum, and how its strength depends on the level.

Each block's DCT coefficients are split into two halves. Blocks are chosen for flatness by one half
and measured by the other, so choosing the flattest does not lower the noise that is found.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gpdenoise import grain as grains
from gpdenoise.arrays import Array
from gpdenoise.noise.blocks import Blocks, frequencies, level_bins
from gpdenoise.noise.level import smooth_curve

SIZE = 16
_FREQUENCY = frequencies(SIZE)
# Below the first octave, a block holds little but its own slope.
_OCTAVE = np.digitize(_FREQUENCY, [0.05, *grains.OCTAVES[:-1] * np.sqrt(2)]) - 1
_MEMBERS = np.arange(len(grains.OCTAVES))[:, None] == _OCTAVE
_BANDS = (_MEMBERS / _MEMBERS.sum(1, keepdims=True)).astype(np.float32)
_FIRST_HALF = np.argsort(np.argsort(_FREQUENCY, kind="stable")) % 2 == 0
# Each octave's say in how noisy a block of luma or chroma is. Chroma's finest is mostly rounding.
_SAY = np.array([[0.03, 0.15, 0.4, 0.42], [0.15, 0.4, 0.35, 0.1]])
_SAY_IN_FLATNESS = np.array([0.15, 0.35, 0.35, 0.15])


class Spectrum(NamedTuple):
    """What the flattest blocks of one plane hold."""

    levels: Array
    std: Array  # at each level
    grain: Array


def plane_spectrum(planes: Blocks, plane: int, *, by_level: bool = True) -> Spectrum:
    coefficients, level = planes.coefficients[plane], planes.level[plane]
    power, say = coefficients**2 + np.float32(1e-16), _SAY[min(plane, 1)]
    octaves = _BANDS @ power
    quiet = np.argsort(say @ np.log(octaves))[: 1 + len(level) // 4]

    def halved(say: Array) -> Array:
        weights = (say / octaves[:, quiet].mean(1)) @ _BANDS
        return np.array([weights * _FIRST_HALF, weights * ~_FIRST_HALF], np.float32) @ power

    halves = halved(say)

    bins = level_bins(level, np.arange(len(level)), 8 if by_level else 1)
    levels = np.array([level[members].mean() for members in bins])
    curve = _level_curve(halves, octaves, bins, levels, planes.independence)
    relative = np.interp(level, levels, curve)
    count = max(len(level) // 8, min(len(level), 16))
    first, second = np.argsort(halved(_SAY_IN_FLATNESS) / relative)[:, :count]
    by_first, by_second = ((power[:, i] / relative[i]).mean(1) for i in (first, second))
    floor = np.where(_FIRST_HALF, by_second, by_first)

    sigma, grain = grains.fitted(_FREQUENCY[_OCTAVE >= 0], floor[_OCTAVE >= 0])
    sigma, grain = _levelled_off(np.log(sigma) + grain, chroma=plane > 0)
    return Spectrum(levels, sigma * np.sqrt(curve) * planes.unit, grain)


def _levelled_off(amplitudes: Array, *, chroma: bool) -> tuple[float, Array]:
    """Blurred noise levels off towards low frequencies. What goes on rising is the picture."""
    coarse, middle, fine = -np.diff(amplitudes)
    if not chroma:
        middle = min(middle, 0.55 * max(fine, 0))
    coarse = min(coarse, (0.85 if chroma else 0.35) * max(middle, 0))
    amplitudes = amplitudes[-1] + np.cumsum([0, fine, middle, coarse])[::-1]
    sigma = np.sqrt(np.mean(grains.amplitude_at(amplitudes, _FREQUENCY) ** 2))
    return float(sigma), grains.normalised(amplitudes)


def _strata(halves: Array, quantiles: list[float]) -> Array:
    """The power between quantiles of flatness, each half being ranked by the other."""
    ranked = np.take_along_axis(halves, np.argsort(halves[::-1]), axis=1).sum(0)
    edges = (np.array(quantiles) * len(ranked)).astype(int)
    return np.array(
        [ranked[start : max(stop, start + 1)].mean() for start, stop in pairwise(edges)]
    )


def _level_curve(
    halves: Array, octaves: Array, bins: list[Array], levels: Array, independence: float
) -> Array:
    """Relative variance. Texture shows in a bin as flat blocks that disagree or are coarse."""
    floor, above = np.log([_strata(halves[:, members], [0, 0.15, 0.4]) for members in bins]).T
    flattest = (m[np.argsort(halves[:, m].sum(0))[: 1 + len(m) // 6]] for m in bins)
    power = np.log([octaves[:, members].mean(1) for members in flattest]).T
    coarseness = power[:2].mean(0) - power[2]
    texture = np.clip(above - floor, 0, 0.6) + 0.3 * (coarseness - coarseness.min())
    chance = 0.25 / (len(bins[0]) * independence) + 0.03**2
    floor -= 0.5 * texture
    usual = np.average(floor, weights=1 / (chance + texture**2))
    error = np.sqrt(chance + (texture * (1 + 2 * np.maximum(floor - usual, 0))) ** 2)
    curve = smooth_curve(levels, np.exp(floor), error)
    return curve / curve.mean()
