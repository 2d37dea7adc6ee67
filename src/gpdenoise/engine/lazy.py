"""Denoise a Dask array into another, without computing it."""

import math
from operator import getitem
from typing import Any

import numpy as np

from gpdenoise.arrays import Array, result_type
from gpdenoise.engine.problem import Problem, Solution
from gpdenoise.engine.regions import Cuts, region_at, widened, within


def solve_lazily(image: Any, problem: Problem, workers: int | None = None) -> Solution:
    """The mean and any std, with the chunks of `image`. Computed together, they share the work."""
    import dask
    import dask.array as da

    grid, unit = problem.grid, image.chunksize
    if grid.across:  # Blocks become deeper and narrower than the chunks.
        unit = [
            1 if letter in "YX" else n for letter, n in zip(grid.axes.letters, unit, strict=True)
        ]
    cuts = list(map(_spaced, grid.cuts(math.prod(image.chunksize), unit), grid.reach, strict=True))
    chunks = tuple(tuple(np.diff(along).tolist()) for along in cuts)
    depth = {axis: reach for axis, reach in enumerate(grid.reach) if len(chunks[axis]) > 1}
    windows = da.overlap.overlap(image.rechunk(chunks), depth, "none", allow_rechunk=False)
    meta = da.utils.meta_from_array(image, dtype=result_type(image.dtype))
    # As one node, the model is not copied into every task.
    shared = dask.delayed((problem, cuts, workers), traverse=False)
    solved = da.map_blocks(_solve, windows, shared, chunks=chunks, meta=meta)
    mean, std = (solved.map_blocks(getitem, i, meta=meta).rechunk(image.chunks) for i in (0, 1))
    return Solution(mean, std if problem.with_std else None)


def _spaced(cuts: list[int], least: int) -> list[int]:
    """Dask takes a block's surroundings from its neighbours alone, so none may be thinner."""
    kept = cuts[:1]
    for cut in cuts[1:-1]:
        if min(cut - kept[-1], cuts[-1] - cut) >= least:
            kept.append(cut)
    return [*kept, cuts[-1]]


def _solve(
    pixels: Array, shared: tuple[Problem, Cuts, int | None], block_id: tuple[int, ...]
) -> Solution:
    problem, cuts, workers = shared
    grid, block = problem.grid, region_at(cuts, block_id)
    given = widened(block, grid.reach, grid.axes.shape)
    return problem.solve(pixels[within(grid.window(block), given)], block, workers)
