"""Denoise a colour filter mosaic with what its sites share, and leave it a mosaic.

Less its colour, which is smooth, a mosaic is a grey picture at full resolution with white noise.
That is denoised first. The colour is then denoised as a small picture of one pixel to a block, now
free of the fine detail that would alias into it. Each pass changes only what it takes for noise,
so without noise the mosaic comes back as it was.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpdenoise.arrays import Array, result_type
from gpdenoise.engine.finishing import Result
from gpdenoise.engine.pipeline import read_pixels, solve_tile
from gpdenoise.engine.problem import Problem, Solution
from gpdenoise.engine.progress import Progress, unreported
from gpdenoise.engine.regions import Region
from gpdenoise.engine.screening import Screened, screen
from gpdenoise.engine.sites import Blocks, join, split
from gpdenoise.engine.tally import Tally
from gpdenoise.engine.threads import run_all
from gpdenoise.engine.tiling import Tile, Tiling
from gpdenoise.noise.models import Gaussian, NoiseModel

_SIDE, _HALO = 768, 24  # of a tile, in pixels of the mosaic
_COLOUR_BLUR = 1.3  # of the first guess, in blocks
# A camera's own colours are paler than a photo's, so less of their variation is signal.
_COLOUR_STRENGTH = 1.1
_COLOUR_ERROR = 0.4  # of the small picture's error bar; the rest is in its grey, counted already
_MOST_UNEVEN = 2  # the factor by which a colour's detail may be stronger than another's
_FEWEST_CLIPPED = 16
_SIDES = ((-1, 0), (1, 0), (0, -1), (0, 1))
_LEAST_SPILL = 0.08  # of a point of light, into a neighbour along each axis


@dataclass(frozen=True, eq=False)
class MosaicProblem(Problem):
    """Its pixels are (site, ..., y, x), of three colours, and are solved whole."""

    pattern: str = "RGGB"
    shares: tuple[float, float] = (1, 1)  # of the noise, that is assumed in grey and in colour

    def solve(
        self,
        pixels: Array,
        block: Region | None = None,
        workers: int | None = None,
        progress: Progress = unreported,
    ) -> Solution:
        assert block is None
        cell, mean = (
            math.isqrt(len(self.pattern)),
            np.empty(pixels.shape, result_type(pixels.dtype)),
        )
        std = np.empty_like(mean) if self.with_std else None
        tiles = Tiling(_SIDE // cell, math.ceil(_HALO / cell), 4).tiles(pixels.shape[-2:])
        frames = list(np.ndindex(pixels.shape[1:-2]))
        survey = {frame: self._survey(pixels[:, *frame], frame) for frame in frames}

        def work(job: tuple[tuple[Any, ...], Tile]) -> Tally:
            frame, tile = job
            balance, ceilings = survey[frame]
            window: tuple[Any, ...] = (*frame, *tile.window)
            core: tuple[Any, ...] = (*frame, *tile.core)
            given = read_pixels(pixels[:, *window])
            sites = _screened(given, self.pattern, self.outliers)
            seen = np.concatenate([site.pixels for site in sites])
            noises = self._noises(frame, tile.window)
            means, stds = _solve_sites(self, seen, noises, balance)
            tallies = []
            for i, site in enumerate(sites):
                own_mean, own_std = site.restored(means[i], stds[i] if stds else None)
                # A converter knows a clipped highlight by its level, and would tint any other.
                is_clipped = site.pixels >= ceilings[i]
                np.copyto(own_mean, site.pixels, where=is_clipped)
                mean[i][core] = own_mean[0][tile.core_in_window]
                if std is not None and own_std is not None:
                    std[i][core] = own_std[0][tile.core_in_window]
                tallies.append(Tally.of_tile(site, own_mean, tile.core_in_window))
            return Tally.total(tallies)

        jobs = [(frame, tile) for frame in frames for tile in tiles]
        return Solution(mean, std, np.array(run_all(work, jobs, workers, progress)))

    def _noises(self, frame: tuple[int, ...], window: Region) -> list[NoiseModel]:
        sites = range(len(self.pattern))
        return [self.noise.plane((site, *frame), window).model for site in sites]

    def _survey(self, sites: Array, frame: tuple[int, ...]) -> _Survey:
        """What all the tiles of a frame must agree on."""
        ceilings = list(map(_ceiling, sites))
        sparse = tuple(slice(None, None, max(length // 64, 1)) for length in sites.shape[1:])
        seen, unit = read_pixels(sites[:, *sparse]), []
        for noise, site, ceiling in zip(self._noises(frame, sparse), seen, ceilings, strict=True):
            unit.append(noise.stabiliser(np.where(site < ceiling, site, np.nan)[None]).values[0])
        levels = Blocks(self.pattern).extremes(np.array(unit))[1].clip(1)
        return _Survey((levels / levels[1]).clip(1 / _MOST_UNEVEN, _MOST_UNEVEN), ceilings)


class _Survey(NamedTuple):
    balance: Array
    """Of each colour: how strongly the same shading shows in it, once its noise is one."""
    ceilings: list[float]
    """Of each site: the level from which it is clipped."""


def _ceiling(site: Array) -> float:
    """The level on which values pile up, which is often below a file's stated white."""
    top = np.fmax.reduce(site, axis=None)
    at_top, just_below = (int(np.count_nonzero(site == level)) for level in (top, top - 1))
    return float(top) if at_top >= max(_FEWEST_CLIPPED, just_below) else math.inf


