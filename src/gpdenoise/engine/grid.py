"""Cut an image into blocks of whole tiles, which Dask, streams and napari all walk."""

from bisect import bisect, bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.engine import regions
from gpdenoise.engine.axes import Axes
from gpdenoise.engine.regions import Cuts, Region
from gpdenoise.engine.stack import REACH
from gpdenoise.engine.tiling import Tile, Tiling

DEPTH = 32  # the least planes of a block, which also solves those in reach at its two ends


@dataclass(frozen=True, eq=False)
class Grid:
    """Where an image's blocks may lie, and which pixels each depends on."""

    axes: Axes
    tiling: Tiling
    across: str | None  # the axis along which planes depend on their neighbours

    @cached_property
    def reach(self) -> list[int]:
        """For each axis, how far beyond a block lie the pixels that it depends on."""
        reach = dict.fromkeys("YX", self.tiling.halo) | {self.across: REACH}
        return [reach.get(letter, 0) for letter in self.axes.letters]

    def window(self, block: Region) -> Region:
        """The pixels that a block depends on."""
        return tuple(
            slice(max(span.start - reach, 0), min(span.stop + reach, length))
            for span, reach, length in zip(block, self.reach, self.axes.shape, strict=True)
        )

    def tiles(self, block: Region) -> list[Tile]:
        """The tiles that make up each plane of a block, counted from the corner of its window."""
        wanted, window = self._in_plane(block), self._in_plane(self.window(block))
        return [
            Tile(*(regions.within(part, window) for part in tile))
            for tile in self._tiles
            if all(w.start <= c.start < w.stop for c, w in zip(tile.core, wanted, strict=True))
        ]

    def around(self, region: Region) -> Region:
        """The least block that holds a region."""
        return tuple(
            slice(along[bisect(along, span.start) - 1], along[bisect_left(along, span.stop)])
            for along, span in zip(self._finest_cuts, region, strict=True)
        )

    def cuts(
        self,
        samples: float,
        unit: Sequence[int] | None = None,
        *,
        depth: int | None = None,
        in_order: bool = False,
        within: Region | None = None,
    ) -> Cuts:
        """Blocks of about so many samples: whole tiles in the plane, and whole units across it.

        A block has at least `depth` planes where they depend on their neighbours. With `in_order`,
        each block follows the last in a C-ordered array.
        """
        within = within or regions.whole(self.axes.shape)
        letters, shape = self.axes.letters, regions.shape_of(within)
        least = dict.fromkeys("YXS", self.tiling.side)
        unit = [
            n * -(-(depth or DEPTH) // n) if letter == self.across else max(n, least.get(letter, 1))
            for letter, n in zip(letters, unit or (1,) * len(shape), strict=True)
        ]
        block = regions.grown(unit, shape, samples)
        if in_order:
            first = next((axis for axis, length in enumerate(block) if length > 1), 0)
            block[first + 1 :] = shape[first + 1 :]
        cuts = regions.even_cuts(block, within)
        for axis, edges in self._edges.items():
            cuts[axis] = sorted({int(edges[abs(edges - cut).argmin()]) for cut in cuts[axis]})
        return cuts

    @cached_property
    def _finest_cuts(self) -> Cuts:
        cuts = self.cuts(0, depth=1)
        for axis, edges in self._edges.items():
            cuts[axis] = edges.tolist()
        return cuts

    @cached_property
    def _tiles(self) -> list[Tile]:
        return self.tiling.tiles(tuple(map(self.axes.length, "YX")))

    @cached_property
    def _edges(self) -> dict[int, Array]:
        """Where the tiles' cores meet, for the axes Y and X."""
        return {
            self.axes.letters.index(letter): np.unique([0, *(t.core[i].stop for t in self._tiles)])
            for i, letter in enumerate("YX")
        }

    def _in_plane(self, region: Region) -> Region:
        return tuple(region[self.axes.letters.index(letter)] for letter in "YX")
