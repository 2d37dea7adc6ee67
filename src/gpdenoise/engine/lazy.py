"""Denoise a Dask array into another, without computing it."""

import math
from operator import getitem
from typing import Any

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.engine.problem import Problem, result_type
from gpdenoise.engine.regions import Cuts, region_at

_DEPTH = 32  # the least planes of a block, where they depend on their neighbours


def solve_lazily(image: Any, problem: Problem, workers: int | None = None) -> tuple[Any, Any]:
    """The mean and any std, with the chunks of `image`. Computed together, they share the work."""
    import dask
    import dask.array as da

    unit = image.chunksize
    if problem.is_stacked:  # Blocks become deeper and narrower than the chunks.
        pairs = zip(problem.axes.letters, unit, strict=True)
        unit = problem.deepened([1 if letter in "YX" else n for letter, n in pairs], _DEPTH)
    cuts = list(map(_spaced, problem.cuts(unit, math.prod(image.chunksize)), problem.reach))
    chunks = tuple(tuple(np.diff(along).tolist()) for along in cuts)
    depth = {axis: reach for axis, reach in enumerate(problem.reach) if len(chunks[axis]) > 1}
    windows = da.overlap.overlap(image.rechunk(chunks), depth, "none", allow_rechunk=False)
    meta = da.utils.meta_from_array(image, dtype=result_type(image.dtype))
    # As one node, the model is not copied into every task.
    shared = dask.delayed((problem, cuts, workers), traverse=False)
    solved = da.map_blocks(_solve, windows, shared, chunks=chunks, meta=meta)
    mean, std = (solved.map_blocks(getitem, i, meta=meta).rechunk(image.chunks) for i in (0, 1))
    return mean, std if problem.with_std else None


def _spaced(cuts: list[int], least: int) -> list[int]:
    """Dask takes a block's surroundings from its neighbours alone, so none may be thinner."""
    kept = cuts[:1]
    for cut in cuts[1:-1]:
        if min(cut - kept[-1], cuts[-1] - cut) >= least:
            kept.append(cut)
    return [*kept, cuts[-1]]


def _solve(
    pixels: Array, shared: tuple[Problem, Cuts, int | None], block_id: tuple[int, ...]
) -> tuple[Array, Array | None]:
    problem, cuts, workers = shared
    return problem.solve(pixels, region_at(cuts, block_id), workers)
