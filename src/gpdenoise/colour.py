"""Luma and chroma."""

import numpy as np

from gpdenoise.arrays import Array


def opponent_basis(sigma: Array) -> Array:
    """Orthonormal rows that turn channels, each divided by its `sigma`, into luma and chroma.

    The noise stays white, and anything grey falls in the first row alone.
    """
    if len(sigma) == 1:
        return np.ones((1, 1))
    directions = np.column_stack([sigma.min() / sigma, [1, 0, -1], [1, -2, 1]])
    basis, triangle = np.linalg.qr(directions)
    return (basis * np.sign(np.diag(triangle))).T
