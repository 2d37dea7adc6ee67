"""What lies round chosen pixels of a plane."""

from functools import cache

import numpy as np
from scipy.ndimage import distance_transform_edt

from gpdenoise.arrays import Array
from gpdenoise.patches.jit import kernel

Places = tuple[Array, ...]  # rows and columns

_MAD_TO_STD = 1.4826
LINES = np.array([(0, 1), (1, 0), (1, 1), (1, -1)])
_REACH = 6  # of interpolation
_SAMPLED = 2000


def extremes(values: Array) -> tuple[float, float]:
    """The least and the greatest finite value, or NaNs."""
    least, most = np.fmin.reduce(values, None), np.fmax.reduce(values, None)
    if np.isinf(least) or np.isinf(most):
        return extremes(np.where(np.isinf(values), np.nan, values))
    return float(least), float(most)


def inner_extremes(values: Array, least: float, most: float) -> tuple[float, float]:
    """Of the values between these two."""
    return extremes(np.where((values > least) & (values < most), values, np.nan))


def sample_of(plane: Array) -> Array:
    """Its pixels at an odd step, which meets no lattice."""
    return plane.ravel()[:: 1 + plane.size // _SAMPLED | 1]


@cache
def ring(nearest: int, farthest: int) -> Array:
    """The (y, x) offsets of a square ring."""
    offsets = np.indices((2 * farthest + 1,) * 2).reshape(2, -1).T - farthest
    return offsets[np.abs(offsets).max(1) >= nearest]


def places_of(mask: Array, most: int | None = None) -> Places:
    """Where a mask is set, or an even sample of those places."""
    found = np.flatnonzero(mask)
    return np.divmod(found[:: 1 + len(found) // most] if most else found, mask.shape[1])


def sixteenths(places: Places, shape: tuple[int, ...]) -> Array:
    """How many places lie in each part of a 4 by 4 grid."""
    return np.bincount(4 * places[0] // shape[0] * 4 + 4 * places[1] // shape[1], minlength=16)


def around(plane: Array, places: Places, offsets: Array) -> Array:
    """(place, offset) values, with NaN for what is missing or outside."""
    values = np.empty((len(places[0]), len(offsets)))
    _gather(plane.astype(np.float64, copy=False), *np.array(places), offsets.ravel(), values)
    return values


@kernel
def _gather(plane: Array, rows: Array, columns: Array, offsets: Array, out: Array) -> None:
    height, width = plane.shape
    for i in range(len(rows)):
        for j in range(out.shape[1]):
            y, x = rows[i] + offsets[2 * j], columns[i] + offsets[2 * j + 1]
            value = plane[y, x] if 0 <= y < height and 0 <= x < width else np.nan
            out[i, j] = value if abs(value) < np.inf else np.nan


def median(values: Array) -> Array:
    """Along the last axis, without NaNs. Sorting is many times faster than `nanmedian`."""
    middles = np.empty(values.shape[:-1])
    rows = np.ascontiguousarray(np.sort(values), np.float64).reshape(middles.size, values.shape[-1])
    _middles(rows, middles.reshape(-1))
    return middles


@kernel
def _middles(rows: Array, out: Array) -> None:
    """Of sorted rows, which have their NaNs last."""
    for i in range(len(rows)):
        count = rows.shape[1]
        while count and np.isnan(rows[i, count - 1]):
            count -= 1
        out[i] = rows[i, count // 2] if count else np.nan


def level_and_spread(values: Array) -> tuple[Array, Array]:
    """Robust stand-ins for the mean and standard deviation along the last axis."""
    level = median(values)
    return level, _MAD_TO_STD * median(np.abs(values - level[..., None]))


def grown(mask: Array, reach: int = 1) -> Array:
    """Dilated by a square."""
    for _ in range(2 * reach):
        source = mask.T
        mask = source.copy("K")
        mask[1:] |= source[:-1]
        mask[:-1] |= source[1:]
    return mask


def interpolated(plane: Array, unwanted: Array) -> Array:
    """A copy with these pixels filled in, mostly along the line on which the picture is level."""
    filled, places = np.where(unwanted, np.nan, plane), places_of(unwanted)
    guesses, slopes, spans = [], [], []
    for line in LINES:
        (a, to_a), (b, to_b) = (_nearest(filled, places, way) for way in (line, -line))
        guesses.append((a * to_b + b * to_a) / (to_a + to_b))
        slopes.append(np.abs(a - b))
        spans.append((to_a + to_b) * np.hypot(*line))
    with np.errstate(invalid="ignore"):
        steepness = np.nan_to_num(slopes / np.fmax.reduce(slopes))
        weights = np.isfinite(guesses) / ((steepness + 0.3) * np.square(spans)) ** 2
        filled[places] = np.nansum(weights * guesses, axis=0) / weights.sum(0)
    if np.isnan(filled[places]).any():  # in corners and wide holes
        nearest = distance_transform_edt(~np.isfinite(filled), None, False, True)
        filled[places] = filled[tuple(index[places] for index in nearest)]
    if np.array_equal(plane[::8], plane[::8].round(), equal_nan=True):
        filled[places] = filled[places].round()  # counts stay counts
    return filled


def _nearest(plane: Array, places: Places, way: Array) -> tuple[Array, Array]:
    """The first known value in one direction, and the steps to it."""
    values, steps = np.full(len(places[0]), np.nan), np.zeros(len(places[0]))
    for step in range(1, _REACH + 1):
        unknown = np.flatnonzero(np.isnan(values))
        values[unknown] = around(plane, tuple(p[unknown] for p in places), step * way[None])[:, 0]
        steps[unknown] = step
    return values, steps
