"""Round to 8 bits so that local means are kept, and a sky without its noise shows no bands."""

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.engine.regions import Region

# A pixel that denoising moved by less than this, in its source's levels, is rounded back.
UNMOVED = 1 / 8
_CELL = 3  # the bits of a cell's side
# Steps of the R2 sequence (Roberts, 2018), in 32 bits: any small window holds an even spread.
_STEPS = {"X": 0xC13FA9A9, "Y": 0x91E10DA6}
_GOLDEN = 0x9E3779B9


def offsets(axes: str, region: Region) -> Array:
    """What to add before rounding: between -1/2 and 1/2, and a function of position alone.

    A pixel's colour samples share one, so that grey stays grey.
    """
    lattice = cell = np.zeros((1,) * len(axes), np.uint32)
    for axis, (letter, span) in enumerate(zip(axes, region, strict=True)):
        if letter != "S":
            index = np.arange(span.start, span.stop, dtype=np.uint32)
            index = index.reshape(-1, *[1] * (len(axes) - axis - 1))
            lattice = lattice + index * np.uint32(_STEPS.get(letter, 0))
            cell = _mixed(cell + (index >> _CELL if letter in _STEPS else index))
    # Each cell has a random phase, or the lattice would show as peaks in a Fourier transform.
    return (((lattice + cell) >> 24).astype(np.float32) - 127.5) / 256


def _mixed(words: Array) -> Array:
    for _ in range(2):
        words = (words + np.uint32(1)) * np.uint32(_GOLDEN)
        words ^= words >> 15
    return words
