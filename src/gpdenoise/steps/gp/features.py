"""What the inductive GP sees of each patch."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpdenoise.arrays import Floats, Indices
from gpdenoise.patches.jit import kernel
from gpdenoise.patches.rows import aligned, batches, empty_rows, gather, grid
from gpdenoise.patches.simd import X16, load, splat, store, total

# No honest estimate strays further from another, in units of the noise.
_LARGEST_DIFFERENCE = 8.0
_BATCH = 8192  # large, so that each cluster's weights serve many patches


class Features(NamedTuple):
    """A batch of patches. Every feature is bounded, so no contrast makes a prediction run away."""

    positions: Indices
    # (block, patch, pixel). Block 0 is the anchor estimate less its mean, over √(1 + contrast).
    # Block 1 is the noisy patch less the anchor, and the rest are the other estimates less it.
    blocks: Floats
    contrast: Floats  # the anchor's variance
    residual: Floats  # the mean square of block 1


def features(
    noisy: Floats, estimates: Sequence[Floats], size: int, stride: int
) -> Iterator[Features]:
    """Batches that cover a plane, row by row. The first of `estimates` is the anchor."""
    anchor, *others = estimates
    differences = [plane - anchor for plane in (noisy, *others)]
    for difference in differences:
        difference.clip(-_LARGEST_DIFFERENCE, _LARGEST_DIFFERENCE, out=difference)
    for positions in batches(grid(anchor.shape, size, stride), _BATCH):
        blocks = empty_rows((1 + len(differences), len(positions)), size)
        for block, plane in zip(blocks, (anchor, *differences), strict=True):
            gather(plane, positions, size, block)
        is_pixel = aligned(blocks.shape[2:])
        is_pixel[: size**2] = 1
        contrast, residual = np.empty((2, len(positions)), np.float32)
        _normalise(blocks[0], blocks[1], is_pixel, size**2, contrast, residual)
        yield Features(positions, blocks, contrast, residual)


@kernel
def _normalise(
    anchor: Floats,
    removed: Floats,
    is_pixel: Floats,
    pixels: int,
    contrast: Floats,
    residual: Floats,
) -> None:
    length, share = anchor.shape[1], np.float32(1 / pixels)
    for i in range(len(anchor)):
        first = i * length
        level = spread = energy = splat(0.0, X16)
        for k in range(0, length, 16):
            level += load(anchor, first + k, X16)
            energy += load(removed, first + k, X16) * load(removed, first + k, X16)
        mean = total(level) * share
        for k in range(0, length, 16):
            centred = load(anchor, first + k, X16) - load(is_pixel, k, X16) * mean
            store(anchor, first + k, centred)
            spread += centred * centred
        contrast[i], residual[i] = total(spread) * share, total(energy) * share
        scale = np.float32(1) / np.sqrt(np.float32(1) + contrast[i])
        for k in range(0, length, 16):
            store(anchor, first + k, load(anchor, first + k, X16) * scale)
