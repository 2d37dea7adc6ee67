"""What the parts of the series stage share.

A series is an `Observed` whose planes have more axes in front, the first of which counts frames.
"""

from collections.abc import Callable
from functools import cache, reduce

import numpy as np
from scipy import fft

from gpdenoise.arrays import Array, Floats
from gpdenoise.steps import Observed

LATTICE = 8  # divides the sides of a series' planes

# An estimate, and then its variance if that is wanted, stacked on a new first axis.
Moments = Floats
Denoiser = Callable[[Observed], Moments]  # of one (plane, y, x) image


def mixed(weights: Array, frames: Array) -> Floats:
    """A weighted sum of the frames for each row of weights."""
    return np.tensordot(weights.astype(np.float32), frames, 1)


def component(series: Observed, planes: Floats, weight: float = 0) -> Observed:
    """A sum of frames whose weights have unit length, and add up to `weight`.

    Its noise is that of one frame. To a fitted model, the frames' mean is a picture in the image's
    own units.
    """
    return Observed(planes, series.grain, series.level * weight, series.sigma / max(weight, 1))


def recombined(basis: Array, components: Moments) -> Moments:
    """The frames, from components for the columns of `basis`, whose errors are unrelated."""
    return np.stack([mixed(basis**power, part) for power, part in enumerate(components, 1)])


def binned(planes: Array, side: int) -> Array:
    """Squares of pixels, summed and scaled so that white noise keeps its variance."""
    height, width = (n // side * side for n in planes.shape[-2:])
    rows = reduce(np.add, (planes[..., i:height:side, :] for i in range(side)))
    return reduce(np.add, (rows[..., i:width:side] for i in range(side))) / side


def box_sums(planes: Array) -> Array:
    """The sum over each whole square of 3 by 3 pixels."""
    rows = planes[..., :-2, :] + planes[..., 1:-1, :] + planes[..., 2:, :]
    return rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]


@cache
def cosines(length: int) -> Floats:
    """The orthonormal cosine transform, with a row for each frequency."""
    return fft.dct(np.eye(length, dtype=np.float32), axis=0, norm="ortho")
