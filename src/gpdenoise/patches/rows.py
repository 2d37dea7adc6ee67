"""From a plane to one patch a row, and back."""

import math
from collections.abc import Iterator

import numpy as np

from gpdenoise.arrays import Array, Floats, Indices
from gpdenoise.patches.jit import kernel
from gpdenoise.patches.simd import Width, at, lanes, load, store

# Patches handled at once: a megabyte or so, which stays in cache from one kernel to the next.
BATCH = 3200


def aligned(shape: tuple[int, ...], *, zeroed: bool = True) -> Floats:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    memory = (np.zeros if zeroed else np.empty)(size + 16, np.float32)
    start = -memory.__array_interface__["data"][0] % 64 // 4
    return memory[start : start + size].reshape(shape)


def row_length(size: int) -> int:
    """Floats in a row: a patch's pixels, then zeros up to a multiple of 64."""
    return -(-size * size // 64) * 64


def empty_rows(shape: tuple[int, ...], size: int) -> Floats:
    """Room for patches."""
    return aligned((*shape, row_length(size)), zeroed=row_length(size) > size * size)


def corners(side: int, size: int, stride: int) -> Array:
    """Where patches start along one axis: `stride` apart, with the last flush against the end."""
    if side < size:
        raise ValueError(f"a patch of {size} pixels does not fit in {side}")
    return np.append(np.arange(0, side - size, stride), side - size)


def grid(shape: tuple[int, ...], size: int, stride: int) -> Indices:
    """Flat positions of the corners of patches, `stride` apart, that cover a plane."""
    ys, xs = (corners(side, size, stride) for side in shape)
    return (ys[:, None] * shape[1] + xs).astype(np.int32).ravel()


def batches(positions: Indices, patches: int = BATCH) -> Iterator[Indices]:
    """Runs of positions, or of groups of them, that hold about this many patches each."""
    run = max(1, patches // positions[0].size)
    return (positions[first : first + run] for first in range(0, len(positions), run))


def gather(plane: Floats, positions: Indices, size: int, out: Floats | None = None) -> Floats:
    """The patches at `positions`, with one more axis for their pixels.

    `out` is an earlier result, at least as long, whose memory is used again.
    """
    rows = empty_rows(positions.shape, size) if out is None else out[: len(positions)]
    _gather(plane, positions.ravel(), lanes(size), rows.reshape(positions.size, -1))
    return rows


def bell(size: int, spread: float) -> Floats:
    """A Gaussian window over a patch; `spread` is its standard deviation in pixels."""
    profile = np.exp(-0.5 * ((np.arange(size) - (size - 1) / 2) / spread) ** 2)
    return np.outer(profile, profile).astype(np.float32)


class Blend:
    """The weighted average of overlapping patches."""

    def __init__(self, shape: tuple[int, ...], window: Floats) -> None:
        self._window = window
        self._sum = np.zeros(shape, np.float32)
        self._weight = np.zeros(shape, np.float32)

    def add(self, rows: Floats, positions: Indices, weights: Floats) -> None:
        """Add patches, each with a weight that multiplies the window."""
        rows, width = rows.reshape(positions.size, -1), lanes(len(self._window))
        _scatter(
            rows, positions.ravel(), weights.ravel(), self._window, width, self._sum, self._weight
        )

    def mean(self) -> Floats:
        return self._sum / self._weight


@kernel
def _gather(plane: Floats, positions: Indices, width: Width, rows: Floats) -> None:
    size, pitch = len(width), plane.shape[1]
    for i in range(len(positions)):
        corner = at(positions, i)
        for y in range(size):
            store(rows, i * rows.shape[1] + y * size, load(plane, corner + y * pitch, width))


@kernel
def _scatter(
    rows: Floats,
    positions: Indices,
    weights: Floats,
    window: Floats,
    width: Width,
    sums: Floats,
    weight_sums: Floats,
) -> None:
    size, pitch = len(width), sums.shape[1]
    for i in range(len(positions)):
        corner, patch_weight = at(positions, i), at(weights, i)
        for y in range(size):
            index = corner + y * pitch
            weight = load(window, y * size, width) * patch_weight
            pixels = load(rows, i * rows.shape[1] + y * size, width)
            store(sums, index, load(sums, index, width) + pixels * weight)
            store(weight_sums, index, load(weight_sums, index, width) + weight)
