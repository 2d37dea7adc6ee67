"""Cut a plane into overlapping tiles. The grid depends on the plane's shape alone."""

import math
from dataclasses import dataclass
from itertools import pairwise, product
from typing import NamedTuple

from gpdenoise.engine.regions import Region, within
from gpdenoise.parts import part

_WORTH_SPLITTING = 160  # pixels along each side, or six halos if that is more


class Tile(NamedTuple):
    core: Region  # the pixels that this tile gives
    window: Region  # those that it reads

    @property
    def core_in_window(self) -> Region:
        return within(self.core, self.window)


@part("tiling")
@dataclass(frozen=True)
class Tiling:
    side: int = 512  # of a core, at most
    halo: int = 16
    multiple: int = 8  # of a window's corner and, once padded, its sides: tiles share one lattice

    def __post_init__(self) -> None:
        if not (0 < self.multiple <= self.side <= 4096 and 0 <= self.halo <= self.side):
            raise ValueError(f"{self} is not a usable tiling")

    def covering(self, other: Tiling) -> Tiling:
        """One that meets the needs of both."""
        multiple = math.lcm(self.multiple, other.multiple)
        return Tiling(max(self.side, other.side), max(self.halo, other.halo), multiple)

    def tiles(self, shape: tuple[int, ...]) -> list[Tile]:
        counts = [math.ceil(length / self.side) for length in shape]
        # An even number of equal tiles keeps pairs of cores busy to the end.
        if math.prod(counts) % 2 and math.prod(shape) > max(_WORTH_SPLITTING, 6 * self.halo) ** 2:
            counts[shape[1] / counts[1] >= shape[0] / counts[0]] += 1
        spans = (self._spans(length, count) for length, count in zip(shape, counts, strict=True))
        return [Tile((y[0], x[0]), (y[1], x[1])) for y, x in product(*spans)]

    def padded(self, shape: tuple[int, ...]) -> tuple[int, int]:
        """The shape that the steps are given for a window of this shape."""
        height, width = (math.ceil(max(n, 24) / self.multiple) * self.multiple for n in shape)
        # Rows that lie a power of two apart compete for the same few lines of the cache.
        return height, width + self.multiple * (width % 256 == 0)

    def _spans(self, length: int, count: int) -> list[tuple[slice, slice]]:
        unit = self.multiple
        starts = [round((length * i / count - self.halo) / unit) * unit for i in range(1, count)]
        cuts = sorted({0, length, *(start + self.halo for start in starts if start > 0)})
        return [
            (slice(start, stop), slice(max(start - self.halo, 0), min(stop + self.halo, length)))
            for start, stop in pairwise(cuts)
        ]
