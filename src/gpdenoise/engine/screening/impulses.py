"""Salt and pepper: black and white, strewn without regard to the picture."""

from typing import NamedTuple

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.engine.screening.surroundings import (
    around,
    extremes,
    inner_extremes,
    level_and_spread,
    places_of,
    ring,
    sample_of,
    sixteenths,
)

_LEAST_DENSITY = 0.0005  # rarer ones are judged one by one, as specks
_LEAST_ON_PAPER = 0.005
_FEWEST_STEPS = 16
_STARK = 4.5  # times the spread of the surroundings
_SAMPLED = 200


def impulses(plane: Array, *, presumed: bool) -> Array:
    """A mask of them. Unless they are `presumed`, the plane has to prove that it has any."""
    bounds = _bounds(plane)
    at = [plane == bound for bound in bounds]
    found, least = np.zeros(plane.shape, bool), max(_LEAST_DENSITY * plane.size, 8)
    if max(map(_count_lone, at)) < least / 2:
        return found
    if presumed:
        return _out_of_place(plane, *bounds) | _out_of_place(plane, *bounds[::-1])
    if _is_peppered_paper(*at):
        return found if _is_faint_noise(plane, at) else _out_of_place(plane, *bounds)
    stark = [_Stark.among(mask, plane, bounds) for mask in at]
    # Clipped noise has its stark pixels too, but they are the exception.
    strewn = (side.number >= least and side.coverage > 0.4 and side.share > 0.4 for side in stark)
    if not any(strewn) or _is_faint_noise(plane, at):
        return found
    rest = np.where(at[0] | at[1], np.nan, plane)
    for bound, other, side in zip(bounds, bounds[::-1], stark, strict=True):
        is_paired = min(end.number for end in stark) > max(end.number for end in stark) / 10
        if is_paired or (side.number >= least and _is_one_sided(plane, rest, bounds, bound, side)):
            found |= _out_of_place(plane, bound, other)
    return found


def _bounds(plane: Array) -> tuple[float, float]:
    """Black and white: the extremes, unless noise that was not clipped reaches past them."""
    least, most = extremes(plane)
    sample = sample_of(plane)
    values, counts = np.unique(sample[np.isfinite(sample)], return_counts=True)
    if len(values) < _FEWEST_STEPS:
        return least, most
    nearby = np.convolve(counts, np.ones(7), "same") - counts
    piled, reach = values[counts > nearby + 3], (most - least) / 3
    # An extreme that is itself common is the bound.
    low = piled[(piled < least + reach) & (np.count_nonzero(sample == least) < 2)]
    high = piled[(piled > most - reach) & (np.count_nonzero(sample == most) < 2)]
    return float(low[0]) if len(low) else least, float(high[-1]) if len(high) else most


def _is_faint_noise(plane: Array, at: list[Array]) -> bool:
    """Noise that is rounded to a few levels carries the picture, unless it cancels out."""
    levels = np.unique(plane[::4][np.isfinite(plane[::4])])
    if len(levels) <= 2 or np.ptp(levels) >= _FEWEST_STEPS * np.diff(levels).min():
        return False
    counts = np.array([sixteenths(places_of(mask), mask.shape) for mask in at])
    return not (len(levels) == 3 and counts.min() > counts.max() / 3)


def _is_peppered_paper(black: Array, white: Array) -> bool:
    """Whether black dots fall on white too thickly, evenly and blindly to be stipple or dither."""
    if np.count_nonzero(white) < white.size / 2:
        return False
    dots = _neighbours(black)
    on_paper = (dots + _neighbours(white) == 8) & (black | white)
    alone, beside_one = (on_paper & (dots == count) for count in (0, 1))
    spread = sixteenths(places_of(black & alone), black.shape)
    rates = np.quantile(spread / sixteenths(places_of(alone), black.shape).clip(1), (0.2, 0.8))
    if rates[0] < max(_LEAST_ON_PAPER, rates[1] / 2):
        return False
    # Chance puts a dot beside another as often as anywhere else.
    return bool((black & beside_one).sum() * alone.sum() > spread.sum() * beside_one.sum() / 2)


def _is_one_sided(
    plane: Array, rest: Array, bounds: tuple[float, float], bound: float, stark: _Stark
) -> bool:
    """Whether this is salt alone or pepper alone, and not the dots of a drawing or photons."""
    # Photons and stars that reach the bound have fellows that fall short of it.
    short = np.abs(rest - bound) < (bounds[1] - bounds[0]) / 3
    return stark.spread > 0 and _Stark.among(short, plane, bounds).number < stark.number / 4


def _count_lone(mask: Array) -> int:
    return int(np.count_nonzero(mask[1:-1] > (mask[2:] | mask[:-2])))


class _Stark(NamedTuple):
    """Pixels that are unlike all eight neighbours."""

    number: float = 0
    share: float = 0  # of those tried that have no equal beside them
    coverage: float = 0  # the share of the plane's sixteenths that have any
    spread: float = 0  # of the quieter surroundings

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
        )


def _out_of_place(plane: Array, bound: float, other: float) -> Array:
    """Those at the bound that are more likely impulses than ink, saturation or clipped noise.

    Impulses are as common in one neighbourhood as in any other. Neighbourhoods are told apart by
    how many of the eight pixels are at the bound, and how many are near it.
    """
    # The picture may fill little of the range, as 12 bits do in 16.
    span = np.ptp(inner_extremes(plane, *sorted((bound, other))))
    reach = (span if span > 0 else abs(other - bound)) / 8
    at, near = plane == bound, np.abs(plane - bound) < reach
    kind = 9 * _neighbours(near) + _neighbours(at)
    pixels, found = (np.bincount(among, minlength=81) for among in (kind.ravel(), kind[at]))
    density = found[0] / max(pixels[0], 1)
    return at & (found < 3 * density * pixels + 3)[kind] & (density > 0)


def _neighbours(mask: Array) -> Array:
    padded = np.pad(mask, 1, "reflect").view(np.uint8)
    rows = padded[2:] + padded[1:-1] + padded[:-2]
    return rows[:, 2:] + rows[:, 1:-1] + rows[:, :-2] - mask
