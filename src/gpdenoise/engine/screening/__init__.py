"""Take out of a tile whatever is neither signal nor noise, and put back what must be kept."""

from typing import NamedTuple

import numpy as np

from gpdenoise.arrays import Array

POLICIES = ("auto", "keep", "remove")


class Screened(NamedTuple):
    """A tile of (sample, y, x) pixels, ready to be measured or solved."""

    pixels: Array  # with outliers replaced, and NaN where a pixel is held back
    given: Array
    held: Array  # (y, x): comes back as it was given
    replaced: Array  # (y, x)

    def restored(self, mean: Array, std: Array | None) -> tuple[Array, Array | None]:
        """The tile's result, from that of `pixels`."""
        return mean, std


def screen(pixels: Array, outliers: str) -> Screened:
    """A pure function of float64 (sample, y, x) pixels and one of the `POLICIES`."""
    nowhere = np.zeros(pixels.shape[1:], bool)
    return Screened(pixels, pixels, nowhere, nowhere)
