"""Products of patch rows. Row lengths are multiples of 16."""

import numpy as np

from gpdenoise.arrays import Floats, Indices
from gpdenoise.patches.jit import kernel, step
from gpdenoise.patches.rows import aligned
from gpdenoise.patches.simd import X16, at, load, splat, store

type Six[Item] = tuple[Item, Item, Item, Item, Item, Item]


def multiply(rows: Floats, weights: Floats, labels: Indices | None = None) -> Floats:
    """Each row times the matrix that its label picks, or times the first if there are no labels.

    A row comes in blocks: `rows` is (block, row, input), `weights` (label, block, input, output).
    """
    blocks, count, inputs = rows.shape
    if weights.shape[1:3] != (blocks, inputs) or weights.shape[3] % 16:
        raise ValueError(f"weights of shape {weights.shape} do not fit rows of shape {rows.shape}")
    if labels is None:
        order, ends = np.arange(count), np.array([count])
    else:
        order = np.argsort(labels.astype(np.uint16), kind="stable")  # a radix sort
        ends = np.bincount(labels).cumsum()
    if len(ends) > len(weights):
        raise ValueError(f"there are weights for {len(weights)} labels, not {len(ends)}")
    out = aligned((count, weights.shape[3]), zeroed=False)
    _multiply(rows, weights, order, ends, out)
    return out


@step
def no_sums() -> Six[Floats]:
    """Six rows by sixteen outputs fill the registers of AVX2, and keep AVX-512 busy."""
    zero = splat(0.0, X16)
    return zero, zero, zero, zero, zero, zero


@step
def with_products(
    sums: Six[Floats],
    rows: Floats,
    start: int,
    six: Six[int],
    weights: Floats,
    first: int,
    gap: int,
) -> Six[Floats]:
    """Add six rows, counted from a flat `start`, times a column of vectors that are `gap` apart."""
    (s0, s1, s2, s3, s4, s5), inputs = sums, rows.shape[-1]
    for group in range(inputs // 4):
        for unrolled in range(4):
            k = 4 * group + unrolled
            w, x = load(weights, first + k * gap, X16), start + k
            s0 += w * at(rows, x + six[0] * inputs)
            s1 += w * at(rows, x + six[1] * inputs)
            s2 += w * at(rows, x + six[2] * inputs)
            s3 += w * at(rows, x + six[3] * inputs)
            s4 += w * at(rows, x + six[4] * inputs)
            s5 += w * at(rows, x + six[5] * inputs)
    return s0, s1, s2, s3, s4, s5


@step
def store_sums(out: Floats, start: int, six: Six[int], sums: Six[Floats]) -> None:
    outputs = out.shape[-1]
    store(out, start + six[0] * outputs, sums[0])
    store(out, start + six[1] * outputs, sums[1])
    store(out, start + six[2] * outputs, sums[2])
    store(out, start + six[3] * outputs, sums[3])
    store(out, start + six[4] * outputs, sums[4])
    store(out, start + six[5] * outputs, sums[5])


@kernel
def _multiply(rows: Floats, weights: Floats, order: Indices, ends: Indices, out: Floats) -> None:
    blocks, count, inputs = rows.shape
    outputs, start = out.shape[1], 0
    for label in range(len(ends)):
        last = at(ends, label) - 1
        for first in range(start, last + 1, 6):
            # A short run repeats its last row.
            i0, i1 = at(order, first), at(order, min(first + 1, last))
            i2, i3 = at(order, min(first + 2, last)), at(order, min(first + 3, last))
            i4, i5 = at(order, min(first + 4, last)), at(order, min(first + 5, last))
            six = i0, i1, i2, i3, i4, i5
            for column in range(0, outputs, 16):
                sums = no_sums()
                for block in range(blocks):
                    matrix = (label * blocks + block) * inputs * outputs + column
                    sums = with_products(
                        sums, rows, block * count * inputs, six, weights, matrix, outputs
                    )
                store_sums(out, column, six, sums)
        start = last + 1
