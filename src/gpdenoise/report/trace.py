"""Follow a small part of a stack from plane to plane."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter

from gpdenoise.arrays import Array
from gpdenoise.engine.axes import Axes
from gpdenoise.engine.pipeline import read_pixels
from gpdenoise.engine.regions import Region, shape_of
from gpdenoise.engine.screening import screen, screen_series
from gpdenoise.report.evidence import lasting
from gpdenoise.report.excerpts import AXIS_NAMES, Denoised

_SIDE = 64
_FEWEST = 4
_MOST, _MOST_SOLVED = 300, 24  # planes; the second where they have to be denoised again


class Trace(NamedTuple):
    unit: str  # what a plane is called
    row: int
    column: int
    planes: Array  # numbered from 1
    before: Array
    after: Array
    repeats: float  # the correlation of what was removed from planes two apart
    pixels: int  # that this rests on
    lasting: float  # see `evidence.lasting`


def trace_of(image: Denoised, outliers: str) -> Trace | None:
    """Through time, or else depth or channels. None for anything but a stack."""
    axes = image.axes
    stacked = [i for c in "TZC" for i, letter in enumerate(axes.letters) if letter == c]
    axis = next((i for i in stacked if axes.shape[i] >= _FEWEST), None)
    if axis is None:
        return None
    outer = [i for i, letter in enumerate(axes.letters) if letter not in "SYX"]
    middle = {i: _around(axes.shape[i] // 2, 1, axes.shape[i]) for i in outer}
    in_plane, length = _brightest(image, middle), axes.shape[axis]
    planes = _around(length // 2, _MOST if image.is_held else _MOST_SOLVED, length)
    spans = middle | in_plane | {axis: planes}
    region = _region(axes, spans)
    before, after = (
        _planes(axes, region, part) for part in (image.values[region], image.result(region).mean)
    )
    seen = np.array([tile.pixels for tile in screen_series(before, outliers)])
    known = np.isfinite(seen + after).all((0, 1))
    if not known.any():
        return None
    repeated = lasting(seen.mean(1))
    seen, before, after = (values[..., known].mean(1) for values in (seen, before, after))
    removed = seen - after
    # A bias that is the same everywhere, as Rician noise has, is no pattern.
    removed -= removed.mean(1, keepdims=True)
    power = np.mean(removed**2)
    liveliest = int(np.argmax(after.var(0)))
    y, x = np.argwhere(known)[liveliest] + [span.start for span in in_plane.values()]
    return Trace(
        AXIS_NAMES[axes.letters[axis]],
        int(y),
        int(x),
        np.arange(length)[planes] + 1,
        before[:, liveliest],
        after[:, liveliest],
        float(np.mean(removed[2:] * removed[:-2]) / power) if power else 0.0,
        removed[2:].size,
        repeated,
    )


def _brightest(image: Denoised, place: dict[int, slice]) -> dict[int, slice]:
    """The rows and columns round the brightest part of a plane."""
    shape = tuple(map(image.axes.length, "YX"))
    in_plane = list(map(image.axes.letters.index, "YX"))
    step = 1 + max(shape) // 512
    sparse = {i: slice(0, length, step) for i, length in zip(in_plane, shape, strict=True)}
    region = _region(image.axes, place | sparse)
    plane = screen(_planes(image.axes, region, image.values[region])[0], "auto").pixels.mean(0)
    known = np.isfinite(plane)
    light = np.where(known, plane - plane[known].min(initial=np.inf), 0)
    light = uniform_filter(light, max(_SIDE // 2 // step, 1), mode="constant")
    centre = np.unravel_index(np.argmax(light), light.shape)
    spans = (_around(int(i) * step, _SIDE, n) for i, n in zip(centre, shape, strict=True))
    return dict(zip(in_plane, spans, strict=True))


def _around(centre: int, size: int, length: int) -> slice:
    start = max(min(centre - size // 2, length - size), 0)
    return slice(start, min(start + size, length))


def _region(axes: Axes, spans: dict[int, slice]) -> Region:
    return tuple(spans.get(i, slice(0, length)) for i, length in enumerate(axes.shape))


def _planes(axes: Axes, region: Region, part: Array) -> Array:
    """As (plane, sample, y, x)."""
    arranged = read_pixels(Axes(axes.letters, shape_of(region)).arranged(part))
    return arranged.reshape(-1, *arranged.shape[-3:])
