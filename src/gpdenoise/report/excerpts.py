"""Choose the planes and crops that a page shows, so that its size does not grow with the image."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.engine.axes import Axes
from gpdenoise.engine.bound_noise import BoundNoise
from gpdenoise.engine.pipeline import read_pixels
from gpdenoise.engine.problem import Solution
from gpdenoise.engine.regions import Region, shape_of
from gpdenoise.noise import NoiseModel

MOST_PLANES = 6
_SAMPLES = 1_200_000  # at full resolution, in a whole page
_OVERVIEW_PIXELS = 700_000  # likewise
_PLACES = 3  # along a stack
AXIS_NAMES = {"C": "channel", "Z": "slice", "T": "frame", "I": "plane"}

Solver = Callable[[Region], Solution]
Window = tuple[slice, slice]
Place = dict[int, int]  # an index for each axis other than S, Y and X


@dataclass(frozen=True)
class Denoised:
    """An image and its result, either of which may be too large to hold."""

    values: Any
    noise: BoundNoise
    """Before `strength`."""
    result: Solver
    is_held: bool
    """Whether `result` only looks up, and so can be asked for an overview."""
    white: float | None = None
    written: Array | None = None
    """The result as its file has it, where that is not rounded to the nearest level."""

    @property
    def axes(self) -> Axes:
        return self.noise.axes


class Crop(NamedTuple):
    """Arrays of (y, x, sample), with NaN for missing pixels."""

    name: str
    window: Window
    before: Array
    after: Array | None
    std: Array | None
    noise: NoiseModel
    written: Array | None = None

    @property
    def step(self) -> int:
        return self.window[0].step or 1


class Plane(NamedTuple):
    name: str
    crops: list[Crop]
    """The whole plane; or an overview, then parts at full resolution."""
    white: float | None


def planes_of(image: Denoised, images: int = 1) -> list[Plane]:
    """One image's share of a page that shows so many."""
    places = _places(image.axes, max(MOST_PLANES // images, 1))
    share = 1 / len(places) / images
    return [
        Plane(_name(image.axes, place), list(_crops(image, place, share)), image.white)
        for place in places
    ]


def _places(axes: Axes, most: int) -> list[Place]:
    """Every channel that there is room for, at a few places along the other axes."""
    outer = [i for i, letter in enumerate(axes.letters) if letter not in "SYX"]
    channel = [i for i in outer if axes.letters[i] == "C"]
    series = [i for i in outer if i not in channel]
    channel_shape = [axes.shape[i] for i in channel]
    channels = [
        dict(zip(channel, map(int, np.unravel_index(number, channel_shape)), strict=True))
        for number in _spread(math.prod(channel_shape), most)
    ]
    count = min(_PLACES, most // len(channels), max((axes.shape[i] for i in series), default=1))
    return [
        {i: (2 * number + 1) * axes.shape[i] // (2 * count) for i in series} | place
        for number in range(count)
        for place in channels
    ]


def _spread(length: int, most: int) -> list[int]:
    count = min(length, most)
    return [(2 * i + 1) * length // (2 * count) for i in range(count)]


def _name(axes: Axes, place: Place) -> str:
    return ", ".join(
        f"{AXIS_NAMES[axes.letters[i]]} {index + 1}"
        for i, index in sorted(place.items())
        if axes.shape[i] > 1
    )


def _crops(image: Denoised, place: Place, share: float) -> Iterator[Crop]:
    height, width = shape = tuple(map(image.axes.length, "YX"))
    pixels = share * _SAMPLES / image.axes.colours
    if height * width <= pixels:
        yield _crop(image, place, "whole", (slice(0, height), slice(0, width)))
        return
    # Averaging would hide the noise that the page is about, so the overview skips pixels.
    step = math.ceil(max(math.sqrt(height * width / share / _OVERVIEW_PIXELS), max(shape) / 4096))
    step = max(step, 2)
    overview = _crop(image, place, "overview", (slice(0, height, step), slice(0, width, step)))
    yield overview
    count = 3 if share > 1 / 3 else 2
    rows = min(height, int(math.sqrt(pixels / count * 3 / 4)))
    size = rows, min(width, int(pixels / count / rows), 4096)
    for name, window in _telling_windows(overview, shape, size)[:count]:
        yield _crop(image, place, name, window)


def _telling_windows(
    overview: Crop, shape: Sequence[int], size: Sequence[int]
) -> list[tuple[str, Window]]:
    """The cells of a grid that have the most detail, the least light and the most light."""
    grey = overview.before.mean(-1)
    spans = []
    for length, side in zip(shape, size, strict=True):
        starts = (centre - side // 2 for centre in _spread(length, min(length // side, 16)))
        spans.append([slice(start, start + side) for start in starts])
    cells = []
    for window in ((rows, columns) for rows in spans[0] for columns in spans[1]):
        step = overview.step
        cell = grey[tuple(slice(span.start // step, -(-span.stop // step)) for span in window)]
        known = cell[np.isfinite(cell)]
        # Padding and masks have nothing to show.
        is_usable = known.size > cell.size / 2 and np.mean(known == known[0]) < 0.5
        level, detail = (known.mean(), known.std()) if known.size else (0, 0)
        scores = {"detail": detail, "shadows": -level, "highlights": level}
        cells.append((is_usable, scores, window))
    chosen = []
    for name in list(cells[0][1])[: len(cells)]:
        best = max(cells, key=lambda cell: (cell[0], cell[1][name]))
        cells.remove(best)
        chosen.append((name, best[2]))
    return chosen


def _crop(image: Denoised, place: Place, name: str, window: Window) -> Crop:
    axes, spans = image.axes, dict(zip("YX", window, strict=True))
    region = tuple(
        slice(place[i], place[i] + 1) if i in place else spans.get(letter, slice(0, length))
        for i, (letter, length) in enumerate(zip(axes.letters, axes.shape, strict=True))
    )

    def samples_last(part: Array) -> Array:
        plane = Axes(axes.letters, shape_of(region)).arranged(part)[(0,) * len(place)]
        return np.moveaxis(plane, 0, -1)

    def copied(part: Array) -> Array:
        values = read_pixels(samples_last(part))
        return np.where(np.isfinite(values), values, np.nan)

    result = image.result(region)[:2] if image.is_held or not window[0].step else (None, None)
    after, std = (None if part is None else copied(part) for part in result)
    noise = image.noise[region].as_picture().model
    written = None if image.written is None else copied(image.written[region])
    return Crop(name, window, copied(image.values[region]), after, std, noise, written)
