"""Impulses of any value, as from bit errors, or from salt and pepper under later noise."""

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.engine.screening.peaks import SIDES
from gpdenoise.engine.screening.surroundings import (
    LINES,
    around,
    extremes,
    interpolated,
    level_and_spread,
    median,
    places_of,
    ring,
    sample_of,
    sixteenths,
)

_ROW_STEP, _SAMPLED = 7, 300
_TALL = 1 / 8  # of the range
_STARK = 5  # times the spread of the surroundings
_LEAST_DENSITY, _FEWEST = 0.002, 16
_MOST_LIFT = 0.05  # of its height. A star one pixel wide lifts its neighbours by three times that.
_MISFIT, _ROUNDS = 3.5, 2


def wild_pixels(plane: Array) -> Array:
    """A mask of them, if the plane proves to have them all over it."""
    found = np.zeros(plane.shape, bool)
    bounds = extremes(sample_of(plane))
    tall = _TALL * (bounds[1] - bounds[0])
    if not _is_strewn(plane, bounds, tall):
        return found
    # Each round uncovers those that the last one's hid.
    for _ in range(_ROUNDS):
        found |= _misfits(interpolated(plane, found), tall / 4)
    return found


def _is_strewn(plane: Array, bounds: tuple[float, float], tall: float) -> bool:
    """Whether lone pixels of both signs and many values are everywhere, and have no flanks."""
    with np.errstate(all="ignore"):
        steps = np.diff(plane[::_ROW_STEP]) / tall
        tried = steps[:, 1:] * steps[:, :-1] < -1
    fewest = max(_LEAST_DENSITY * tried.size, _FEWEST)
    if np.count_nonzero(tried) < fewest:
        return False
    y, x = places_of(tried, _SAMPLED)
    places = _ROW_STEP * y, x + 1
    own, near = plane[places], around(plane, places, ring(1, 2))
    level, spread = level_and_spread(near)
    is_clipped = np.isin(near, bounds).mean(1) > 0.25  # which hides the spread of the noise
    height = np.where(is_clipped, 0, own - level)
    bright, dark = (sign * height > np.fmax(_STARK * spread, tall) for sign in (1, -1))
    stark = bright | dark
    if stark.mean() * np.count_nonzero(tried) < fewest or len(np.unique(own[stark])) < _FEWEST / 2:
        return False
    if min(bright.sum(), dark.sum()) < stark.sum() / 8:
        return False
    sides = around(plane, places, SIDES) - level[:, None]
    lift = np.nanmean(sides[bright], 1) / height[bright]
    coverage = np.mean(sixteenths(tuple(along[stark] for along in places), plane.shape) > 0)
    return bool(coverage > 0.6 and np.median(lift) < _MOST_LIFT)


def _misfits(plane: Array, least: float) -> Array:
    """Pixels that continue no line through them, by far more than those round them do."""
    padded = np.pad(np.where(np.isinf(plane), np.nan, plane), 1, "reflect")
    ends = [[np.roll(padded, way, (0, 1))[1:-1, 1:-1] for way in (line, -line)] for line in LINES]
    gaps = np.sort([np.abs(plane - (a + b) / 2) for a, b in ends], axis=0)
    found = gaps[0] > least
    places = places_of(found)
    found[places] = gaps[0][places] > _MISFIT * median(around(gaps[1], places, ring(1, 2)))
    return found & np.isfinite(plane)
