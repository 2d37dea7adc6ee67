"""From a plane to one patch a row, and back."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpdenoise.arrays import Array, Floats, Indices
from gpdenoise.patches.jit import kernel, step
from gpdenoise.patches.simd import X64, Width, at, lanes, load, splat, store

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
    """A Gaussian profile across a patch; `spread` is its standard deviation in pixels."""
    return np.exp(-0.5 * ((np.arange(size) - (size - 1) / 2) / spread) ** 2).astype(np.float32)


class Canvas(NamedTuple):
    window: Floats
    sums: Floats
    weights: Floats  # flat, and at each patch's corner alone


class Blend:
    """The weighted average of overlapping patches, whose window has `profile` along each axis."""

    def __init__(self, shape: tuple[int, ...], profile: Floats) -> None:
        self._profile = profile
        # Zeros before the plane, and after it, spare `_spread` from testing for the edges.
        self._first = len(profile) * shape[1]
        self._weights = aligned((self._first + math.prod(shape) + 64,))
        window, sums = np.outer(profile, profile), np.zeros(shape, np.float32)
        self.canvas = Canvas(window, sums, self._weights[self._first :])

    def add(self, rows: Floats, positions: Indices, weights: Floats) -> None:
        """Add patches, each with a weight that multiplies the window."""
        rows, width = rows.reshape(positions.size, -1), lanes(len(self.canvas.window))
        _scatter(rows, positions.ravel(), weights.ravel(), width, self.canvas)

    def mean(self) -> Floats:
        """The average. The blend is used up."""
        sums = self.canvas.sums
        for gap in (1, sums.shape[1]):
            _spread(self._weights, self._first, gap, self._profile)
        return np.divide(sums, self.canvas.weights[: sums.size].reshape(sums.shape), out=sums)


@step
def read_patch(plane: Floats, corner: int, width: Width, rows: Floats, first: int) -> None:
    """Copy one patch to the flat index `first`."""
    for y in range(len(width)):
        store(rows, first + y * len(width), load(plane, corner + y * plane.shape[1], width))


@step
def add_patch(
    rows: Floats, first: int, width: Width, canvas: Canvas, corner: int, patch_weight: float
) -> None:
    window, sums, weights = canvas
    weights[np.uint64(corner)] += patch_weight
    for y in range(len(width)):
        index = corner + y * sums.shape[1]
        weight = load(window, y * len(width), width) * patch_weight
        pixels = load(rows, first + y * len(width), width)
        store(sums, index, load(sums, index, width) + pixels * weight)


@kernel
def _gather(plane: Floats, positions: Indices, width: Width, rows: Floats) -> None:
    for i in range(len(positions)):
        read_patch(plane, at(positions, i), width, rows, i * rows.shape[1])


@kernel
def _scatter(
    rows: Floats, positions: Indices, weights: Floats, width: Width, canvas: Canvas
) -> None:
    for i in range(len(positions)):
        add_patch(rows, i * rows.shape[1], width, canvas, at(positions, i), at(weights, i))


@kernel
def _spread(weights: Floats, first: int, gap: int, profile: Floats) -> None:
    """Convolve along one axis, in place. No corner is so near the edge that its row wraps round."""
    for index in range(first + (len(weights) - first - 64) // 64 * 64, first - 1, -64):
        summed = splat(0.0, X64)
        for k in range(len(profile)):
            summed += load(weights, index - k * gap, X64) * at(profile, k)
        store(weights, index, summed)
