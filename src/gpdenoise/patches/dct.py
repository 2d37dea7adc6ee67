"""The orthonormal 8×8 cosine transform of a patch, by butterflies that stay in the registers.

Each direction leaves its result transposed, which saves turning it back.
"""

from typing import Any

import numpy as np

from gpdenoise.arrays import Floats
from gpdenoise.patches.jit import step
from gpdenoise.patches.simd import X8, load, shuffle, store

Rows = tuple[Any, ...]  # eight vectors of eight lanes
_C1, _C2, _C3, _C4, _C5, _C6, _C7 = (np.cos(np.arange(1, 8) * np.pi / 16) / 2).astype(np.float32)
# These are the shuffles that processors do in one instruction.
_singles_low, _singles_high = shuffle(0, 8, 1, 9, 4, 12, 5, 13), shuffle(2, 10, 3, 11, 6, 14, 7, 15)
_pairs_low, _pairs_high = shuffle(0, 1, 8, 9, 4, 5, 12, 13), shuffle(2, 3, 10, 11, 6, 7, 14, 15)
_halves_low, _halves_high = shuffle(0, 1, 2, 3, 8, 9, 10, 11), shuffle(4, 5, 6, 7, 12, 13, 14, 15)


@step
def dct(patches: Floats, first: int, inverse: bool) -> None:
    """Transform the patch at a flat index, in place."""
    rows = _four_rows(patches, first) + _four_rows(patches, first + 32)
    if inverse:
        rows = _inverse(_transposed(_inverse(rows)))
    else:
        rows = _forward(_transposed(_forward(rows)))
    for y in range(8):
        store(patches, first + 8 * y, rows[y])


@step
def _four_rows(x: Floats, i: int) -> Rows:
    return load(x, i, X8), load(x, i + 8, X8), load(x, i + 16, X8), load(x, i + 24, X8)


@step
def _odd_part(a: Any, b: Any, c: Any, d: Any) -> Rows:
    """A symmetric matrix, so it serves both directions."""
    return (
        a * _C1 + b * _C3 + c * _C5 + d * _C7,
        a * _C3 - b * _C7 - c * _C1 - d * _C5,
        a * _C5 - b * _C1 + c * _C7 + d * _C3,
        a * _C7 - b * _C5 + c * _C3 - d * _C1,
    )


@step
def _forward(x: Rows) -> Rows:
    a, b, c, d = x[0] + x[7], x[1] + x[6], x[2] + x[5], x[3] + x[4]
    f1, f3, f5, f7 = _odd_part(x[0] - x[7], x[1] - x[6], x[2] - x[5], x[3] - x[4])
    outer, inner = (a + d) * _C4, (b + c) * _C4
    f2, f6 = (a - d) * _C2 + (b - c) * _C6, (a - d) * _C6 - (b - c) * _C2
    return outer + inner, f1, f2, f3, outer - inner, f5, f6, f7


@step
def _inverse(f: Rows) -> Rows:
    outer, inner = (f[0] + f[4]) * _C4, (f[0] - f[4]) * _C4
    far, near = f[2] * _C2 + f[6] * _C6, f[2] * _C6 - f[6] * _C2
    a, b, c, d = outer + far, inner + near, inner - near, outer - far
    p, q, r, s = _odd_part(f[1], f[3], f[5], f[7])
    return a + p, b + q, c + r, d + s, d - s, c - r, b - q, a - p


@step
def _quarters(w: Any, x: Any, y: Any, z: Any) -> Rows:
    """Transpose the left half of four rows, and the right half."""
    a, b, c, d = _singles_low(w, x), _singles_high(w, x), _singles_low(y, z), _singles_high(y, z)
    return _pairs_low(a, c), _pairs_high(a, c), _pairs_low(b, d), _pairs_high(b, d)


@step
def _transposed(x: Rows) -> Rows:
    a, b, c, d = _quarters(x[0], x[1], x[2], x[3])
    p, q, r, s = _quarters(x[4], x[5], x[6], x[7])
    left = _halves_low(a, p), _halves_low(b, q), _halves_low(c, r), _halves_low(d, s)
    right = _halves_high(a, p), _halves_high(b, q), _halves_high(c, r), _halves_high(d, s)
    return left + right
