"""Names for the kinds of array that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float32]
Indices = NDArray[np.int32]
# C-contiguous (channel, y, x) with noise of unit variance; luma, then chroma if there is colour.
Planes = NDArray[np.float32]
