"""Cut an image into blocks of whole tiles, which Dask, streams and napari all walk."""

import math
from bisect import bisect, bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.engine import regions
from gpdenoise.engine.axes import Axes
from gpdenoise.engine.regions import Cuts, Region
from gpdenoise.engine.tiling import Tile, Tiling
from gpdenoise.steps.series.spans import Span, spans

# The most frames that are solved together, and how many of them the next span shares.
SPAN, VOLUME_SPAN = (192, 16), (64, 4)
PAIRED_SPANS = (96, 8), (12, 2)  # where two axes help
SPANS_IN_BLOCK = 6  # at least, as a block also solves the whole of each span that it cuts
_JOB_SAMPLES, _LEAST_SIDE = 2**22, 96


@dataclass(frozen=True, eq=False)
class Grid:
    """Where an image's blocks may lie, and which pixels each depends on."""

    axes: Axes
    model_tiling: Tiling
    across: str  # the axes along which planes depend on each other: frames, and then any depth

    @cached_property
    def spans(self) -> dict[int, list[Span]]:
        """For each axis of `across`, the planes that are solved together."""
        sizes = {"Z": [VOLUME_SPAN]}.get(self.across, PAIRED_SPANS if self.across[1:] else [SPAN])
        return {
            self.axes.letters.index(letter): spans(self.axes.length(letter), *size)
            for letter, size in zip(self.across, sizes, strict=False)
        }

    @cached_property
    def tiling(self) -> Tiling:
        """The model's, with tiles so small that a span of them takes bounded memory."""
        side = math.isqrt(_JOB_SAMPLES // math.prod(self._longest.values()))
        side = max(side, _LEAST_SIDE, self.model_tiling.halo, self.model_tiling.multiple)
        return replace(self.model_tiling, side=min(side, self.model_tiling.side))

    @cached_property
    def reach(self) -> list[int]:
        """For each axis, how far beyond a block may lie the pixels that it depends on."""
        return [
            self.tiling.halo if letter in "YX" else self._longest.get(axis, 1) - 1
            for axis, letter in enumerate(self.axes.letters)
        ]

    def spans_in(self, block: Region) -> dict[int, list[Span]]:
        """The spans that a block's planes belong to."""
        return {
            axis: [
                span
                for span in along
                if span.indices.start < block[axis].stop and block[axis].start < span.indices.stop
            ]
            for axis, along in self.spans.items()
        }

    def window(self, block: Region) -> Region:
        """The pixels that a block depends on."""
        window = list(regions.widened(block, self.reach, self.axes.shape))
        for axis, along in self.spans_in(block).items():
            window[axis] = slice(along[0].indices.start, along[-1].indices.stop)
        return tuple(window)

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
        # Blocks of several spans each way would be vast, so a second axis has only a few.
        counts = zip(self._longest.items(), (SPANS_IN_BLOCK, -(-SPANS_IN_BLOCK // 2)), strict=False)
        depths = {axis: max(depth or 1, count * length) for (axis, length), count in counts}
        unit = [
            n * -(-depths[axis] // n) if axis in depths else max(n, least.get(letter, 1))
            for axis, (letter, n) in enumerate(zip(letters, unit or (1,) * len(shape), strict=True))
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
        cuts = self.cuts(0)
        for axis in self.spans:
            cuts[axis] = list(range(self.axes.shape[axis] + 1))
        for axis, edges in self._edges.items():
            cuts[axis] = edges.tolist()
        return cuts

    @cached_property
    def _longest(self) -> dict[int, int]:
        return {axis: max(len(s.indices) for s in along) for axis, along in self.spans.items()}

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
