"""A colour filter mosaic as one channel for each site of its repeating cell.

A pattern is a letter for the colour of each site, row by row, such as "RGGB".
"""

import math

import numpy as np
from scipy.ndimage import gaussian_filter, uniform_filter

from gpdenoise.arrays import Array

_RUN = 16  # sites in a row, whose mean has little noise


def split(frames: Array, pattern: str) -> Array:
    """(..., y, x) as (site, ..., y, x). Sites that the frame cuts short are padded with NaN."""
    side, dtype = math.isqrt(len(pattern)), np.result_type(frames, np.float32)
    filled = np.ma.filled(frames.astype(dtype, copy=False), np.nan)
    sites = np.full((len(pattern), *frames[..., ::side, ::side].shape), np.nan, dtype)
    for site, (y, x) in zip(sites, np.ndindex(side, side), strict=True):
        source = filled[..., y::side, x::side]
        site[..., : source.shape[-2], : source.shape[-1]] = source
    return sites


def join(sites: Array, shape: tuple[int, ...] | None = None) -> Array:
    """The frames again: of `shape`, or of whole cells."""
    side, (*leading, height, width) = math.isqrt(len(sites)), sites.shape[1:]
    frames = np.empty(shape or (*leading, side * height, side * width), sites.dtype)
    for site, (y, x) in zip(sites, np.ndindex(side, side), strict=True):
        target = frames[..., y::side, x::side]
        target[...] = site[..., : target.shape[-2], : target.shape[-1]]
    return frames


def as_seen(pattern: str, sites: Array) -> str:
    """A Bayer pattern with its rows swapped, if the greens clearly lie on the other diagonal.

    Programs disagree on which row and column of a FITS frame its pattern starts from.
    """
    if len(pattern) != 4 or min(sites.shape[-2:]) < _RUN:
        return pattern
    rows = sites[..., :: max(sites.shape[-2] // 256, 1), : sites.shape[-1] // _RUN * _RUN]
    runs = rows.reshape(4, -1, _RUN).mean(2)
    falling, rising = np.nansum(np.abs(runs[:2] - runs[:1:-1]), axis=1)
    stated, other = (falling, rising) if pattern[0] == pattern[3] else (rising, falling)
    return pattern[2:] + pattern[:2] if 2 * other < stated else pattern


class Blocks:
    """The smallest squares of a mosaic that each hold all its colours: 2 for Bayer, 3 for X-Trans.

    Together they make a small colour picture, (colour, y, x).
    """

    def __init__(self, pattern: str) -> None:
        self.pattern, cell = pattern, math.isqrt(len(pattern))
        # Green goes in the middle, as in RGB.
        letters = sorted(set(pattern), key=lambda letter: "RMCGYB".find(letter))
        self.colours = np.array([letters.index(letter) for letter in pattern])
        is_colour = self.colours.reshape(cell, cell) == np.arange(len(letters))[:, None, None]
        for side in (side for side in range(1, cell + 1) if cell % side == 0):
            self.side, self._per_cell = side, cell // side
            shape = (-1, self._per_cell, side, self._per_cell, side)
            self._counts = is_colour.reshape(shape).sum((2, 4))
            if self._counts.all():
                break
        self._places = [(divmod(y, side), divmod(x, side)) for y, x in np.ndindex(cell, cell)]

    @property
    def counts(self) -> Array:
        """Of each colour's sites in a block."""
        return self._counts.mean((1, 2))

    def means(self, sites: Array) -> Array:
        """The mean of each colour's sites in each block."""
        step, (height, width) = self._per_cell, sites.shape[1:]
        picture = np.zeros((len(self._counts), height * step, width * step), sites.dtype)
        for site, colour, ((y, _), (x, _)) in zip(sites, self.colours, self._places, strict=True):
            picture[colour, y::step, x::step] += site / int(self._counts[colour, y, x])
        return picture

    def grey(self, picture: Array) -> Array:
        """The mean of all the sites in each block."""
        return np.tensordot((self.counts / self.side**2).astype(picture.dtype), picture, 1)

    def at_sites(self, picture: Array) -> Array:
        """Each site's own colour, which leans towards the nearest other blocks."""
        step, sites = self._per_cell, []
        padded = np.pad(picture, ((0, 0), (1, 1), (1, 1)), "edge")
        for colour, place in zip(self.colours, self._places, strict=True):
            plane = padded[colour]
            for block, within in place:
                # Half of linear interpolation's lean: a block keeps nearly its own mean.
                lean = ((within + 0.5) / self.side - 0.5) / 2
                own = plane[1:-1][block::step]
                other = (plane[2:] if lean > 0 else plane[:-2])[block::step]
                plane = (own + abs(lean) * (other - own)).T
            sites.append(plane)
        return np.stack(sites)

    def colourless(self, sites: Array) -> Array:
        """Less each block's colour."""
        picture, step = self.means(sites), self._per_cell
        picture -= self.grey(picture)
        places = zip(self.colours, self._places, strict=True)
        return sites - np.stack([picture[c, y::step, x::step] for c, ((y, _), (x, _)) in places])

    def extremes(self, sites: Array) -> Array:
        """Each colour's level in the darkest parts and in the brightest, which are often white."""
        picture = uniform_filter(self.means(sites), 4, axes=(1, 2))
        return np.quantile(picture, (0.02, 0.98), axis=(1, 2))

    def tint(self, sites: Array, blur: float) -> Array:
        """What each site's colour adds to the grey around it, over `blur` blocks or so."""
        grey = gaussian_filter(join(sites), self.side / 2, mode="mirror")
        differences = sites - split(grey, self.pattern)
        tint = self.at_sites(gaussian_filter(self.means(differences), blur, axes=(1, 2)))
        # Sites of one colour differ too, by their black levels and the light that leaks in.
        step = 1 + sites.shape[1] // 128
        return tint + np.median((differences - tint)[:, ::step, ::step], (1, 2), keepdims=True)
