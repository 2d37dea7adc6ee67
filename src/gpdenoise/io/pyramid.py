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


def shrink(fine: Any, coarse: Any, unit: tuple[int, ...], blank: float | None = None) -> None:
    """Fill `coarse` with the means of what `fine` has, in regions that are multiples of `unit`."""
    edges = list(map(_edges, fine.shape, coarse.shape, strict=True))
    room = _REGION_SAMPLES * math.prod(coarse.shape) / math.prod(fine.shape)
    block = regions.grown(unit, coarse.shape, room)
    for region in regions.between(regions.even_cuts(block, regions.whole(coarse.shape))):
        bins = [edge[span.start : span.stop + 1] for edge, span in zip(edges, region, strict=True)]
        values = fine[tuple(slice(edge[0], edge[-1]) for edge in bins)]
        known = ~np.isnan(values) & (values != blank)
        sums, counts = _sums(np.where(known, values, 0), bins), _sums(known, bins)
        means = np.full(sums.shape, np.nan if blank is None else blank, np.float64)
        np.divide(sums, counts, out=means, where=counts > 0)
        coarse[region] = means if coarse.dtype.kind == "f" else np.rint(means)


def _sums(values: Array, bins: list[Array]) -> Array:
    for axis, edge in enumerate(bins):
        if np.diff(edge).max() > 1:
            values = np.add.reduceat(values, edge[:-1] - edge[0], axis, np.float64)
    return values
