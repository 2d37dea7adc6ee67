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