def _screened(given: Array, pattern: str, outliers: str) -> list[Screened]:
    """Each site alone, less its mistakes: there a star is as sharp as a hot pixel."""
    sites = [screen(site[None], outliers) for site in given]
    replaced = join(np.array([site.replaced for site in sites]))
    if outliers == "remove" or not replaced.any():
        return sites
    cell, (y, x), frame = math.isqrt(len(pattern)), np.nonzero(replaced), join(given)
    padded = np.pad(frame, cell + 1, "reflect")

    def rise(dy: int, dx: int) -> Array:
        """Of the pixel this far from each suspect, over those of its own site."""
        row, column = y + dy + cell + 1, x + dx + cell + 1
        around = [padded[row + cell * i, column + cell * j] for i, j in _SIDES]
        return padded[row, column] - np.median(around, axis=0)

    with np.errstate(divide="ignore", invalid="ignore"):
        spills = np.array([rise(*side) / rise(0, 0) for side in _SIDES])
    replaced[y, x] = ~(spills.reshape(2, 2, -1).max(1).min(0) > _LEAST_SPILL)
    return [
        site._replace(pixels=np.where(site.replaced & ~own, site.given, site.pixels), replaced=own)
        for site, own in zip(sites, split(replaced, pattern) > 0, strict=True)
    ]


def _solve_sites(
    problem: MosaicProblem, pixels: Array, noises: Sequence[NoiseModel], balance: Array
) -> tuple[list[Array], list[Array] | None]:
    """The mean of each site of a tile, as (1, y, x), and any standard deviation."""
    stabilisers = [noise.stabiliser(site[None]) for noise, site in zip(noises, pixels, strict=True)]
    unit = np.concatenate([each.values for each in stabilisers])
    missing = np.concatenate([each.missing for each in stabilisers])
    estimate, std = _solve_unit(problem, unit, missing, balance)
    means, stds = [], []
    for i, each in enumerate(stabilisers):
        own = slice(i, i + 1)
        means.append(np.where(each.missing | each.exact, pixels[own], each.inverse(estimate[own])))
        if std is not None:
            error = np.where(each.exact, 0, each.std(estimate[own], std[own]))
            stds.append(np.where(each.missing, np.nan, error))
    return means, stds or None


def _solve_unit(problem: MosaicProblem, unit: Array, missing: Array, balance: Array) -> Result:
    """For sites whose noise has unit variance: the grey at its strength, and the colour at its."""
    blocks = Blocks(problem.pattern)
    gains = balance[blocks.colours, None, None]
    balanced = unit / gains
    (mean, std), *others = (
        _two_passes(problem, balanced, missing, balance / share) if share else (balanced, 0 * unit)
        for share in dict.fromkeys(problem.shares)
    )
    for other, _ in others:
        mean = other + blocks.colourless(mean - other)
    grain = problem.keep_grain and problem.keep_grain * blocks.colourless(balanced - mean)
    if std is None or not problem.with_std:
        return gains * (mean + grain), None
    return gains * (mean + grain), gains * np.hypot(std, grain)


def _two_passes(
    problem: MosaicProblem, balanced: Array, missing: Array, precision: Array
) -> Result:
    """`precision` is one over each colour's noise."""

    def denoised(planes: Array, sigma: Array) -> Result:
        noise = Gaussian(np.reshape(sigma, (-1, 1, 1)))
        solved = solve_tile(problem.pipeline, planes, noise, with_std=problem.with_std)
        return solved.in_image_units()

    pattern, blocks = problem.pattern, Blocks(problem.pattern)
    tint = blocks.tint(balanced, _COLOUR_BLUR)
    noisy_grey = join(np.where(missing, np.nan, balanced - tint))[None]
    grey, grey_std = denoised(noisy_grey, np.sqrt(np.mean(precision[blocks.colours] ** -2.0)))
    grey = np.where(missing, balanced - tint, split(grey[0], pattern))

    small_grey = blocks.grey(blocks.means(grey))
    sigma = _COLOUR_STRENGTH / np.sqrt(blocks.counts) / precision
    colour, colour_std = denoised(small_grey + blocks.means(balanced - grey), sigma)
    estimate = grey + tint + blocks.at_sites(colour - small_grey - blocks.means(tint))
    if grey_std is None or colour_std is None:
        return estimate, None
    return estimate, np.hypot(
        split(grey_std[0], pattern), _COLOUR_ERROR * blocks.at_sites(colour_std)
    )
