"""Salt and pepper: a plane's extremes, strewn without regard to the picture."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter

from gpdenoise.arrays import Array
from gpdenoise.engine.screening.surroundings import (
    around,
    extremes,
    level_and_spread,
    places_of,
    ring,
    sixteenths,
)

_LEAST_DENSITY = 0.0005  # rarer ones are judged one by one, as specks
_STARK = 4.5  # times the spread of the surroundings
_SAMPLED = 200


def impulses(plane: Array) -> Array:
    """A mask of them."""
    bounds = extremes(plane)
    at = [plane == bound for bound in bounds]
    found, least = np.zeros(plane.shape, bool), max(_LEAST_DENSITY * plane.size, 8)
    if max(map(_count_lone, at)) < least / 2:
        return found
    stark = [_Stark.among(mask, plane, bounds) for mask in at]
    strewn = [side.count >= least and side.coverage > 0.4 for side in stark]
    # Clipped noise has its stark pixels too, but they are the exception.
    if not any(is_so and side.share > 0.4 for is_so, side in zip(strewn, stark, strict=True)):
        return found
    rest = np.where(at[0] | at[1], np.nan, plane)
    for bound, mask, side in zip(bounds, at, stark, strict=True):
        is_paired = min(end.count for end in stark) > max(end.count for end in stark) / 10
        if is_paired or (side.count >= least and _is_one_sided(plane, rest, bounds, bound, side)):
            found |= _out_of_place(mask, rest, bound, side)
    return found


def _is_one_sided(
    plane: Array, rest: Array, bounds: tuple[float, float], bound: float, stark: _Stark
) -> bool:
    """Whether this is salt alone or pepper alone, and not the dots of a drawing or photons."""
    # Photons and stars that reach the bound have fellows that fall short of it.
    short = np.abs(rest - bound) < (bounds[1] - bounds[0]) / 3
    return stark.spread > 0 and _Stark.among(short, plane, bounds).count < stark.count / 4


def _count_lone(mask: Array) -> int:
    return np.count_nonzero(mask[1:-1] > (mask[2:] | mask[:-2]))


class _Stark(NamedTuple):
    """Pixels that are unlike all eight neighbours."""

    count: float = 0
    share: float = 0  # of those tried that have no equal beside them
    coverage: float = 0  # the share of the plane's sixteenths that have any
    spread: float = 0  # of the quieter surroundings
    density: float = 0  # of all that were tried, near these

    @classmethod
    def among(cls, tried: Array, plane: Array, bounds: tuple[float, float]) -> _Stark:
        places = places_of(tried, _SAMPLED)
        own, near = plane[places], around(plane, places, ring(1, 2))
        level, spread = level_and_spread(np.where(np.isin(near, bounds), np.nan, near))
        height = np.abs(own - level)
        nearest = np.fmin.reduce(np.abs(around(plane, places, ring(1, 1)) - own[:, None]), 1)
        stark = (height > _STARK * spread) & (nearest > height / 4)
        if not stark.any():
            return cls()
        places = tuple(along[stark] for along in places)
        return cls(
            stark.mean() * np.count_nonzero(tried),
            stark.sum() / np.count_nonzero(np.isfinite(level) & (nearest > 0)),
            np.mean(sixteenths(places, plane.shape) > 0),
            float(np.quantile(spread[stark], 0.3)),
            float(np.nanmean(around(tried, places, ring(2, 4)))),
        )


def _out_of_place(at: Array, rest: Array, bound: float, stark: _Stark) -> Array:
    """Those at the bound that neither a saturated region nor clipped noise accounts for."""
    chance = stark.density + 4 * np.sqrt(stark.density * (1 - stark.density) / 25)
    found = at & (uniform_filter(at, 5, np.float32) < max(chance + 0.04, 0.3))
    places = places_of(found)
    level, _ = level_and_spread(around(rest, places, ring(1, 1)))
    found[places] = ~(np.abs(level - bound) < 2 * stark.spread)
    return found
