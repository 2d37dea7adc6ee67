"""Share out a block's work: a job is one tile of the planes that are solved together."""

import math
from itertools import product
from typing import NamedTuple

from gpdenoise.engine.grid import Grid
from gpdenoise.engine.regions import Region, shape_of
from gpdenoise.engine.tiling import Tile
from gpdenoise.steps.series.spans import Span

Plane = tuple[int, ...]  # an index along the axes other than S, Y and X, in a block's window


class Job(NamedTuple):
    tile: Tile
    shape: tuple[int, ...]  # the planes along each axis of `across`
    weights: dict[Plane, float]  # in C order of `shape`: each plane's share of its final result


def rounds(grid: Grid, block: Region) -> list[list[Job]]:
    """The jobs of one round have no pixel in common, so they may finish in any order."""
    window, spans, tiles = grid.window(block), grid.spans_in(block), grid.tiles(block)
    outer = [axis for axis, letter in enumerate(grid.axes.letters) if letter not in "SYX"]
    others = [axis for axis in outer if axis not in spans]

    def weights(fixed: Plane, chosen: tuple[Span, ...]) -> dict[Plane, float]:
        made = {}
        for steps in product(*(range(len(span.indices)) for span in chosen)):
            place = dict(zip(others, fixed, strict=True))
            for axis, span, step in zip(spans, chosen, steps, strict=True):
                place[axis] = span.indices[step] - window[axis].start
            shares = (float(span.weights[step]) for span, step in zip(chosen, steps, strict=True))
            made[tuple(place[axis] for axis in outer)] = math.prod(shares)
        return made

    by_parity: dict[tuple[int, ...], list[Job]] = {}
    for chosen in product(*spans.values()):
        jobs = by_parity.setdefault(tuple(span.number % 2 for span in chosen), [])
        for fixed in product(*(range(shape_of(window)[axis]) for axis in others)):
            shape, shares = tuple(len(span.indices) for span in chosen), weights(fixed, chosen)
            jobs += [Job(tile, shape, shares) for tile in tiles]
    return [by_parity[parity] for parity in sorted(by_parity)]
