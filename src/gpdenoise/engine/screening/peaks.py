"""Find the pixels of a plane that stand out from their neighbours, and measure their shapes."""

from typing import NamedTuple

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.engine.screening.surroundings import (
    Places,
    around,
    level_and_spread,
    median,
    places_of,
    ring,
)
from gpdenoise.patches.jit import kernel, step

FAINT = 4.0  # times the noise: the least height of a peak
_CELL = 24  # the side of a square in which the noise is taken to be even
_RELIEF_TO_STD = 1.4826 / np.sqrt(9 / 8)
SIDES = np.array([(0, -1), (0, 1), (-1, 0), (1, 0)])
GROUND = ring(2, 3)


class Peaks(NamedTuple):
    """Peaks and pits alike, each measured away from the ground."""

    y: Array
    x: Array
    sign: Array
    height: Array
    noise: Array  # or the spread of the ground, if that is greater
    sides: Array  # (peak, axis, 2): the heights of the four neighbours
    ground: Array

    @property
    def places(self) -> Places:
        return self.y, self.x

    def only(self, chosen: Array) -> Peaks:
        return Peaks(*(field[chosen] for field in self))


def find_peaks(plane: Array, least: float, most: float | None) -> Peaks | None:
    """None unless one of them is `least` times the noise.

    With `most`, the greatest density that is looked for, only those on noisy ground that stand out
    in the plane as a whole.
    """
    relief = np.empty_like(plane)
    _relief(plane, relief)
    sampled = np.abs(relief[::3, ::3])
    noise = _RELIEF_TO_STD * by_cell(sampled)
    limits = FAINT * noise
    if most:
        known = np.sort(sampled[::2, ::2][np.isfinite(sampled[::2, ::2])])
        usual = known[int((1 - most) * len(known))] if len(known) else np.inf
        limits = np.where(noise > 0, np.maximum(limits, 2.2 * usual), np.inf)
    marks = np.zeros(plane.shape, bool)
    _mark_peaks(plane, relief, limits, GROUND.ravel(), marks)
    y, x = places = places_of(marks)
    noise = noise[y // _CELL, x // _CELL]
    if not np.any(np.abs(relief[places]) > 0.7 * least * noise):
        return None
    sign, near = np.sign(relief[places]), around(plane, places, GROUND)
    slope = _slope(near)
    near -= slope @ GROUND.T
    ground, spread = level_and_spread(near)
    sides = (around(plane, places, SIDES) - slope @ SIDES.T - ground[:, None]).reshape(-1, 2, 2)
    # At the border, the side that is there stands for the other.
    sides = np.where(np.isnan(sides), sides[..., ::-1], sides) * sign[:, None, None]
    # Where most of the ground ties, its least step stands for its spread.
    steps = np.abs(near - ground[:, None])
    spread = np.fmax(spread, np.fmin.reduce(np.where(steps > 0, steps, np.nan), 1) * (spread == 0))
    height, noise = sign * (plane[places] - ground), np.fmax(noise, spread)
    kept = (height > FAINT * noise) & ((spread > 0) | (most is None))
    if not np.any(kept & (height > least * noise)):
        return None
    return Peaks(y, x, sign, height, noise, sides, ground).only(kept)


def _slope(near: Array) -> Array:
    """(place, axis): that of the ground, where a plane fits it. It is no noise."""
    # `GROUND` reversed is the other side.
    across, far = near - near[:, ::-1], GROUND > 1
    along = [far[:, axis] & (np.abs(GROUND[:, 1 - axis]) < 2) for axis in (0, 1)]
    slopes = [median(across[:, a] / (2 * GROUND[a, axis])) for axis, a in enumerate(along)]
    slope = np.nan_to_num(np.transpose(slopes))
    level, sloping = (level_and_spread(x)[1] for x in (near, near - slope @ GROUND.T))
    return np.asarray(slope * (sloping < 0.75 * level)[:, None])


def by_cell(sampled: Array) -> Array:
    """The median of each cell, given every third row and column of a plane."""
    side = _CELL // 3
    sampled = np.pad(sampled, [(0, -length % side) for length in sampled.shape], "symmetric")
    cells = sampled.reshape(-1, side, sampled.shape[1] // side, side).swapaxes(1, 2)
    return median(cells.reshape(*cells.shape[:2], -1))


@kernel
def _relief(plane: Array, out: Array) -> None:
    """Each pixel less the mean of its eight neighbours, mirrored at the borders."""
    height, width = plane.shape
    for y in range(height):
        above, row = plane[abs(y - 1)], plane[y]
        below = plane[y + 1 if y + 1 < height else y - 1]
        for x in range(width - 2):
            own = row[x + 1]
            # Differences first, so that flat ground gives exactly zero.
            total = (own - above[x]) + (own - above[x + 1]) + (own - above[x + 2])
            total += (own - below[x]) + (own - below[x + 1]) + (own - below[x + 2])
            out[y, x + 1] = (total + (own - row[x]) + (own - row[x + 2])) / 8
        for x, inner in ((0, 1), (width - 1, width - 2)):
            own = row[x]
            total = (own - above[inner]) + (own - row[inner]) + (own - below[inner])
            out[y, x] = (2 * total + (own - above[x]) + (own - below[x])) / 8


@kernel
def _mark_peaks(plane: Array, relief: Array, limits: Array, ground: Array, out: Array) -> None:
    """Pixels whose relief is over their cell's limit, and that may be peaks on quiet ground."""
    height, width = plane.shape
    for y in range(height):
        row, row_limits = relief[y], limits[y // _CELL]
        for cell in range(len(row_limits)):
            limit = row_limits[cell]
            for x in range(np.uint64(cell * _CELL), np.uint64(min((cell + 1) * _CELL, width))):
                if abs(row[x]) > limit and abs(row[x]) < np.inf:
                    out[y, x] = _is_peak(plane, y, np.int64(x), np.sign(row[x]), ground)


@step
def _is_peak(plane: Array, y: int, x: int, sign: float, ground: Array) -> bool:
    height, width = plane.shape
    own = plane[y, x]
    for v in range(max(y - 1, 0), min(y + 2, height)):
        for u in range(max(x - 1, 0), min(x + 2, width)):
            if sign * (plane[v, u] - own) > 0:
                return False
    if not (3 <= y < height - 3 and 3 <= x < width - 3):
        return True
    # A cheap and lenient form of the test in `find_peaks`: close in on the depth of the ground.
    depth, reach, count = 0.0, np.inf, 0
    for share in (0.4, 0.2, 0.2):
        total, count = 0.0, 0
        for i in range(0, len(ground), 2):
            drop = own - plane[y + ground[i], x + ground[i + 1]]
            is_near = abs(drop - depth) < reach
            total, count = total + (drop if is_near else 0.0), count + is_near
        depth = total / count
        reach = share * abs(depth)
    return count >= len(ground) // 4
