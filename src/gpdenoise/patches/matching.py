"""Block matching: each reference patch's nearest neighbours in a square window."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpdenoise.arrays import Array, Floats, Indices
from gpdenoise.parts import part
from gpdenoise.patches.jit import kernel, step
from gpdenoise.patches.rows import aligned, corners
from gpdenoise.patches.simd import (
    X16,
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


@part("search")
@dataclass(frozen=True)
class Search:
    """Where similar patches are sought."""

    count: int  # patches in a group, the reference included
    window: int  # side of the square of candidates: a multiple of 16
    stride: int  # between references: divides the patch size and the plane's sides
    size: int = 8
    toll: float = 0.0  # added to a squared distance for each pixel between the two patches

    def __post_init__(self) -> None:
        fits = self.window in (16, 32, 48, 64) and 0 < self.count <= 64 and 0 < self.size <= 64
        if not (fits and self.stride > 0 and self.size % self.stride == 0):
            raise ValueError(f"{self} is not a search that the matcher can run")


class _Candidates(NamedTuple):
    """The offsets in a window, row by row."""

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
    places = math.prod(np.clip(np.array(plane.shape) - search.size + 1, 0, reach))  # from a corner
    if height % search.stride or width % search.stride or places < search.count:
        raise ValueError(f"a plane of shape {plane.shape} does not suit {search}")
    if among is None:
        padded = np.pad(plane, reach, constant_values=_FAR)
    else:
        padded = np.pad(among, reach, mode="edge")

    count = search.window**2
    dy, dx = np.indices((search.window,) * 2, np.int32).reshape(2, count) - reach
    candidates = _Candidates(
        np.arange(count, dtype=np.uint32),
        dy * width + dx,
        (search.toll * np.hypot(dy, dx)).astype(np.float32),
        (count - 1).bit_length(),
    )
    rows, columns = height // search.stride, width // search.stride
    cells, keys = aligned((span, columns, count), zeroed=False), aligned((count,)).view(np.uint32)
    groups = np.empty((rows - span + 1, columns - span + 1, search.count), np.int32)
    _match(plane, padded, among is None, lanes(search.stride), candidates, cells, keys, groups)
    return groups.reshape(-1, search.count)


def thinned(groups: Indices, shape: tuple[int, ...], search: Search, every: int) -> Indices:
    """The groups of every so many references along each axis, and of the last."""
    rows, columns = ((side - search.size) // search.stride + 1 for side in shape)
    kept = np.ix_(corners(rows, 1, every), corners(columns, 1, every))
    return groups.reshape(rows, columns, -1)[kept].reshape(-1, search.count)


@step
def _cell_distances(
    plane: Floats, padded: Floats, top: int, left: int, cell: Width, cells: Floats, out: int
) -> None:
    """Squared distances from one stride × stride cell to the cell at each candidate offset."""
    # With the stride known to the compiler, the loops unroll and neighbouring offsets share loads.
    pitch, stride = padded.shape[1], len(cell)
    window, corner = pitch - plane.shape[1], top * pitch + left
    for dy in range(0, window, 4):
        for dx in range(0, window, 16):
            a = b = c = d = splat(0.0, X16)
            for y in range(stride):
                for x in range(stride):
                    pixel = at(plane, (top + y) * plane.shape[1] + left + x)
                    first = corner + (dy + y) * pitch + dx + x
                    error = load(padded, first, X16) - pixel
                    a += error * error
                    error = load(padded, first + pitch, X16) - pixel
                    b += error * error
                    error = load(padded, first + 2 * pitch, X16) - pixel
                    c += error * error
                    error = load(padded, first + 3 * pitch, X16) - pixel
                    d += error * error
            index = out + dy * window + dx
            store(cells, index, a)
            store(cells, index + window, b)
            store(cells, index + 2 * window, c)
            store(cells, index + 3 * window, d)


@step
def _patch_keys(cells: Floats, column: int, candidates: _Candidates, keys: Array) -> None:
    """Sum a patch's cells, and put each candidate's number in its distance's lowest bits."""
    span, columns, count = cells.shape
    numbers, _, tolls, bits = candidates
    for first in range(0, count, 32):
        low, high = load(tolls, first, X16), load(tolls, first + 16, X16)
        for y in range(span):
            for x in range(span):
                index = (y * columns + column + x) * count + first
                low += load(cells, index, X16)
                high += load(cells, index + 16, X16)
        store(keys, first, high_bits(low, bits) | load(numbers, first, X16))
        store(keys, first + 16, high_bits(high, bits) | load(numbers, first + 16, X16))


@step
def _next_key(keys: Array, floor: int) -> int:
    """The least key from `floor` up: subtraction wraps the smaller ones round to the top."""
    even = odd = splat(_LAST_KEY, X16)
    for first in range(0, len(keys), 32):
        even = minimum(even, load(keys, first, X16) - floor)
        odd = minimum(odd, load(keys, first + 16, X16) - floor)
    return smallest(minimum(even, odd)) + floor


@kernel
def _match(
    plane: Floats,
    padded: Floats,
    reference_leads: bool,
    cell: Width,
    candidates: _Candidates,
    cells: Floats,
    keys: Array,
    groups: Indices,
) -> None:
    # Overlapping references share cells, so each pixel meets each offset once. `cells` is a ring.
    span, columns, count = cells.shape
    window, stride = padded.shape[1] - plane.shape[1], len(cell)
    for row in range(groups.shape[0] + span - 1):
        for column in range(columns):
            out = (row % span * columns + column) * count
            _cell_distances(plane, padded, row * stride, column * stride, cell, cells, out)
        top = row - span + 1
        if top < 0:
            continue
        for column in range(groups.shape[1]):
            _patch_keys(cells, column, candidates, keys)
            reference, floor = (top * plane.shape[1] + column) * stride, 0
            if reference_leads:
                keys[window // 2 * (window + 1)] = _LAST_KEY
                groups[top, column, 0] = reference
            for rank in range(int(reference_leads), groups.shape[2]):
                key = _next_key(keys, floor)
                number = key & ((1 << candidates.bits) - 1)
                groups[top, column, rank] = reference + at(candidates.offsets, number)
                floor = key + 1
