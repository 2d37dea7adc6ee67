"""A noise model's figures, as its description gives them."""

import numpy as np
from numpy.typing import ArrayLike

from gpdenoise.arrays import Array
from gpdenoise.grain import amplitude

MOST_SHOWN = 4  # values or models, before a summary takes their place


def numbers(values: ArrayLike) -> str:
    flat = np.ravel(values)
    if flat.size > MOST_SHOWN:
        return f"{numbers(flat.min())} to {numbers(flat.max())}"
    return ", ".join(
        f"{value:.0f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}" for value in flat
    )


def graininess(grain: Array) -> str:
    """A grain's width is the root of the area over which the noise is correlated."""
    width = amplitude(grain, (1, 1)).item()
    return f"in grains {width:.1f} pixels wide" if width > 1.1 else "with no grain"
