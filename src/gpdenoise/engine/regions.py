"""Box-shaped regions of an array, and cutting an array into them."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise, product

Region = tuple[slice, ...]
Cuts = list[list[int]]  # for each axis, where the blocks start and where the last one ends


def whole(shape: Sequence[int]) -> Region:
    return tuple(slice(0, length) for length in shape)


def shape_of(region: Region) -> tuple[int, ...]:
    return tuple(span.stop - span.start for span in region)


def size(region: Region) -> int:
    return math.prod(shape_of(region))


def within(region: Region, outer: Region) -> Region:
    """A region, counted from the corner of another."""
    return tuple(
        slice(span.start - origin.start, span.stop - origin.start)
        for span, origin in zip(region, outer, strict=True)
    )


def widened(region: Region, reach: Sequence[int], shape: Sequence[int]) -> Region:
    return tuple(
        slice(max(span.start - margin, 0), min(span.stop + margin, length))
        for span, margin, length in zip(region, reach, shape, strict=True)
    )


def grown(unit: Sequence[int], shape: Sequence[int], samples: float) -> list[int]:
    """The shape of a block of whole units, with about so many samples. Later axes fill first."""
    block = list(map(min, unit, shape, strict=True))
    for axis in reversed(range(len(shape))):
        block[axis] = min(block[axis] * max(1, int(samples / math.prod(block))), shape[axis])
    return block


def even_cuts(block: Sequence[int], region: Region) -> Cuts:
    pairs = zip(block, region, strict=True)
    return [[*range(span.start, span.stop, step), span.stop] for step, span in pairs]


def region_at(cuts: Cuts, index: Sequence[int]) -> Region:
    return tuple(slice(*along[i : i + 2]) for along, i in zip(cuts, index, strict=True))


def between(cuts: Cuts) -> Iterator[Region]:
    return product(*([slice(*ends) for ends in pairwise(along)] for along in cuts))
