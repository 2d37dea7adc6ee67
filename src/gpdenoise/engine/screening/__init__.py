"""Take out of a tile whatever is neither signal nor noise, and put back what must be kept."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.engine.screening.blanks import blanks
from gpdenoise.engine.screening.impulses import impulses
from gpdenoise.engine.screening.sentinels import sentinels
from gpdenoise.engine.screening.specks import impossible_specks, narrow_specks
from gpdenoise.engine.screening.surroundings import (
    Places,
    around,
    interpolated,
    median,
    places_of,
    ring,
)
from gpdenoise.engine.screening.wild import wild_pixels

POLICIES = ("auto", "keep", "remove")
_FEWEST_FRAMES = 6
_LEAST_SIDE = 8  # a narrower tile says too little of what is usual


class Screened(NamedTuple):
    """A tile of (sample, y, x) pixels, ready to be measured or solved."""

    pixels: Array  # with outliers replaced, and NaN where a pixel is held back
    given: Array
    held: Array  # (sample, y, x): comes back as it was given
    replaced: Array  # (y, x)

    def restored(self, mean: Array, std: Array | None) -> tuple[Array, Array | None]:
        """The tile's result, from that of `pixels`."""
        if not self.held.any():
            return mean, std
        exact = None if std is None else np.where(self.held, 0, std)
        return np.where(self.held, self.given, mean), exact


def screen(pixels: Array, outliers: str) -> Screened:
    """A pure function of float64 (sample, y, x) pixels and one of the `POLICIES`."""
    tile = Screened(pixels, pixels, np.zeros(pixels.shape, bool), np.zeros(pixels.shape[1:], bool))
    if min(pixels.shape[1:]) < _LEAST_SIDE:
        return tile
    markers, overflows = np.stack(list(map(sentinels, pixels)), axis=1)
    tile = _holding(tile, markers)
    tile = (_holding if outliers == "keep" else _replacing)(tile, overflows)
    if outliers != "keep":
        strewn = [impulses(sample, presumed=outliers == "remove") for sample in tile.pixels]
        tile = _replacing(tile, np.array(strewn))
    tile = _holding(tile, blanks(tile.pixels) & ~tile.replaced)
    if outliers != "keep":
        tile = _replacing(tile, np.array(list(map(wild_pixels, tile.pixels))))
        tile = _replacing(tile, impossible_specks(tile.pixels))
    if outliers == "remove":
        tile = _replacing(tile, np.array(list(map(narrow_specks, tile.pixels))))
    return tile


def screen_series(frames: Iterable[Array], outliers: str) -> list[Screened]:
    """Each frame, and then their mean, in which fainter hot and cold pixels stand out."""
    tiles = [screen(frame, outliers) for frame in frames]
    is_small = len(tiles) < _FEWEST_FRAMES or min(tiles[0].replaced.shape) < _LEAST_SIDE
    if outliers == "keep" or is_small:
        return tiles
    with np.errstate(invalid="ignore", over="ignore"):
        fixed = impossible_specks(reduce(np.add, (tile.pixels for tile in tiles)) / len(tiles))
    for sample, mask in enumerate(fixed):
        if mask.any():
            mask[mask] = _persist([tile.given[sample] for tile in tiles], places_of(mask))
    return [_replacing(tile, fixed) for tile in tiles]


def _persist(planes: list[Array], places: Places) -> Array:
    """Whether each pixel is nearly always on one side of its neighbours, as no flash is."""
    sides = [np.sign(plane[places] - median(around(plane, places, ring(1, 1)))) for plane in planes]
    return np.asarray(np.abs(np.mean(sides, 0)) > 0.6)


def _holding(tile: Screened, where: Array) -> Screened:
    if not where.any():
        return tile
    return tile._replace(pixels=np.where(where, np.nan, tile.pixels), held=tile.held | where)


def _replacing(tile: Screened, where: Array) -> Screened:
    if not where.any():
        return tile
    pixels = np.array(list(map(interpolated, tile.pixels, where, strict=True)))
    return tile._replace(pixels=pixels, replaced=tile.replaced | where.any(0))
