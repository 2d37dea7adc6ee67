"""Block matching: each reference patch's nearest neighbours in a square window."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gpdenoise.arrays import Array, Floats, Indices
from gpdenoise.parts import part
from gpdenoise.patches.jit import kernel, step
from gpdenoise.patches.rows import aligned, corners
from gpdenoise.patches.simd import (
    X16,
    X32,
    Width,
    at,
    high_bits,
    lanes,
    load,
    minimum,
    smallest,
    splat,
    store,
)

# Surrounds the plane, so that a candidate that leaves it is never among the nearest.
_FAR = 1e15
_LAST_KEY = 0xFFFFFFFF
_STRIP = 22  # references side by side, whose cells fit in the cache


@part("search")
@dataclass(frozen=True)
class Search:
    """Where similar patches are sought."""

    count: int  # patches in a group, the reference included
    window: int  # side of the square of candidates: a multiple of 16
    stride: int  # between references: divides the patch size and the plane's sides
    size: int = 8
    toll: float = 0.0  # added to a squared distance for each pixel between the two patches
    cross: bool = False  # search only a cross in that square: far repeats lie mostly along the axes

    def __post_init__(self) -> None:
        fits = self.window in (16, 32, 48, 64) and 0 < self.count <= 64 and 0 < self.size <= 64
        if not (fits and self.stride > 0 and self.size % self.stride == 0):
            raise ValueError(f"{self} is not a search that the matcher can run")


class _Candidates(NamedTuple):
    """The offsets in a window, in blocks of 4 rows and 16 columns."""

    blocks: Indices  # where each starts in the padded plane
    numbers: Array
    offsets: Indices  # as flat positions
    tolls: Floats
    bits: int  # enough to hold a number


def match(plane: Floats, search: Search, among: Floats | None = None) -> Indices:
    """One row per reference: flat positions of patch corners, the nearest first.

    In the plane itself the reference leads. `among` another plane's, a match may overhang the edge.
    """
    height, width = plane.shape
    reach, span = search.window // 2, search.size // search.stride
    square = 8 if search.cross else reach  # of candidates, from a reference in a corner
    places = math.prod(min(max(side - search.size + 1, 0), square) for side in plane.shape)
    if height % search.stride or width % search.stride or places < search.count:
        raise ValueError(f"a plane of shape {plane.shape} does not suit {search}")
    if among is None:
        padded = np.pad(plane, reach, constant_values=_FAR)
    else:
        padded = np.pad(among, reach, mode="edge")

    candidates = _candidates(search, width, among is None)
    count, rows, columns = len(candidates.tolls), height // search.stride, width // search.stride
    cells = aligned((span, min(columns, _STRIP + span), count), zeroed=False)
    keys = aligned((count + 32,)).view(np.uint32)
    widths = lanes(search.stride), lanes(span)
    groups = np.empty((rows - span + 1, columns - span + 1, search.count), np.int32)
    _match(plane, padded, among is None, widths, candidates, cells, keys, groups)
    return groups.reshape(-1, search.count)


@lru_cache(maxsize=16)
def _candidates(search: Search, width: int, without_reference: bool) -> _Candidates:
    reach = search.window // 2
    blocks = np.array(
        [
            (top, left)
            for top in range(-reach, reach, 4)
            for left in (range(-reach, reach, 16) if -4 <= top < 4 or not search.cross else [-8])
        ]
    )
    dy, dx = (blocks.T[..., None] + np.indices((4, 16)).reshape(2, 1, -1)).reshape(2, -1)
    numbers, tolls = aligned(dy.shape).view(np.uint32), aligned(dy.shape)
    numbers[:], tolls[:] = np.arange(len(dy)), search.toll * np.hypot(dy, dx)
    tolls[without_reference & (dy == 0) & (dx == 0)] = np.inf
    starts = (blocks + reach) @ [width + search.window, 1]
    return _Candidates(starts, numbers, dy * width + dx, tolls, (len(dy) - 1).bit_length())


def thinned(groups: Indices, shape: tuple[int, ...], search: Search, every: int) -> Indices:
    """The groups of every so many references along each axis, and of the last."""
    rows, columns = ((side - search.size) // search.stride + 1 for side in shape)
    kept = np.ix_(corners(rows, 1, every), corners(columns, 1, every))
    return groups.reshape(rows, columns, -1)[kept].reshape(-1, search.count)


@step
def _cell_distances(
    plane: Floats,
    padded: Floats,
    top: int,
    left: int,
    cell: Width,
    blocks: Indices,
    cells: Floats,
    out: int,
) -> None:
    """Squared distances from one stride × stride cell to the cell at each candidate offset."""
    # With the stride known to the compiler, the loop unrolls and a block's rows share their loads.
    pitch = padded.shape[1]
    for block in range(len(blocks)):
        a = b = c = d = splat(0.0, X16)
        for x in range(len(cell)):
            for y in range(len(cell)):
                pixel = at(plane, (top + y) * plane.shape[1] + left + x)
                first = at(blocks, block) + (top + y) * pitch + left + x
                error = load(padded, first, X16) - pixel
                a += error * error
                error = load(padded, first + pitch, X16) - pixel
                b += error * error
                error = load(padded, first + 2 * pitch, X16) - pixel
                c += error * error
                error = load(padded, first + 3 * pitch, X16) - pixel
                d += error * error
        index = out + 64 * block
        store(cells, index, a)
        store(cells, index + 16, b)
        store(cells, index + 32, c)
        store(cells, index + 48, d)


@step
def _patch_keys(
    cells: Floats, column: int, span: Width, candidates: _Candidates, keys: Array
) -> None:
    """Sum a patch's cells, and put each candidate's number in its distance's lowest bits.

    The keys are in rows of 32, and one more row holds the least of each column.
    """
    _, columns, count = cells.shape
    _, numbers, _, tolls, bits = candidates
    least = splat(_LAST_KEY, X32)
    for first in range(0, count, 32):
        distances = load(tolls, first, X32)
        for y in range(len(span)):
            for x in range(len(span)):
                distances += load(cells, (y * columns + column + x) * count + first, X32)
        row = high_bits(distances, bits) | load(numbers, first, X32)
        store(keys, first, row)
        least = minimum(least, row)
    store(keys, count, least)


@step
def _take_nearest(keys: Array, bits: int) -> int:
    """Remove the least key and give its number. Only its own column is searched again."""
    count = len(keys) - 32
    number = smallest(load(keys, count, X32)) & np.uint32((1 << bits) - 1)
    column = np.uint64(number & 31)
    keys[np.uint64(number)] = even = odd = np.uint32(_LAST_KEY)
    for first in range(0, count, 64):
        even = min(even, at(keys, first + np.int64(column)))
        odd = min(odd, at(keys, first + 32 + np.int64(column)))
    keys[np.uint64(count) + column] = min(even, odd)
    return number


@kernel
def _match(
    plane: Floats,
    padded: Floats,
    reference_leads: bool,
    widths: tuple[Width, Width],
    candidates: _Candidates,
    cells: Floats,
    keys: Array,
    groups: Indices,
) -> None:
    # Overlapping references share cells, so each pixel meets each offset once. `cells` is a ring.
    cell, span = widths
    stride, shared, (_, columns, count) = len(cell), len(span) - 1, cells.shape
    for strip in range(0, groups.shape[1], columns - shared):
        for row in range(groups.shape[0] + shared):
            for column in range(min(columns, groups.shape[1] + shared - strip)):
                out = (row % len(span) * columns + column) * count
                y, x = row * stride, (strip + column) * stride
                _cell_distances(plane, padded, y, x, cell, candidates.blocks, cells, out)
                if row < shared or column < shared:
                    continue
                _patch_keys(cells, column - shared, span, candidates, keys)
                reference = (y * plane.shape[1] + x) - shared * stride * (plane.shape[1] + 1)
                group = groups[row - shared, strip + column - shared]
                group[0] = reference
                for rank in range(int(reference_leads), len(group)):
                    number = _take_nearest(keys, candidates.bits)
                    group[rank] = reference + at(candidates.offsets, number)
