"""Run a pipeline over an image: tile by tile, and in a stack with each plane's neighbours."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.engine.axes import Axes
from gpdenoise.engine.pipeline import Pipeline, Solved, read_pixels, solve_tile
from gpdenoise.engine.stack import solve_series
from gpdenoise.engine.threads import Progress, run_all
from gpdenoise.engine.tiling import Tile
from gpdenoise.noise.models import NoiseModel

_RUN = 64  # planes of a stack in one job, which also solves the neighbours at its two ends


class _Job(NamedTuple):
    tile: Tile
    plane: tuple[int, ...]  # its index along the stack's axis is replaced by each of `run`
    run: range


def run(
    pipeline: Pipeline,
    image: Array,
    axes: Axes,
    noise: NoiseModel,
    mean: Array,
    std: Array | None,
    workers: int | None,
    progress: Progress | None,
    *,
    across: str | None = None,
    tiles: Sequence[Tile] | None = None,
    planes: range | None = None,
) -> None:
    """Fill `mean` and any `std`, which have the image's shape. Alpha is left as it is found.

    `across` is one of the image's axes or None. To fill only a part, name its `tiles`, and its
    `planes` along that axis.
    """
    source = axes.arranged(image)
    outer = list(source.shape[:-3])
    axis = None if across is None else axes.outer.index(across)
    length = 1 if axis is None else outer[axis]
    if axis is not None:
        outer[axis] = 1
    planes = range(length) if planes is None else planes
    stage = pipeline.across if length > 1 else None
    span = _RUN if stage else 1

    def work(job: _Job) -> None:
        def plane(index: int) -> tuple[int, ...]:
            return tuple(index if i == axis else value for i, value in enumerate(job.plane))

        def solve(index: int) -> Solved:
            window: tuple[int | slice, ...] = (*plane(index), slice(None), *job.tile.window)
            local = noise.map_parameters(lambda parameter: axes.spread(parameter)[window])
            return solve_tile(
                pipeline, read_pixels(source[window]), local, with_std=std is not None
            )

        series: Iterable[Solved] = (
            solve_series(stage, solve, job.run, length) if stage else map(solve, job.run)
        )
        for index, solved in zip(job.run, series, strict=True):
            for out, result in zip((mean, std), solved.in_image_units(), strict=True):
                if out is not None and result is not None:
                    # A sample at a time: NumPy copies slowly along an axis of length 3.
                    for target, sample in zip(
                        axes.arranged(out)[plane(index)], result, strict=True
                    ):
                        target[job.tile.core] = sample[job.tile.core_in_window]

    jobs = [
        _Job(tile, plane, planes[first : first + span])
        for plane in np.ndindex(*outer)
        for first in range(0, len(planes), span)
        for tile in (pipeline.tiling.tiles(source.shape[-2:]) if tiles is None else tiles)
    ]
    run_all(work, jobs, workers, progress)
