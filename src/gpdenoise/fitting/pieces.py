"""Cut examples of any size and number into a bounded set of small pieces."""

import math
import zlib
from collections.abc import Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from gpdenoise.arrays import Array
from gpdenoise.engine.bound_noise import BoundNoise

SMALLEST_SIDE = 16
MOST_EXAMPLES = 320
_SIDE = 192
_PIXELS = 6_000_000
_FEWEST_PIECES = 6


class Piece(NamedTuple):
    """An example or a part of one, as (sample, y, x)."""

    pixels: Array
    example: int
    twin: Array | None = None  # a noisy copy
    noise: BoundNoise | None = None  # what `denoise` would assume of the twin, or a noisy example

    @property
    def grey(self) -> Array:
        return self.pixels.mean(axis=0)

    @property
    def area(self) -> int:
        return self.pixels[0].size

    def cropped(self, rows: slice, columns: slice) -> Piece:
        """A copy, so that the whole example can be freed."""

        def crop(values: Array) -> Array:
            return np.array(values[:, rows, columns], np.float64, order="C")

        twin = None if self.twin is None else crop(self.twin)
        noise = self.noise and self.noise[:, rows, columns]
        return Piece(crop(self.pixels), self.example, twin, noise)


def cut(planes: Sequence[Piece], examples: int, seen: set[int], rng: Generator) -> list[Piece]:
    """One example's share of the pieces, if there are this many examples.

    Exact copies, whose checksums are in `seen`, are left out, and so are blank pieces if there is
    anything else.
    """
    side = _SIDE
    while True:
        regions = [(plane, region) for plane in planes for region in _grid(plane, side)]
        if len(regions) * examples >= _FEWEST_PIECES or side < 4 * SMALLEST_SIDE:
            break
        side = side * 3 // 4
    pieces: list[Piece] = []
    blank: list[Piece] = []
    room = _PIXELS / examples / math.sqrt(len(planes[0].pixels))
    for index in rng.permutation(len(regions)):
        plane, region = regions[index]
        piece = plane.cropped(*region)
        checksum = zlib.crc32(piece.pixels.data if piece.twin is None else piece.twin.data)
        if checksum in seen:
            continue
        seen.add(checksum)
        if not np.ptp(piece.grey):
            blank = [piece]
            continue
        pieces.append(piece)
        room -= piece.area
        if room < piece.area / 2:
            break
    return pieces or blank


def _grid(plane: Piece, side: int) -> list[tuple[slice, ...]]:
    cuts = (np.linspace(0, n, math.ceil(n / side) + 1).astype(int) for n in plane.pixels.shape[1:])
    return list(product(*([slice(*ends) for ends in pairwise(axis)] for axis in cuts)))


def value_range(pieces: Sequence[Piece]) -> tuple[float, float]:
    """The examples' black and white, without their rare extremes."""
    values = np.concatenate([piece.pixels.ravel()[::7] for piece in pieces])
    low, high = np.quantile(values, [0.001, 0.999])
    if low == high:
        low, high = min(p.pixels.min() for p in pieces), max(p.pixels.max() for p in pieces)
    return float(low), float(high)
