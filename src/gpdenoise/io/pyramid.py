"""Rebuild a pyramid's level from the one above it, a region at a time."""

import math
from typing import Any

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.engine import regions

_REGION_SAMPLES = 2**23  # of the finer level


def _edges(fine: int, coarse: int) -> Array:
    """Where each coarse pixel starts among the fine ones, and where the last one ends."""
    # Writers round an odd length up or down, so look for the whole factor first.
    ratio = fine / coarse
    whole = (f for f in (math.floor(ratio), math.ceil(ratio)) if f and abs(fine / f - coarse) < 1)
    return np.minimum(np.floor(np.arange(coarse + 1) * next(whole, ratio) + 1e-9), fine).astype(int)


def shrink(fine: Any, coarse: Any, unit: tuple[int, ...]) -> None:
    """Fill `coarse` with the means of `fine`, in regions that are multiples of `unit`."""
    edges = list(map(_edges, fine.shape, coarse.shape, strict=True))
    room = _REGION_SAMPLES * math.prod(coarse.shape) / math.prod(fine.shape)
    block = regions.grown(unit, coarse.shape, room)
    for region in regions.between(regions.even_cuts(block, regions.whole(coarse.shape))):
        bins = [edge[span.start : span.stop + 1] for edge, span in zip(edges, region, strict=True)]
        means = fine[tuple(slice(edge[0], edge[-1]) for edge in bins)]
        for axis, edge in enumerate(bins):
            if (counts := np.diff(edge)).max() > 1:
                means = np.add.reduceat(means, edge[:-1] - edge[0], axis, np.float64)
                means /= counts.reshape(-1, *[1] * (means.ndim - axis - 1))
        coarse[region] = means if coarse.dtype.kind == "f" else np.rint(means)
