"""Lay out a small chart, which a template draws as SVG."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.report.residual import Pair

LEFT, RIGHT, TOP, BOTTOM = 52, 348, 10, 180


class Tick(NamedTuple):
    position: float
    value: float


class Series(NamedTuple):
    dots: list[tuple[float, float]]
    line: list[tuple[float, float]]


class Chart(NamedTuple):
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    series: list[Series]


def chart(pairs: Sequence[Pair], y_range: Sequence[float] = (0, 0)) -> Chart:
    """What was found as dots and what was expected as a line, over at least `y_range`."""
    xs = _ticks(np.concatenate([pair.x for pair in pairs]))
    found = np.concatenate([y_range, *(y for pair in pairs for y in pair[1:])])
    ys = _ticks(np.append(found, found.max() + 0.05 * np.ptp(found)))

    def across(values: Array) -> list[float]:
        return np.interp(values, xs[[0, -1]], (LEFT, RIGHT)).round(1).tolist()

    def up(values: Array) -> list[float]:
        return np.interp(values, ys[[0, -1]], (BOTTOM, TOP)).round(1).tolist()

    series = [
        Series(*(list(zip(across(pair.x), up(y), strict=True)) for y in pair[1:])) for pair in pairs
    ]
    return Chart(
        list(map(Tick, across(xs), xs, strict=True)),
        list(map(Tick, up(ys), ys, strict=True)),
        series,
    )


def _ticks(values: Array) -> Array:
    """Round numbers, from below the least value to above the greatest."""
    low, high = values.min(), values.max()
    rough = (high - low or abs(high) or 1) / 4
    unit = 10.0 ** math.floor(math.log10(rough))
    step = unit * next(factor for factor in (1, 2, 5, 10) if unit * factor >= 0.8 * rough)
    first = math.floor(low / step)
    return step * np.arange(first, max(math.ceil(high / step), first + 1) + 1, dtype=float)
