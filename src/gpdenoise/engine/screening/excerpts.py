"""Choose and screen the pixels on which noise is measured."""

import math
from itertools import islice

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.engine.pipeline import read_pixels
from gpdenoise.engine.screening import screen
from gpdenoise.engine.screening.surroundings import extremes, places_of

_MOST_PIXELS = 2**21
_SIDE = 256  # of a part of a larger plane


def measurable(pieces: Array) -> Array:
    """(piece, sample, y, x) pixels without outliers, and with as little blank ground as may be.

    Blanks are NaN. The pieces are a bounded number of pixels, whatever was given.
    """
    if len(pieces) == 1 and math.prod(pieces.shape[2:]) > _MOST_PIXELS:
        pieces = _parts(pieces[0])
    screened = np.array([screen(read_pixels(piece), "auto").pixels for piece in pieces])
    known = np.isfinite(screened).all(1)
    if known.all() or not known.any():
        return screened
    varied = [_varies(piece) for piece in screened]
    if any(varied):
        screened, known = screened[varied], known[varied]
    rows, columns = (slice(along.min(), along.max() + 1) for along in places_of(known.any(0)))
    return screened[..., rows, columns]


def _parts(plane: Array) -> Array:
    """An even sample of the parts of a (sample, y, x) plane that are not constant."""
    height, width = plane.shape[1:]
    rows = min(height, _SIDE**2 // min(width, _SIDE))
    columns = min(width, _SIDE**2 // rows)
    parts = [
        plane[:, top : top + rows, left : left + columns]
        for top in range(0, height - rows + 1, rows)
        for left in range(0, width - columns + 1, columns)
    ]
    # Multiples of the golden ratio fall evenly, and in no column.
    order = np.argsort(np.arange(len(parts)) * (5**0.5 - 1) / 2 % 1)
    varied = (parts[i] for i in order if _varies(read_pixels(parts[i][:, ::4, ::4])))
    chosen = list(islice(varied, _MOST_PIXELS // _SIDE**2)) or parts[:1]
    return (np.ma.stack if np.ma.isMaskedArray(plane) else np.stack)(chosen)


def _varies(pixels: Array) -> bool:
    return any(least < most for least, most in map(extremes, pixels))
