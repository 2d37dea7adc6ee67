"""What is to be denoised and how, in a form that can be solved whole or a block at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from gpdenoise.arrays import Array, result_type
from gpdenoise.engine import regions
from gpdenoise.engine.axes import Axes
from gpdenoise.engine.bound_noise import BoundNoise
from gpdenoise.engine.films import noise_axis
from gpdenoise.engine.finishing import Result, with_chroma_of, with_grain
from gpdenoise.engine.grid import Grid
from gpdenoise.engine.jobs import Job, Plane, rounds
from gpdenoise.engine.pipeline import Pipeline, Solved, read_pixels
from gpdenoise.engine.progress import Progress, shares, unreported
from gpdenoise.engine.regions import Region
from gpdenoise.engine.screening import screen_series
from gpdenoise.engine.series import Stack, solve_series
from gpdenoise.engine.tally import Tally
from gpdenoise.engine.threads import run_all


class Solution(NamedTuple):
    mean: Array
    std: Array | None
    # A `Tally` on the last axis, for each plane of a whole block. A part has none.
    tallies: Array = np.zeros((0, len(Tally._fields)))

    def part(self, index: Region | int) -> Solution:
        return Solution(self.mean[index], None if self.std is None else self.std[index])


@dataclass(frozen=True, eq=False)
class Problem:
    """Everything but the pixels. Each block gets the bits that it has in the whole."""

    pipeline: Pipeline
    noise: BoundNoise  # of the whole image
    across: str | None  # as in `Grid`
    with_std: bool
    outliers: str = "auto"
    chroma_noise: BoundNoise | None = None  # if it differs
    keep_grain: float = 0.0

    @property
    def axes(self) -> Axes:
        return self.noise.axes

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.axes, self.pipeline.tiling_for(self.noise.model), self.across or "")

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
        window = self.grid.window(block)
        noises = [noise[window] for noise in (self.noise, self.chroma_noise) if noise]
        axes, core = noises[0].axes, regions.within(block, window)
        outer = [axis for axis, letter in enumerate(axes.letters) if letter not in "SYX"]
        source = axes.arranged(pixels)
        images = [axes.arranged(image) for image in out[:2] if image is not None]
        wanted = np.zeros(source.shape[:-3], bool)
        wanted[*(core[axis] for axis in outer)] = True
        filled = np.zeros(wanted.shape)  # the weight that earlier rounds have given each plane

        def work(job: Job) -> dict[Plane, Tally]:
            tile, tallies = job.tile, {}
            frames = (read_pixels(source[plane][:, *tile.window]) for plane in job.weights)
            screened = screen_series(frames, self.outliers)
            kept = [own.pixels for own in screened]
            stack = Stack(job.shape, self.grid.across, kept, noise_axis(self.axes))
            planes = zip(job.weights.items(), screened, strict=True)
            for ((plane, weight), own), result in zip(
                planes, self._results(stack, job, noises), strict=True
            ):
                if not (wanted[plane] and weight):
                    continue
                results = own.restored(*result)
                if not filled[plane]:
                    tallies[plane] = Tally.of_tile(own, results[0], tile.core_in_window)
                for image, samples in zip(images, results, strict=False):
                    # A sample at a time: NumPy copies slowly along an axis of length 3.
                    for target, sample in zip(image[plane], samples, strict=True):  # type: ignore[arg-type]
                        share = weight / (weight + filled[plane])
                        _fade(target[tile.core], sample[tile.core_in_window], share)
            return tallies

        totals, batches = np.zeros((*wanted.shape, len(Tally._fields))), rounds(self.grid, block)
        units, most = self.grid.planes_in_job, self.grid.jobs_at_once
        reports = shares(progress, [units * len(jobs) for jobs in batches])
        for jobs, report in zip(batches, reports, strict=True):
            for tallies in run_all(work, jobs, workers, report, units=units, most_at_once=most):
                for plane, tally in tallies.items():
                    totals[plane] += tally
            for plane, weight in {p: w for job in jobs for p, w in job.weights.items()}.items():
                filled[plane] += weight
        return totals[*(core[axis] for axis in outer)]

    def _results(self, stack: Stack, job: Job, noises: list[BoundNoise]) -> Iterator[Result]:
        """For each of a job's planes, given the noise in luma and then any other in chroma."""
        solutions = (
            solve_series(
                self.pipeline,
                stack,
                [noise.plane(plane, job.tile.window).model for plane in job.weights],
                with_std=self.with_std,
            )
            for noise in noises
        )
        for pixels, *solved in zip(stack.pixels, *solutions, strict=True):
            result = reduce(with_chroma_of, map(Solved.in_image_units, solved))
            yield with_grain(result, pixels, self.keep_grain) if self.keep_grain else result


def _fade(target: Array, values: Array, share: float) -> None:
    """Move `target` towards `values`. Where they agree, no rounding creeps in."""
    if share == 1:
        target[:] = values
    else:
        differs = np.isfinite(target) & (target != values.astype(target.dtype))
        target[differs] += share * (values[differs] - target[differs])
