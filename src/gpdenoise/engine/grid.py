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
PAIRED_SPANS = (96, 8), (16, 2)  # where two axes help
SPANS_IN_BLOCK = 6  # at least, as a block also solves the span that fades in at its end
_LEAST_SPAN, _LEAST_SIDE = 8, 128
_JOB_SAMPLES, _PAIRED_JOB_SAMPLES, _SAMPLES_AT_ONCE = 3 * 2**21, 2**24, 2**26


@dataclass(frozen=True, eq=False)
class Grid:
    """Where an image's blocks may lie, and which pixels each depends on."""

    axes: Axes
    model_tiling: Tiling
    across: str  # the axes along which planes depend on each other: frames, and then any depth

    @cached_property
    def spans(self) -> dict[int, list[Span]]:
        """For each axis of `across`, the planes that are solved together."""
        is_paired = len(self.across) > 1
        sizes = PAIRED_SPANS if is_paired else [VOLUME_SPAN if self.across == "Z" else SPAN]
        # Spans are shortened until a job on the least tiles has no more samples than it may.
        room, made = self._job_samples // self._tile_samples(self._least_side), {}
        for number, (letter, (longest, overlap)) in enumerate(
            zip(self.across, sizes, strict=False)
        ):
            spared = _LEAST_SPAN if is_paired and number == 0 else 1
            length = min(longest, max(room // spared, _LEAST_SPAN))
            # A fade in depth too would multiply the spans that each block must solve.
            shared, fades = max(overlap * length // longest, min(overlap, 2)), number == 0
            along = spans(self.axes.length(letter), length, shared, fades=fades)
            made[self.axes.letters.index(letter)] = along
            room //= max(len(span.indices) for span in along)
        return made

    @cached_property
    def tiling(self) -> Tiling:
        """The model's, with tiles so small that a span of them takes bounded memory."""
        if not self.across:
            return self.model_tiling
        side = math.isqrt(self._job_samples // self.planes_in_job // self.axes.colours)
        rim = 2 * self.model_tiling.halo
        core = max(side - rim, self._least_side)
        # The outermost tiles lack a halo on one side, which may leave room for one tile fewer.
        side = max(-(-n // max(-(-(n - rim) // core), 1)) for n in map(self.axes.length, "YX"))
        side = max(side, self._least_side)
        return replace(self.model_tiling, side=min(side, self.model_tiling.side))

    @cached_property
    def planes_in_job(self) -> int:
        return math.prod(self._longest.values())

    @property
    def jobs_at_once(self) -> int:
        """The most that should be in memory together, however many cores there are."""
        return max(
            _SAMPLES_AT_ONCE // (self.planes_in_job * self._tile_samples(self.tiling.side)), 2
        )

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
                if span.given.start < block[axis].stop and block[axis].start < span.given.stop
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
        in_order: bool = False,
        within: Region | None = None,
    ) -> Cuts:
        """Blocks of about so many samples: whole tiles and spans, and whole units of other axes.

        With `in_order`, each block follows the last in a C-ordered array.
        """
        within = within or regions.whole(self.axes.shape)
        letters, shape = self.axes.letters, regions.shape_of(within)
        least = dict.fromkeys("YXS", self.tiling.side)
        counts = zip(self._longest.items(), (SPANS_IN_BLOCK, 1), strict=False)
        depths = {axis: count * length for (axis, length), count in counts}
        unit = [
            n * -(-depths[axis] // n) if axis in depths else max(n, least.get(letter, 1))
            for axis, (letter, n) in enumerate(zip(letters, unit or (1,) * len(shape), strict=True))
        ]
        block = regions.grown(unit, shape, samples)
        if in_order:
            first = next((axis for axis, length in enumerate(block) if length > 1), 0)
            block[first + 1 :] = shape[first + 1 :]
        cuts = regions.even_cuts(block, within)
        # A cut where a span ends leaves the fewest spans to be solved on both sides of it.
        ends = {
            axis: np.array([0, *(span.given.stop for span in along)])
            for axis, along in self.spans.items()
        }
        for axis, edges in (self._edges | ends).items():
            cuts[axis] = sorted({int(edges[abs(edges - cut).argmin()]) for cut in cuts[axis]})
        return cuts

    @property
    def _job_samples(self) -> int:
        return _PAIRED_JOB_SAMPLES if len(self.across) > 1 else _JOB_SAMPLES

    @property
    def _least_side(self) -> int:
        """Smaller tiles would be mostly halo."""
        tiling = self.model_tiling
        return min(max(_LEAST_SIDE, 6 * tiling.halo, tiling.multiple), tiling.side)

    def _tile_samples(self, side: int) -> int:
        sides = (min(side + 2 * self.model_tiling.halo, self.axes.length(x)) for x in "YX")
        return math.prod(sides) * self.axes.colours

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
