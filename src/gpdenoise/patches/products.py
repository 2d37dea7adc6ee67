"""Products of patch rows. Row lengths are multiples of 16."""

import numpy as np

from gpdenoise.arrays import Floats, Indices
from gpdenoise.patches.jit import kernel
from gpdenoise.patches.rows import aligned
from gpdenoise.patches.simd import X16, at, load, splat, store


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


@kernel
def _multiply(rows: Floats, weights: Floats, order: Indices, ends: Indices, out: Floats) -> None:
    # Six rows by sixteen outputs fill the registers of AVX2, and keep AVX-512 busy.
    blocks, count, inputs = rows.shape
    outputs, start = out.shape[1], 0
    for label in range(len(ends)):
        last = at(ends, label) - 1
        for first in range(start, last + 1, 6):
            # A short run repeats its last row.
            i0, i1 = at(order, first), at(order, min(first + 1, last))
            i2, i3 = at(order, min(first + 2, last)), at(order, min(first + 3, last))
            i4, i5 = at(order, min(first + 4, last)), at(order, min(first + 5, last))
            for column in range(0, outputs, 16):
                s0 = s1 = s2 = s3 = s4 = s5 = splat(0.0, X16)
                for block in range(blocks):
                    matrix = (label * blocks + block) * inputs * outputs + column
                    for k in range(inputs):
                        w, x = load(weights, matrix + k * outputs, X16), block * count * inputs + k
                        s0 += w * at(rows, x + i0 * inputs)
                        s1 += w * at(rows, x + i1 * inputs)
                        s2 += w * at(rows, x + i2 * inputs)
                        s3 += w * at(rows, x + i3 * inputs)
                        s4 += w * at(rows, x + i4 * inputs)
                        s5 += w * at(rows, x + i5 * inputs)
                store(out, i0 * outputs + column, s0)
                store(out, i1 * outputs + column, s1)
                store(out, i2 * outputs + column, s2)
                store(out, i3 * outputs + column, s3)
                store(out, i4 * outputs + column, s4)
                store(out, i5 * outputs + column, s5)
        start = last + 1
