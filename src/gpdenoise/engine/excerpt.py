"""A bounded part of an image to measure, the same whether it is in memory, in Dask or on disk."""

import math
from typing import Any

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.engine.axes import Axes

_READ_WHOLE = 2**24  # the pixels of the largest plane that is read in one piece
_KEPT = 2**21  # pixels in all, where pieces are copied


def excerpt(image: Any, axes: Axes, fixed: dict[int, int]) -> Array:
    """Pieces, as (piece, sample, y, x), of the planes at these indices along the `fixed` axes.

    The image is touched only through integers and slices.
    """
    free = [i for i, letter in enumerate(axes.letters) if letter not in "SYX" and i not in fixed]
    series, shape = [axes.shape[i] for i in free], (axes.length("Y"), axes.length("X"))
    area = math.prod(shape)
    count = min(math.prod(series), int(np.clip(_KEPT // (4 * area), 8, 64)))
    fits = area <= (_READ_WHOLE if count == 1 else _KEPT // count)
    windows = [{}] if fits else _grid(shape, _KEPT // count, 6 if count == 1 else 4)
    inner = "".join(letter for letter in axes.letters if letter in "SYX")

    def read(source: Any, letters: str, place: dict[int, int], window: dict[str, slice]) -> Array:
        index = (place.get(i, window.get(letter, slice(None))) for i, letter in enumerate(letters))
        return loaded(source[tuple(index)])

    pieces = []
    for number in range(count):
        position = np.unravel_index((2 * number + 1) * math.prod(series) // (2 * count), series)
        place = fixed | dict(zip(free, map(int, position), strict=True))
        if area > _READ_WHOLE:
            pieces += [read(image, axes.letters, place, window) for window in windows]
        else:
            plane = read(image, axes.letters, place, {})
            cut = (read(plane, inner, {}, window) for window in windows)
            pieces += [plane] if fits else [piece.copy() for piece in cut]
    stack = np.ma.stack if np.ma.isMaskedArray(pieces[0]) else np.stack
    stacked = pieces[0][None] if len(pieces) == 1 else stack(pieces)
    return Axes("I" + inner, stacked.shape).arranged(stacked)


def loaded(part: Any) -> Array:
    """A part of an image, in memory."""
    return np.asanyarray(part.compute() if hasattr(part, "compute") else part)


def _grid(shape: tuple[int, int], pixels: int, across: int) -> list[dict[str, slice]]:
    side, spans = math.isqrt(pixels) // across, []
    for length in shape:
        count = min(across, max(length // side, 1))
        starts = (max((2 * i + 1) * length // (2 * count) - side // 2, 0) for i in range(count))
        spans.append([slice(start, min(start + side, length)) for start in starts])
    return [{"Y": rows, "X": columns} for rows in spans[0] for columns in spans[1]]
