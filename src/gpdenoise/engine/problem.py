"""What is to be denoised and how, in a form that can be solved whole or a block at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpdenoise.arrays import Array, result_type
from gpdenoise.engine import regions
from gpdenoise.engine.axes import Axes
from gpdenoise.engine.bound_noise import BoundNoise
from gpdenoise.engine.grid import Grid
from gpdenoise.engine.pipeline import Pipeline, Solved, read_pixels, solve_tile
from gpdenoise.engine.progress import Progress, shares, unreported
from gpdenoise.engine.regions import Region
from gpdenoise.engine.screening import Screened, screen
from gpdenoise.engine.stack import solve_series
from gpdenoise.engine.tally import Tally
from gpdenoise.engine.threads import run_all
from gpdenoise.engine.tiling import Tile

_RUN = 64  # planes of a stack in one job, which also solves the neighbours at its two ends


class Solution(NamedTuple):
    mean: Array
    std: Array | None
    # A `Tally` on the last axis, for each plane of a whole block. A part has none.
    tallies: Array = np.zeros((0, len(Tally._fields)))

    def part(self, index: Region | int) -> Solution:
        return Solution(self.mean[index], None if self.std is None else self.std[index])


class _Run(NamedTuple):
    """One tile of some planes in a row: a thread's job."""

    tile: Tile
    plane: tuple[int, ...]  # its index along the stack's axis is replaced by each of `indices`
    indices: range


@dataclass(frozen=True, eq=False)
class Problem:
    """Everything but the pixels. Each block gets the bits that it has in the whole."""

    pipeline: Pipeline
    noise: BoundNoise  # of the whole image
    across: str | None
    with_std: bool
    outliers: str = "auto"

    @property
    def axes(self) -> Axes:
        return self.noise.axes

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.axes, self.pipeline.tiling, self.across if self.pipeline.across else None)

    def solve(
        self,
        pixels: Array,
        block: Region | None = None,
        workers: int | None = None,
        progress: Progress = unreported,
    ) -> Solution:
        """The whole image, or one block from the pixels of its window."""
        block = block or regions.whole(self.axes.shape)
        core = regions.within(block, self.grid.window(block))
        data = np.ma.getdata(pixels)[core]
        mean = np.empty(pixels.shape, result_type(pixels.dtype))
        if "S" in self.axes.letters and self.axes.length("S") > self.axes.colours:
            mean[core] = data  # for the sake of alpha
        padded = Solution(mean, np.zeros(mean.shape, mean.dtype) if self.with_std else None)
        tallies = self._fill(padded, pixels, block, workers, progress)
        mean, std, _ = padded.part(core)
        if isinstance(pixels, np.ma.MaskedArray):
            mask = np.ma.getmaskarray(pixels)[core]
            np.copyto(mean, data, where=mask)
            mean = np.ma.array(mean, mask=mask.copy())
            std = None if std is None else np.ma.array(std, mask=mask.copy())
        return Solution(mean, std, tallies)

    def solve_region(
        self,
        source: Any,
        region: Region,
        workers: int | None = None,
        progress: Progress = unreported,
    ) -> Solution:
        """Any region of an image that slices can read, out of the least block around it."""
        block = self.grid.around(region)
        solution = self.solve(source[self.grid.window(block)], block, workers, progress)
        return solution if block == region else solution.part(regions.within(region, block))

    def walk(
        self,
        blocks: Sequence[Region],
        windows: Iterator[Array],
        workers: int | None,
        progress: Progress,
    ) -> Iterator[Solution]:
        """Each block in turn. `windows` gives the pixels that each depends on."""
        reports = shares(progress, list(map(regions.size, blocks)))
        for block, report in zip(blocks, reports, strict=True):
            yield self.solve(next(windows), block, workers, report)

    def _fill(
        self, out: Solution, pixels: Array, block: Region, workers: int | None, progress: Progress
    ) -> Array:
        """Fill the block's part of `out`, which is shaped like its window, and give the tallies.

        Alpha is left alone.
        """
        window, across = self.grid.window(block), self.grid.across
        noise = self.noise[window]
        axes, source = noise.axes, noise.axes.arranged(pixels)
        outer, axis, length, wanted = list(source.shape[:-3]), None, 1, range(1)
        if across:
            axis, length = axes.outer.index(across), axes.length(across)
            outer[axis] = 1
            wanted = range(length)[regions.within(block, window)[axes.letters.index(across)]]
        stage = self.pipeline.across if length > 1 else None

        def work(run: _Run) -> dict[tuple[int, ...], Tally]:
            tile, tallies = run.tile, {}
            screened: dict[int, Screened] = {}

            def plane(index: int) -> tuple[int, ...]:
                return tuple(index if i == axis else value for i, value in enumerate(run.plane))

            def solve(index: int) -> Solved:
                seen = read_pixels(source[plane(index)][(slice(None), *tile.window)])
                screened[index] = screen(seen, self.outliers)
                local = noise.plane(plane(index), tile.window).model
                return solve_tile(
                    self.pipeline, screened[index].pixels, local, with_std=self.with_std
                )

            series: Iterable[Solved] = (
                solve_series(stage, solve, run.indices, length)
                if stage
                else map(solve, run.indices)
            )
            for index, solved in zip(run.indices, series, strict=True):
                own = screened.pop(index)
                mean, std = own.restored(*solved.in_image_units())
                tallies[plane(index)] = Tally.of_tile(own, mean, tile.core_in_window)
                for image, result in ((out.mean, mean), (out.std, std)):
                    if image is not None and result is not None:
                        # A sample at a time: NumPy copies slowly along an axis of length 3.
                        targets = axes.arranged(image)[plane(index)]
                        for target, sample in zip(targets, result, strict=True):
                            target[tile.core] = sample[tile.core_in_window]
            return tallies

        tiles = self.grid.tiles(block)
        runs = [
            _Run(tile, plane, wanted[first : first + _RUN])
            for plane in np.ndindex(*outer)
            for first in range(0, len(wanted), _RUN)
            for tile in tiles
        ]
        totals = np.zeros((*source.shape[:-3], len(Tally._fields)))
        for tallies in run_all(work, runs, workers, progress):
            for place, tally in tallies.items():
                totals[place] += tally
        return totals if axis is None else totals.take(wanted, axis)
