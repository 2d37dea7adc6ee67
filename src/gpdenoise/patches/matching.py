"""Block matching: each reference patch's nearest neighbours in a square window."""

from dataclasses import dataclass

import numpy as np

from gpdenoise.arrays import Array, Floats, Indices
from gpdenoise.parts import part
from gpdenoise.patches.jit import kernel, step
from gpdenoise.patches.rows import aligned
from gpdenoise.patches.simd import X16, at, high_bits, load, minimum, smallest, splat, store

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

    def __post_init__(self) -> None:
        fits = self.window in (16, 32, 48, 64) and 0 < self.count <= 64 and 0 < self.size <= 16
        if not (fits and self.stride > 0 and self.size % self.stride == 0):
            raise ValueError(f"{self} is not a search that the matcher can run")


def match(plane: Floats, search: Search) -> Indices:
    """One row per reference: flat positions of patch corners, the reference first, then nearest."""
    height, width = plane.shape
    reach, span = search.window // 2, search.size // search.stride
    if height % search.stride or width % search.stride or min(height, width) < search.size + 7:
        raise ValueError(f"a plane of shape {plane.shape} does not suit {search}")
    padded = np.full((height + search.window, width + search.window), _FAR, np.float32)
    padded[reach:-reach, reach:-reach] = plane

    candidates = np.arange(search.window**2, dtype=np.uint32)
    dy, dx = np.divmod(candidates.astype(np.int32), np.int32(search.window))
    offsets = (dy - reach) * width + dx - reach
    rows, columns = height // search.stride, width // search.stride
    cells = aligned((span, columns, len(candidates)))
    keys = aligned((len(candidates),)).view(np.uint32)
    groups = np.empty((rows - span + 1, columns - span + 1, search.count), np.int32)
    dropped = (len(candidates) - 1).bit_length()
    _match(padded, search.window, search.stride, offsets, candidates, dropped, cells, keys, groups)
    return groups.reshape(-1, search.count)


@step
def _cell_distances(
    padded: Floats, corner: int, window: int, stride: int, cells: Floats, out: int
) -> None:
    """Squared distances from one stride × stride cell to the cell at each candidate offset."""
    pitch = padded.shape[1]
    centre = corner + window // 2 * (pitch + 1)
    for dy in range(0, window, 4):
        for dx in range(0, window, 16):
            a = b = c = d = splat(0.0, X16)
            for y in range(stride):
                for x in range(stride):
                    pixel = at(padded, centre + y * pitch + x)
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
def _patch_keys(cells: Floats, column: int, candidates: Array, dropped: int, keys: Array) -> None:
    """Sum a patch's cells, and put each candidate's number in its distance's lowest bits."""
    span, columns, count = cells.shape
    for first in range(0, count, 32):
        low = high = splat(0.0, X16)
        for y in range(span):
            for x in range(span):
                index = (y * columns + column + x) * count + first
                low += load(cells, index, X16)
                high += load(cells, index + 16, X16)
        store(keys, first, high_bits(low, dropped) | load(candidates, first, X16))
        store(keys, first + 16, high_bits(high, dropped) | load(candidates, first + 16, X16))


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
    padded: Floats,
    window: int,
    stride: int,
    offsets: Indices,
    candidates: Array,
    dropped: int,
    cells: Floats,
    keys: Array,
    groups: Indices,
) -> None:
    # Overlapping references share cells, so each pixel meets each offset once. `cells` is a ring.
    span, columns, count = cells.shape
    pitch = padded.shape[1]
    for row in range(groups.shape[0] + span - 1):
        for column in range(columns):
            out = (row % span * columns + column) * count
            _cell_distances(padded, (row * pitch + column) * stride, window, stride, cells, out)
        top = row - span + 1
        if top < 0:
            continue
        for column in range(groups.shape[1]):
            _patch_keys(cells, column, candidates, dropped, keys)
            keys[window // 2 * (window + 1)] = _LAST_KEY
            reference = (top * (pitch - window) + column) * stride
            groups[top, column, 0] = reference
            floor = 0
            for rank in range(1, groups.shape[2]):
                key = _next_key(keys, floor)
                groups[top, column, rank] = reference + at(offsets, key & ((1 << dropped) - 1))
                floor = key + 1
