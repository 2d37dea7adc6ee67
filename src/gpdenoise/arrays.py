"""The kinds of array that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Floats = NDArray[np.float32]
Indices = NDArray[np.int32]
# C-contiguous (channel, y, x) with noise of unit variance; luma, then chroma if there is colour.
Planes = NDArray[np.float32]


def result_type(dtype: DTypeLike) -> np.dtype:
    """float32 if that holds every value of an image of this type, and float64 otherwise."""
    return np.dtype(np.float32 if np.can_cast(dtype, np.float32) else np.float64)


def mirrored_to(values: Array, shape: tuple[int, ...]) -> Floats:
    """As float32, with its last two axes mirrored at their far ends up to those of `shape`."""
    spare = [(0, n) for n in np.subtract(shape[-2:], values.shape[-2:])]
    padding = [(0, 0)] * (values.ndim - 2) + spare
    return np.ascontiguousarray(np.pad(values.astype(np.float32, copy=False), padding, "symmetric"))
